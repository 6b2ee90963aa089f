"""What a network and a loss are given."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from nf_timexer.layers.steps import Steps
from nf_timexer.layers.window import Window


class StepBatch(NamedTuple):
    """What trains the per-step head."""

    steps: Steps
    actual: Tensor  # B K, in local units
    weight: Tensor  # B K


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
    head: StepBatch | None = None  # of other windows

    def to(self, device: torch.device) -> Batch:
        """Move it in one copy, since each copy makes a GPU wait."""
        if device == self.loc.device:
            return self
        head = [*self.head.steps, *self.head[1:]] if self.head else []
        tensors = [*self.tensors[:-1], *head]
        packed = torch.cat([tensor.flatten().float() for tensor in tensors]).to(device)
        parts = zip(packed.split([tensor.numel() for tensor in tensors]), tensors, strict=True)
        moved = [part.view(tensor.shape).to(tensor.dtype) for part, tensor in parts]
        own, head = moved[: len(self.tensors) - 1], moved[len(self.tensors) - 1 :]
        batch = Batch.of([*own, self.origin])
        return batch._replace(head=StepBatch(Steps(*head[:-2]), *head[-2:])) if head else batch

    @property
    def tensors(self) -> list[Tensor]:
        """Those that have a row for each window."""
        return [*self.window, *self[1:-1]]

    @classmethod
    def of(cls, tensors: Sequence[Tensor]) -> Batch:
        count = len(Window._fields)
        return cls._make([Window(*tensors[:count]), *tensors[count:], None])

    def scales(self) -> Batch:
        """Without what takes memory: only what turns outputs into the data's units."""
        empty = self.loc[..., :0]
        return self._replace(window=Window(*[empty] * len(self.window)), actual=empty, weight=empty)

    def split(self, size: int) -> Iterator[Batch]:
        return map(Batch.of, zip(*(tensor.split(size) for tensor in self.tensors), strict=True))
