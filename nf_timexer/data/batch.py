"""What a network and a loss are given."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from nf_timexer.layers.window import Window


class Batch(NamedTuple):
    """A scaled window, how to undo its scaling, and what a forecast is scored against."""

    window: Window
    loc: Tensor  # B N 1
    scale: Tensor  # B N 1
    actual: Tensor  # B N h, in the data's units
    weight: Tensor  # B N h, 0 where there is nothing to score
    unit: Tensor  # B N 1, the size of an error of 1 in the loss
    # B N 1, taken off `loc` and `actual` where float32 cannot hold them. It stays on the CPU.
    origin: Tensor

    def to(self, device: torch.device) -> "Batch":
        """Move it in one copy, since each copy makes a GPU wait."""
        if device == self.loc.device:
            return self
        tensors = [*self.window, *self[1:-1]]
        packed = torch.cat([tensor.flatten().float() for tensor in tensors]).to(device)
        parts = zip(packed.split([tensor.numel() for tensor in tensors]), tensors, strict=True)
        moved = [part.view(tensor.shape).to(tensor.dtype) for part, tensor in parts]
        return _assembled([*moved, self.origin])

    def scales(self) -> "Batch":
        """Without what takes memory: only what turns outputs into the data's units."""
        empty = self.loc[..., :0]
        return self._replace(window=Window(*[empty] * len(self.window)), actual=empty, weight=empty)

    def split(self, size: int) -> Iterator["Batch"]:
        parts = (tensor.split(size) for tensor in (*self.window, *self[1:]))
        return map(_assembled, zip(*parts, strict=True))


def _assembled(tensors: Sequence[Tensor]) -> Batch:
    count = len(Window._fields)
    return Batch(Window(*tensors[:count]), *tensors[count:])
