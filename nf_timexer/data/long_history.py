"""Copies the rows that lie further back than a network reads."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from nf_timexer.data.calendar import HOLIDAY_COLUMNS
from nf_timexer.data.panel import Panel
from nf_timexer.data.table import Cutoffs

# Past this many, a series' history holds too few rows of each category to fit an effect to it.
MOST_CATEGORIES = 32


class Histories(NamedTuple):
    target: Tensor  # B T
    future: Tensor  # B C T+h, with categories one-hot
    historic: Tensor  # B C T


class LongHistory:
    """A panel's target and covariates as the regression reads them, one series at a time."""

    def __init__(self, panel: Panel) -> None:
        self.panel, layout = panel, panel.layout
        self.reach = layout.history or layout.lookback
        self.sizes = {
            index: layout.categories[name].size if name in layout.categories else 0
            for index, name in enumerate(layout.temporal, 1)
            if name in layout.futr_columns
        }
        self.sizes = {index: size for index, size in self.sizes.items() if size <= MOST_CATEGORIES}
        self.historic = [1 + index for index in layout.historic if index < layout.numeric]
        self.holidays = len(HOLIDAY_COLUMNS) * bool(layout.calendar.holidays)

    def gather(self, cutoffs: Cutoffs, h: int) -> Histories:
        """For each series of each window."""
        panel = self.panel
        series, cutoff = cutoffs.series.reshape(-1, 1), cutoffs.rows.reshape(-1, 1)
        steps = int((cutoff - panel.starts[series]).max().clip(1, self.reach))
        rows = cutoff + np.arange(-steps, h)
        if self._clock is not None:
            # Seasons follow the wall clock, so rows from before a clock change move by an hour.
            at_cutoff = self._clock.take(cutoff - 1, mode="clip")
            moved = rows[:, :steps] + at_cutoff - self._clock.take(rows[:, :steps], mode="clip")
            rows[:, :steps] = np.minimum(moved, cutoff - 1)
        outside = (rows < panel.starts[series]) | (rows >= panel.ends[series])

        target = np.where(outside, np.nan, panel.values[0].take(rows, mode="clip"))[:, :steps]
        gaps = np.pad(np.isnan(target), [(0, 0), (0, h)])

        def column(index: int) -> np.ndarray:
            hidden = outside | (gaps & panel.follows_target[index - 1])
            return np.where(hidden, np.nan, panel.values[index].take(rows, mode="clip"))[:, None]

        none = np.empty((len(rows), 0, steps + h), np.float32)
        future = [
            _one_hot(column(i), size) if size else column(i) for i, size in self.sizes.items()
        ]
        if self.holidays:
            future.append(panel.calendar(rows, outside)[:, -self.holidays :])
        historic = np.hstack([none, *map(column, self.historic)])[..., :steps]
        arrays = target.astype(panel.target_dtype), np.hstack([none, *future]), historic
        return Histories(*map(torch.from_numpy, arrays))

    @cached_property
    def _clock(self) -> np.ndarray | None:
        """By how many steps each row's wall clock is ahead of UTC, where that can change."""
        times, days = self.panel.table.times, self.panel.layout.calendar.step_days
        if not isinstance(times, pd.DatetimeIndex) or times.tz is None or not 0 < days < 0.5:
            return None
        ahead = (times.tz_localize(None) - times.tz_convert(None)) / pd.Timedelta(days=days)
        return np.floor(ahead + 1e-6).to_numpy(np.int64)


def _one_hot(codes: np.ndarray, size: int) -> np.ndarray:
    """An unknown category is a gap, which the regression reads as the usual one."""
    flags = codes == np.arange(1, size + 1)[:, None]
    return np.where(codes > 0, flags, np.nan).astype(np.float32)
