"""Gateformer (arXiv 2505.00307)."""

from torch import Tensor, nn

from nf_timexer.layers.covariates import CovariateEmbedding
from nf_timexer.layers.encoder import Encoder, EncoderSize
from nf_timexer.layers.gating import Gate, GatedVariateStage
from nf_timexer.layers.kernels import Dropout, Linear
from nf_timexer.layers.patching import PatchEmbedding, PatchGrid
from nf_timexer.layers.window import Shape, Window


class GateformerNetwork(nn.Module):
    """Two views of each series are gated into one vector, and the vectors attend to each other."""

    def __init__(self, shape: Shape, size: EncoderSize, patch_len: int) -> None:
        super().__init__()
        self.shape, self.size = shape, size
        self.grid = PatchGrid(
            shape.lookback, patch_len, patch_len, shape.patched_ahead, repeat_last=True
        )
        self.whole_window = Linear(shape.lookback, size.width)
        self.patches = PatchEmbedding(self.grid, size.width)
        self.covariates = CovariateEmbedding(shape, self.grid, size)
        self.dropout = Dropout(size.dropout)
        self.encoder = Encoder(size)
        self.summary = Linear(self.grid.count * size.width, size.width)
        self.gate = Gate(size.width)
        self.across_series = GatedVariateStage(size)
        self.head = Linear(size.width, shape.horizon * shape.outputs)

    def forward(self, window: Window) -> Tensor:
        """`B N h K`, in the window's scale."""
        whole = self.dropout(self.whole_window(window.target))
        covariates = self.covariates(window)
        patches = self.patches(window.target, window.observed) + covariates.patches
        temporal = self.summary(self.encoder(self.dropout(patches)).flatten(2))
        series = self.across_series(self.gate(whole, temporal))
        return self.head(series).unflatten(2, (self.shape.horizon, -1)) + covariates.effect

    def watched(self) -> dict[str, list[nn.Module]]:
        """The modules whose outputs `attention_maps` reports."""
        own: dict[str, list[nn.Module]] = {
            "patches": self.encoder.attention_weights(),
            "embedding gate": [self.gate.share],
        }
        return {**own, **self.across_series.watched()}
