"""Copies the rows that the regression reads."""

from functools import cached_property

import numpy as np
import pandas as pd
import torch

from nf_timexer.data import clock
from nf_timexer.data.calendar import HOLIDAY_COLUMNS
from nf_timexer.data.codes import without_codes
from nf_timexer.data.panel import Panel
from nf_timexer.data.table import Cutoffs
from nf_timexer.regression.history import History
from nf_timexer.regression.seasons import Season, averaged_steps

# Past this many, a series' history holds too few rows of each category to fit an effect to it.
MOST_CATEGORIES = 32
SAMPLED_ROWS, AVERAGED_ROWS = 400, 7


class LongHistory:
    """A panel's target and covariates as the regression reads them, one series at a time."""

    def __init__(
        self,
        panel: Panel,
        seasons: tuple[Season, ...],
        allow_negative: bool,
        codes: dict[int, set[float]],
    ) -> None:
        """`codes` collects, by series, the values that are read as gaps."""
        self.panel, self.seasons, self.allow_negative, self.codes = (
            panel,
            seasons,
            allow_negative,
            codes,
        )
        layout = panel.layout
        self.consecutive = layout.history or layout.lookback
        self.ages = _ages(self.consecutive, layout.reach)
        self.sizes = {
            index: layout.categories[name].size if name in layout.categories else 0
            for index, name in enumerate(layout.temporal, 1)
            if name in layout.futr_columns
        }
        self.sizes = {index: size for index, size in self.sizes.items() if size <= MOST_CATEGORIES}
        self.historic = [1 + index for index in layout.historic if index < layout.numeric]
        self.holidays = len(HOLIDAY_COLUMNS) * bool(layout.calendar.holidays)

    def rows(self, cutoffs: Cutoffs) -> int:
        """The past rows that these windows need. There are two, so that there is a change."""
        longest = (cutoffs.rows - self.panel.starts[cutoffs.series]).max()
        return int(np.clip(self.ages.searchsorted(longest), min(2, len(self.ages)), None))

    def gather(self, cutoffs: Cutoffs, h: int) -> History:
        """For each series of each window."""
        panel, steps = self.panel, self.rows(cutoffs)
        series, cutoff = cutoffs.series.reshape(-1, 1), cutoffs.rows.reshape(-1, 1)
        time = np.r_[-self.ages[:steps][::-1], 1 : h + 1]
        rows = cutoff - 1 + time
        target = panel.targets(Cutoffs(series, cutoff), time[:steps] - 1)[:, 0]
        future = torch.from_numpy(self._future(series, cutoff, rows))
        historic = [self._column(i, series, cutoff, rows[:, :steps]) for i in self.historic]
        nonnegative = panel.signs.are_amounts(Cutoffs(series, cutoff), self.ages[-1] + 1)
        return History(
            self._without_codes(torch.from_numpy(target).double(), future[..., :steps], series),
            future,
            self._neighbours(series, cutoff, rows[:, : max(steps - self.consecutive, 0)]),
            torch.from_numpy(np.hstack([np.empty((len(rows), 0, steps)), *historic])),
            torch.from_numpy(self._positions(rows, time)),
            torch.from_numpy(nonnegative & (not self.allow_negative)),
            torch.from_numpy(time).float(),
        )

    def _column(
        self, index: int, series: np.ndarray, cutoff: np.ndarray, rows: np.ndarray
    ) -> np.ndarray:
        """`B 1 rows`. Before the cutoff, a gap in the target may hide a covariate."""
        panel = self.panel
        hidden = (rows < panel.starts[series]) | (rows >= panel.ends[series])
        if panel.follows_target[index - 1]:
            hidden |= np.isnan(panel.values[0].take(rows, mode="clip")) & (rows < cutoff)
        return np.where(hidden, np.nan, panel.values[index].take(rows, mode="clip"))[:, None]

    def _future(self, series: np.ndarray, cutoff: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """`B C rows`."""
        panel, columns = self.panel, [np.empty((len(rows), 0, rows.shape[1]))]
        for index, size in self.sizes.items():
            values = self._column(index, series, cutoff, rows)
            columns.append(_one_hot(values, size) if size else values)
        if self.holidays:
            outside = (rows < panel.starts[series]) | (rows >= panel.ends[series])
            columns.append(panel.calendar(rows, outside)[:, -self.holidays :])
        return np.hstack(columns)

    def _neighbours(self, series: np.ndarray, cutoff: np.ndarray, rows: np.ndarray) -> torch.Tensor:
        """Of the sampled `rows`. A long moving average is itself taken from a few of its steps."""
        width = averaged_steps(self.seasons)
        lags = np.r_[-1, np.arange(min(width, AVERAGED_ROWS)) * width // min(width, AVERAGED_ROWS)]
        lagged = (rows[:, None] - lags[:, None]).reshape(len(rows), -1)
        values = torch.from_numpy(self._future(series, cutoff, lagged))
        values = values.unflatten(2, (len(lags), rows.shape[1]))
        return torch.stack([values[:, :, 0], values[:, :, 1:].nanmean(2)], 2)

    def _without_codes(self, y: torch.Tensor, x: torch.Tensor, series: np.ndarray) -> torch.Tensor:
        kept = without_codes(y, [season.period for season in self.seasons], x)
        ignored = kept.isnan() & ~y.isnan()
        for window in np.flatnonzero(ignored.any(1)):
            self.codes.setdefault(series[window, 0], set()).update(
                y[window, ignored[window]].tolist()
            )
        return kept

    def _positions(self, rows: np.ndarray, time: np.ndarray) -> np.ndarray:
        """`B S T+h`. Without times, or without a clock, a season counts rows."""
        result = np.empty((len(rows), len(self.seasons), len(time)), np.float32)
        for index, season in enumerate(self.seasons):
            if season in self._by_time:
                distinct = self.panel.distinct_times[0].take(rows, mode="clip")
                result[:, index] = self._by_time[season][distinct]
            else:
                result[:, index] = time % season.period * (season.slots / season.period)
        return result

    @cached_property
    def _by_time(self) -> dict[Season, np.ndarray]:
        table = self.panel.table
        if not isinstance(table.times, pd.DatetimeIndex):
            return {}
        return {
            season: clock.positions(self.panel.distinct_times[1], table.step, season)
            for season in self.seasons
            if season.clock
        }


def _ages(consecutive: int, reach: int) -> np.ndarray:
    """Every age below `consecutive`, and then a sample that thins out towards `reach`."""
    count = min(SAMPLED_ROWS, max(reach - consecutive, 0) // 4)
    steps = 3 * np.arange(count + 1)
    edges = steps + np.geomspace(consecutive + 1, max(reach - steps[-1], 1), count + 1).astype(int)
    # A fixed stride could meet a season at the same position every time.
    offsets = np.random.default_rng(0).integers(np.diff(edges) - 1)
    return np.r_[:consecutive, edges[:-1] + offsets]


def _one_hot(codes: np.ndarray, size: int) -> np.ndarray:
    """An unknown category is a gap, which the regression reads as the usual one."""
    flags = codes == np.arange(1, size + 1)[:, None]
    return np.where(codes > 0, flags, np.nan).astype(np.float32)
