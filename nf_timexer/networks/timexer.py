"""TimeXer (arXiv 2402.19072)."""

import torch
from torch import Tensor, nn

from nf_timexer.layers.attention import CrossAttention
from nf_timexer.layers.covariates import CovariateEmbedding
from nf_timexer.layers.encoder import Block, EncoderSize, Residual
from nf_timexer.layers.kernels import Dropout, Linear
from nf_timexer.layers.patching import PatchEmbedding, PatchGrid
from nf_timexer.layers.window import Shape, Window


class TimeXerBlock(Block):
    """Between self-attention and feed-forward, the global token alone consults the variates."""

    def __init__(self, size: EncoderSize) -> None:
        super().__init__(size)
        self.consult = Residual(
            CrossAttention(size.width, size.heads, size.attention_dropout), size
        )

    def forward(self, tokens: Tensor, variates: Tensor) -> Tensor:  # type: ignore[override]
        patches, global_token = self.attend(tokens).split([tokens.shape[2] - 1, 1], 2)
        global_token = self.consult(global_token.squeeze(2), variates).unsqueeze(2)
        return self.feed_forward(torch.cat([patches, global_token], 2))


class TimeXerNetwork(nn.Module):
    """Patches of the target and a global token, which reads one token for each variate."""

    def __init__(self, shape: Shape, size: EncoderSize, patch_len: int, series: int) -> None:
        super().__init__()
        self.shape, self.size = shape, size
        self.grid = PatchGrid(shape.lookback, patch_len, patch_len, shape.patched_ahead)
        self.patches = PatchEmbedding(self.grid, size.width)
        self.covariates = CovariateEmbedding(shape, self.grid, size, variates=True)
        self.global_token = nn.Parameter(torch.randn(series, 1, size.width))
        self.variate = Linear(shape.lookback, size.width)
        self.series_identity = nn.Parameter(0.1 * torch.randn(series, size.width))
        self.dropout = Dropout(size.dropout)
        self.blocks = nn.ModuleList(TimeXerBlock(size) for _ in range(size.layers))
        self.norm = nn.LayerNorm(size.width)
        self.head = Linear((self.grid.count + 1) * size.width, shape.horizon * shape.outputs)

    def forward(self, window: Window) -> Tensor:
        """`B N h K`, in the window's scale."""
        covariates = self.covariates(window)
        patches = self.patches(window.target, window.observed) + covariates.patches
        global_token = self.global_token.expand(len(patches), -1, -1, -1)
        tokens = self.dropout(torch.cat([patches, global_token], 2))
        own = self.variate(window.target) + self.series_identity
        variates = self.dropout(torch.cat([own.unsqueeze(2), *covariates.variates], 2))
        for block in self.blocks:
            tokens = block(tokens, variates)
        output = self.head(self.norm(tokens).flatten(2))
        return output.unflatten(2, (self.shape.horizon, -1)) + covariates.effect

    def watched(self) -> dict[str, list[nn.Module]]:
        """The modules whose outputs `attention_maps` reports."""
        modules = {
            name: module for name, module in self.named_modules() if name.endswith("weights")
        }
        return {
            "patches": [module for name, module in modules.items() if "attend" in name],
            "variates": [module for name, module in modules.items() if "consult" in name],
        }
