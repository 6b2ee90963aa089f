"""PatchTST (arXiv 2211.14730), with covariates and, if joint, Gateformer's stage across series."""

import torch
from torch import Tensor, nn

from nf_timexer.layers.covariates import CovariateEmbedding, Embedded
from nf_timexer.layers.encoder import Encoder, EncoderSize
from nf_timexer.layers.gating import GatedVariateStage
from nf_timexer.layers.kernels import Dropout, Linear
from nf_timexer.layers.patching import PatchEmbedding, PatchGrid
from nf_timexer.layers.window import Shape, Window


class PatchTSTNetwork(nn.Module):
    """Each series' patches go through one encoder, and one linear map gives the horizon."""

    def __init__(
        self,
        shape: Shape,
        size: EncoderSize,
        patch_len: int,
        stride: int | None,
        joint: bool,
        learn_positions: bool,
        affine: bool,
        head_dropout: float,
    ) -> None:
        super().__init__()
        self.shape, self.size = shape, size
        self.grid = PatchGrid(
            shape.lookback, patch_len, stride or patch_len, shape.patched_ahead, repeat_last=True
        )
        self.affine = nn.Parameter(torch.tensor([1.0, 0.0])) if affine else None
        self.patches = PatchEmbedding(self.grid, size.width, learn_positions)
        self.covariates = CovariateEmbedding(shape, self.grid, size)
        self.dropout = Dropout(size.dropout)
        self.encoder = Encoder(size)
        features = self.grid.count * size.width
        self.summary = Linear(features, size.width) if joint else None
        self.across_series = GatedVariateStage(size) if joint else None
        self.head_dropout = Dropout(head_dropout)
        self.head = Linear(features + joint * size.width, shape.horizon * shape.outputs)

    def encode(self, window: Window, covariates: Embedded) -> Tensor:
        """`B N M D`: the part that pretraining trains."""
        target = window.target
        if self.affine is not None:
            target = target * self.affine[0] + self.affine[1]
        patches = self.patches(target, window.observed) + covariates.patches
        return self.encoder(self.dropout(patches))

    def forward(self, window: Window) -> Tensor:
        """`B N h K`, in the window's scale."""
        covariates = self.covariates(window)
        features = self.encode(window, covariates).flatten(2)
        if self.summary and self.across_series:
            features = torch.cat([features, self.across_series(self.summary(features))], 2)
        output = self.head(self.head_dropout(features)).unflatten(2, (self.shape.horizon, -1))
        output = output + covariates.effect
        return output if self.affine is None else (output - self.affine[1]) / self.affine[0]

    def watched(self) -> dict[str, list[nn.Module]]:
        """The modules whose outputs `attention_maps` reports."""
        across = self.across_series.watched() if self.across_series else {}
        return {"patches": self.encoder.attention_weights(), **across}
