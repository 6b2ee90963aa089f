"""The per-step head's side of a forecast."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from nf_timexer.data.normalisation import unsoftened
from nf_timexer.data.step_reader import StepReader
from nf_timexer.data.table import Cutoffs
from nf_timexer.layers.steps import Steps
from nf_timexer.networks.step_head import StepHead, step_quantiles

STEPS_AT_ONCE = 4096


class HeadOutput(NamedTuple):
    """On the CPU. It has no say past the model's own horizon, nor on a flat history."""

    values: Tensor  # forms B N h 3
    loc: Tensor  # B N 1 1
    scale: Tensor  # B N 1 1
    has_say: Tensor  # B N h

    @classmethod
    def of(cls, head: StepHead, reader: StepReader, cutoffs: Cutoffs, h: int) -> HeadOutput:
        own_h, parts = min(h, reader.layout.layout.h), []
        for part in Cutoffs(*(x.reshape(-1, 1) for x in cutoffs)).split(
            max(STEPS_AT_ONCE // own_h, 1)
        ):
            steps, units = reader.read(part, np.tile(np.arange(own_h), part.rows.shape), True)
            values = head(Steps(*(x.to(head.out.device) for x in steps))).cpu()
            parts.append((values.movedim(0, -1), units.loc[..., None], units.scale[..., None]))
        values, loc, scale = (
            torch.cat(x).unflatten(0, cutoffs.rows.shape) for x in zip(*parts, strict=True)
        )
        values = F.pad(values.movedim(-1, 0), (0, 0, 0, h - own_h))
        return cls(values, loc, scale, (scale[..., 0] > 0) & (torch.arange(h) < own_h))

    def quantiles(self, levels: Tensor) -> Tensor:
        """`forms B N h Q`, in the target's unit."""
        return self.loc + self.scale * unsoftened(step_quantiles(self.values, levels))

    def widened(self, factor: float) -> HeadOutput:
        return self._replace(values=self.values * torch.tensor([1, factor, factor]))
