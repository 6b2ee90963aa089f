"""Gateformer's gates, and its stage across series."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from nf_timexer.layers.encoder import Encoder, EncoderSize
from nf_timexer.layers.kernels import Linear


class Gate(nn.Module):
    """`a first + (1 - a) second`, where `a` is computed from both."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.linear = Linear(2 * width, width)
        self.share = nn.Sigmoid()

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        share = self.share(self.linear(torch.cat([first, second], -1)))
        return second + share * (first - second)


class GatedVariateStage(nn.Module):
    """Lets the series' vectors, `B N D`, attend to each other; a gate decides what stays."""

    def __init__(self, size: EncoderSize) -> None:
        super().__init__()
        plain = replace(
            size, activation="relu", pre_norm=True, batch_norm=False, residual_attention=False
        )
        self.encoder = Encoder(plain)
        self.gate = Gate(size.width)

    def forward(self, series: Tensor) -> Tensor:
        return self.gate(series, self.encoder(series))

    def watched(self) -> dict[str, list[nn.Module]]:
        return {"series": self.encoder.attention_weights(), "variate gate": [self.gate.share]}
