"""Cutting a window into patches, and embedding the target's."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nf_timexer.layers.kernels import Linear, linear


@dataclass(frozen=True)
class PatchGrid:
    """Where patches lie in time. One ends exactly at the cutoff; padding is on the old side."""

    lookback: int
    length: int
    stride: int
    ahead: int = 0  # steps past the cutoff that must be covered
    repeat_last: bool = False  # PatchTST's extra stride, filled with the last value

    @property
    def past(self) -> int:
        """The patches that do not need a future covariate."""
        return math.ceil(max(self.lookback - self.length, 0) / self.stride) + 1 + self.repeat_last

    @property
    def count(self) -> int:
        return self.past + max(math.ceil(self.ahead / self.stride) - self.repeat_last, 0)

    @property
    def padding(self) -> int:
        """The steps added before the look-back."""
        return (self.past - self.repeat_last - 1) * self.stride + self.length - self.lookback

    def cut(self, values: Tensor) -> Tensor:
        """`... time` to `... M P`, where time starts with the look-back. Padding is 0."""
        total = (self.count - 1) * self.stride + self.length
        padded = F.pad(values, (self.padding, total - self.padding - values.shape[-1]))
        if self.stride == self.length:
            return padded.unflatten(-1, (-1, self.length))  # far cheaper to differentiate
        return padded.unfold(-1, self.length, self.stride)


def sinusoids(count: int, width: int) -> Tensor:
    """The Transformer's fixed positions, `count` by `width`."""
    column = torch.arange(width)
    angle = torch.arange(count)[:, None] / 10_000 ** ((column - column % 2) / width)
    return torch.where(column % 2 == 0, angle.sin(), angle.cos())


class PatchEmbedding(nn.Module):
    """The target's patches as tokens, with their positions and what is missing from them."""

    def __init__(self, grid: PatchGrid, width: int, learn_positions: bool = False) -> None:
        super().__init__()
        self.grid = grid
        self.values = Linear(grid.length, width)
        # Zero at first, so that gaps do no harm to a model that never trained on any.
        self.gaps = nn.Parameter(torch.zeros(width, grid.length))
        positions = sinusoids(grid.past, width)
        self.positions = nn.Parameter(positions) if learn_positions else nn.Buffer(positions)

    def forward(self, target: Tensor, observed: Tensor) -> Tensor:
        """`B N L` to `B N M D`."""
        both = torch.stack([target, 1 - observed], 2)
        if self.grid.repeat_last:
            both = torch.cat([both, both[..., -1:].expand(-1, -1, -1, self.grid.stride)], -1)
        patches = self.grid.cut(both).transpose(2, 3).flatten(3)
        tokens = linear(patches, torch.cat([self.values.weight, self.gaps], 1), self.values.bias)
        return tokens + F.pad(self.positions, (0, 0, 0, self.grid.count - self.grid.past))
