"""Turns rows in the data's units into a batch."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor

from nf_timexer.data.batch import Batch
from nf_timexer.data.codes import without_codes
from nf_timexer.data.layout import Layout
from nf_timexer.data.normalisation import (
    Centre,
    softened,
    standardise,
    window_statistics,
)
from nf_timexer.data.panel import Panel, Rows
from nf_timexer.data.table import Cutoffs
from nf_timexer.layers.window import Window

History = Callable[[np.ndarray], np.ndarray]
# A float64 target this many deviations from zero is measured from its window's level.
FAR_FROM_ZERO = 1000
# The long history's share in a window's scale, so that a quiet look-back cannot shrink it away.
LONG_SHARE = 0.1


@dataclass(frozen=True)
class Scaler:
    """Scales the target by its own window, and covariates by their window and the training rows."""

    layout: Layout
    statistics: Tensor  # mean and spread (rows) of the target, temporal and static covariates
    centre: Centre | None  # None scales the target by the training rows alone
    exclude_target: bool
    reach: int  # older steps are left out, since no training window had any
    periods: tuple[float, ...] = ()  # of the seasons

    def __call__(self, rows: Rows, history: History | None = None) -> Batch:
        layout = self.layout
        steps = min(layout.input_size, self.reach)
        past = _keep_last(rows.target[..., : layout.lookback], steps, layout.lookback)
        if layout.history:
            older = torch.full_like(past[..., :1], torch.nan) if rows.older is None else rows.older
            long = without_codes(torch.cat([older, past], -1), self.periods)
            past = long[..., -layout.lookback :]
        observed = (past == past).float()
        loc, scale = self._target_statistics(past, history)
        if layout.history and self.centre:
            scale = scale.lerp(window_statistics(long)[1], LONG_SHARE)
        target = standardise(past, loc, scale)
        target = softened(target) if layout.history else target
        if self.exclude_target:
            target = torch.zeros_like(target)
        static, codes = self._static(rows.static)
        if layout.series_ids:
            numbers = codes.new_zeros(codes.shape[:2]) if rows.series is None else rows.series
            codes = torch.cat([codes, numbers.unsqueeze(-1)], -1)
        window = Window(target, observed, *self._temporal(rows), static, codes)
        weight = rows.weight * observed.amax(-1, keepdim=True)
        # Unscored steps get a value that every distribution can take.
        actual = torch.where(weight > 0, rows.target[..., layout.lookback :], loc.round())
        origin = torch.zeros_like(loc)
        if loc.dtype == torch.float64:
            origin = loc * (loc.abs() > FAR_FROM_ZERO * scale)
            loc, scale, actual = (loc - origin).float(), scale.float(), (actual - origin).float()
        return Batch(window, loc, scale, actual, weight, torch.ones_like(loc), origin)

    def to_forecast(self, panel: Panel, cutoffs: Cutoffs, fed_back: Tensor | None = None) -> Batch:
        """With `fed_back` (`B N steps`), the windows move on by so many steps, and read those."""
        latest = None if fed_back is None else fed_back.numpy()
        moved = cutoffs._replace(rows=cutoffs.rows + (0 if latest is None else latest.shape[2]))
        rows = panel.gather(moved, forecasting=True, latest=latest)
        return self(rows, partial(panel.history_statistics, cutoffs))

    def _target_statistics(self, past: Tensor, history: History | None) -> tuple[Tensor, Tensor]:
        if self.centre is None:
            loc, scale = self.statistics[:, 0].to(past).view(2, 1, 1, 1)
            return loc.expand(*past.shape[:2], 1), scale.expand(*past.shape[:2], 1)
        loc, scale = window_statistics(past, self.centre)
        if history is None or scale.all():
            return loc, scale
        # A flat or empty look-back says nothing of scale: the series' earlier rows stand in.
        earlier = history(scale[..., 0].numpy() == 0)
        long_loc, long_scale = torch.from_numpy(earlier).to(past)[..., None]
        fitted_loc, fitted_scale = self.statistics[:, 0].tolist()
        empty = past.isnan().all(-1, keepdim=True)
        loc = torch.where(empty, long_loc.nan_to_num(fitted_loc), loc)
        return loc, torch.where(scale == 0, long_scale.nan_to_num(fitted_scale), scale)

    def _temporal(self, rows: Rows) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
        layout, numeric = self.layout, self.layout.numeric
        if not layout.channels:
            empty = rows.covariates.float()
            return empty, empty, empty, empty, empty.long()
        mean, spread = self.statistics[:, 1 : 1 + numeric, None]
        values = rows.covariates[..., : layout.lookback + layout.ahead] + self._hidden
        numbers, codes = values[:, :, :numeric], values[:, :, numeric:]
        loc, scale = window_statistics(numbers)
        calendar = self._calendar(rows)
        ones = torch.ones_like(calendar[..., :1])
        return (
            torch.cat([standardise(numbers, loc, scale), calendar.nan_to_num(), codes > 0], 2),
            torch.cat([x == x for x in (numbers, calendar, codes)], 2).float(),
            torch.cat([standardise(loc, mean, spread), 0 * ones], 2),
            torch.cat([standardise(scale, 0, spread), ones], 2),
            codes.nan_to_num().long(),
        )

    def _calendar(self, rows: Rows) -> Tensor:
        """It needs no scaling."""
        layout = self.layout
        if rows.calendar is None:
            size = len(layout.calendar.names), layout.lookback + layout.ahead
            return torch.full((*rows.target.shape[:2], *size), torch.nan)
        return _keep_last(rows.calendar, self.reach + layout.h, layout.lookback + layout.h)

    @cached_property
    def _hidden(self) -> Tensor:
        """`C T`: NaN where a covariate may not be read, 0 elsewhere."""
        layout = self.layout
        hidden = torch.zeros(len(layout.temporal), layout.lookback + layout.ahead)
        hidden[:, : layout.lookback - min(layout.exog_input_size, self.reach)] = torch.nan
        hidden[layout.historic, layout.lookback :] = torch.nan
        # What never varied in training taught nothing: untrained weights must not answer to it.
        hidden[self.statistics[1, 1 : 1 + len(hidden)] == 0] = torch.nan
        return hidden

    def _static(self, static: Tensor) -> tuple[Tensor, Tensor]:
        if not self.layout.static:
            return static.float(), static.long()
        numeric = self.layout.static_numeric
        mean, spread = self.statistics[:, 1 + len(self.layout.temporal) :][:, :numeric]
        numbers, codes = static[..., :numeric], static[..., numeric:]
        scaled = torch.cat([standardise(numbers, mean, spread), (codes > 0).float()], -1)
        return scaled, codes.nan_to_num().long()


def _keep_last(values: Tensor, steps: int, total: int) -> Tensor:
    if steps == total:
        return values
    return torch.nn.functional.pad(values[..., -steps:], (total - steps, 0), value=torch.nan)
