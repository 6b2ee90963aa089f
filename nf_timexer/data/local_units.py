"""The target of some windows, in units of its latest level and spread."""

import numpy as np
import torch
from torch import Tensor

from nf_timexer.data.codes import APART, without_codes
from nf_timexer.data.normalisation import FLAT
from nf_timexer.data.panel import Panel
from nf_timexer.data.step_layout import StepLayout
from nf_timexer.data.table import Cutoffs

# An older value may be a code if it is this many units out, and far beyond all the latest ones.
FAR = 50


def nanmean(values: Tensor) -> Tensor:
    return values.nanmean(-1, keepdim=True)


def deviation(values: Tensor) -> Tensor:
    return nanmean((values - nanmean(values)).abs())


class LocalUnits:
    """`cutoffs` are `B 1`. The scale is 0 for a history that is flat or empty."""

    def __init__(self, panel: Panel, cutoffs: Cutoffs, layout: StepLayout) -> None:
        self.panel, self.cutoffs = panel, cutoffs
        periods = [season.period for season in layout.seasons]
        y = without_codes(self._targets(np.arange(-layout.rows, 0)[None]), periods)
        recent, usual = y[:, -layout.recent :], deviation(y)
        self.loc = nanmean(recent).where(recent.isfinite().any(1, True), nanmean(y)).nan_to_num()
        scale = torch.cat([deviation(recent), usual], 1).nanmean(1, keepdim=True).nan_to_num()
        self.scale = scale * (usual > FLAT[panel.target_dtype.itemsize] * self.loc.abs())
        self.latest = self.of(y)

    def of(self, values: Tensor) -> Tensor:
        """For `B ...` values in the target's unit."""
        loc, scale = (x.view(-1, *[1] * (values.dim() - 1)) for x in (self.loc, self.scale))
        return ((values - loc) / scale.where(scale > 0, torch.nan)).float()

    def at(self, steps: np.ndarray) -> Tensor:
        """At `B ...` steps, counted from 0 at the horizon's first row. The future is NaN."""
        values = self.of(self._targets(steps.reshape(len(steps), -1)))
        limit = (APART * self.latest.abs().nan_to_num().amax(1, keepdim=True)).clamp(min=FAR)
        return values.where(values.abs() <= limit, torch.nan).unflatten(1, steps.shape[1:])

    def _targets(self, steps: np.ndarray) -> Tensor:
        values = self.panel.targets(self.cutoffs, steps[:, None])[:, 0]
        is_read = (steps < 0) & (steps >= -self.panel.layout.reach)
        return torch.from_numpy(np.where(is_read, values, np.nan)).double()
