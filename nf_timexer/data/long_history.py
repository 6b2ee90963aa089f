"""Copies the rows that the regression reads."""

from dataclasses import replace

import numpy as np
import pandas as pd
import torch

from nf_timexer import threads
from nf_timexer.data.codes import without_codes
from nf_timexer.data.panel import Panel
from nf_timexer.data.table import Cutoffs
from nf_timexer.regression.history import History
from nf_timexer.regression.seasons import Season, averaged_steps, shared_harmonics

# Up to so many categories get a column each. More are fitted as random effects.
MOST_CATEGORIES = 32
SAMPLED_ROWS, AVERAGED_ROWS, ROWS_A_HOLIDAY = 400, 7, 3
# Histories are regressed about this many rows at a time, so that their columns stay in cache.
ROWS_AT_ONCE = 64_000
COVARIATES_A_ROW = 32  # so many weigh as much as the rest of a row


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
        self.panel, self.seasons, layout = panel, seasons, panel.layout
        self.allow_negative, self.codes = allow_negative, codes
        self.is_dated = isinstance(panel.table.times, pd.DatetimeIndex)
        self.consecutive = layout.history or layout.lookback
        self.ages = _ages(self.consecutive, layout.reach)
        sizes = {
            index: layout.categories[name].size if name in layout.categories else 0
            for index, name in enumerate(layout.temporal, 1)
            if name in layout.futr_columns
        }
        self.sizes = {index: size for index, size in sizes.items() if size <= MOST_CATEGORIES}
        self.large = [index for index in sizes if index not in self.sizes]
        self.historic = [1 + index for index in layout.historic if index < layout.numeric]

    def rows(self, cutoffs: Cutoffs) -> int:
        """The past rows that these windows need. There are two, so that there is a change."""
        longest = (cutoffs.rows - self.panel.starts[cutoffs.series]).max()
        return int(np.clip(self.ages.searchsorted(longest), min(2, len(self.ages)), None))

    def batches(self, cutoffs: Cutoffs, h: int) -> list[Cutoffs]:
        """Of `B 1` windows. All but the last are equally large, and each thread gets one."""
        count, width = len(cutoffs.rows), 1 + len(self.panel.layout.temporal) // COVARIATES_A_ROW
        parts = -(-count * width * (self.rows(cutoffs) + h + 100) // ROWS_AT_ONCE)
        return list(cutoffs.split(-(-count // max(parts, threads.useful_threads(count)))))

    def gather(self, cutoffs: Cutoffs, h: int) -> History:
        """For each series of each window."""
        panel, steps, layout = self.panel, self.rows(cutoffs), self.panel.layout
        cutoffs = Cutoffs(cutoffs.series.reshape(-1, 1), cutoffs.rows.reshape(-1, 1))
        time, sampled = np.r_[-self.ages[:steps][::-1], 1 : h + 1], max(steps - self.consecutive, 0)
        rows = cutoffs.rows - 1 + time
        if layout.calendar.holidays and sampled:
            rows[:, :sampled] = self._moved_to_holidays(cutoffs, rows[:, :sampled])
        target = panel.targets(cutoffs, (rows[:, :steps] - cutoffs.rows)[:, None])[:, 0]
        future, declared = self._future(cutoffs, rows), dict(layout.monotone)
        nonnegative = panel.signs.are_amounts(cutoffs, self.ages[-1] + 1)
        history = History(
            self._without_codes(
                torch.from_numpy(target).double(), future[..., :steps], cutoffs.series
            ),
            future,
            self._neighbours(cutoffs, rows[:, :sampled]),
            self._columns(self.historic, cutoffs, rows[:, :steps]),
            torch.from_numpy(self._positions(rows, rows - cutoffs.rows + 1)),
            torch.from_numpy(nonnegative & (not self.allow_negative)),
            torch.from_numpy(time).float(),
            directions=tuple(
                declared.get(panel.names[index], 0)
                for index, size in self.sizes.items()
                for _ in range(size or 1)
            ),
        )
        if declared:
            recent = [panel.recent_values(x, cutoffs) for x in layout.temporal if x in declared]
            history = replace(history, recent=torch.from_numpy(np.stack(recent, 1)).double())
        if panel.weighted:
            weights = panel.values[-1].take(rows[:, :steps], mode="clip")
            history = replace(history, weights=torch.from_numpy(weights).float().nan_to_num())
        if self.large:
            codes = self._columns(self.large, cutoffs, rows).nan_to_num().long()
            history = replace(history, categories=codes)
        return self._with_dates(history, cutoffs, rows)

    def _with_dates(self, history: History, cutoffs: Cutoffs, rows: np.ndarray) -> History:
        panel, holidays = self.panel, self.panel.layout.calendar.holidays
        if holidays:
            outside = (rows < panel.starts[cutoffs.series]) | (rows >= panel.ends[cutoffs.series])
            found = torch.from_numpy(panel.holidays(rows, outside))
            history = replace(history, holidays=found, holiday_names=len(holidays.names))
        if self.is_dated:
            distinct = panel.distinct_times[0].take(rows, mode="clip")
            kinds, days = torch.from_numpy(panel.dates.take(distinct, 1))
            if any(season.clock == "month" for season in self.seasons):
                history = replace(history, dates=kinds)
            if harmonics := shared_harmonics(self.seasons):
                history = replace(history, year=days, year_harmonics=harmonics)
        return history

    def _moved_to_holidays(self, cutoffs: Cutoffs, rows: np.ndarray) -> np.ndarray:
        """A sample would miss most holidays, so a row near one moves there by whole days."""
        panel, ages = self.panel, cutoffs.rows - 1 - rows
        day = max(round(1 / panel.layout.calendar.step_days), 1)
        spacing = np.gradient(self.ages)[self.ages.searchsorted(ages)]
        reach, holidays = spacing * min(day, ROWS_A_HOLIDAY) // 2, np.append(panel.holiday_rows, -1)
        first = np.maximum(rows - reach, panel.starts[cutoffs.series])
        holiday = holidays[holidays[:-1].searchsorted(first)]
        moved = holiday + (rows - holiday) % day
        is_near = (holiday >= first) & (holiday <= rows + reach) & (rows >= first)
        is_near &= (moved < cutoffs.rows - self.consecutive) & (
            moved >= cutoffs.rows - self.ages[-1]
        )
        return np.where(is_near, moved, rows)

    def _columns(self, indices: list[int], cutoffs: Cutoffs, rows: np.ndarray) -> torch.Tensor:
        """`B C rows`."""
        columns = [self.panel.known(index, cutoffs, rows[:, None]) for index in indices]
        return torch.from_numpy(np.hstack([np.empty((len(rows), 0, rows.shape[1])), *columns]))

    def _future(self, cutoffs: Cutoffs, rows: np.ndarray) -> torch.Tensor:
        """`B C rows`, with categories one-hot."""
        values = self._columns(list(self.sizes), cutoffs, rows)
        if not any(self.sizes.values()):
            return values
        pairs = zip(values.split(1, 1), self.sizes.values(), strict=True)
        return torch.cat([_one_hot(x, size) if size else x for x, size in pairs], 1)

    def _neighbours(self, cutoffs: Cutoffs, rows: np.ndarray) -> torch.Tensor:
        """Of the sampled `rows`. A long moving average is itself taken from a few of its steps."""
        width = averaged_steps(self.seasons)
        lags = np.r_[-1, np.arange(min(width, AVERAGED_ROWS)) * width // min(width, AVERAGED_ROWS)]
        lagged = (rows[:, None] - lags[:, None]).reshape(len(rows), -1)
        values = self._future(cutoffs, lagged).unflatten(2, (len(lags), rows.shape[1]))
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
        result = np.empty((len(rows), len(self.seasons), rows.shape[1]), np.float32)
        for index, season in enumerate(self.seasons):
            if season.clock and self.is_dated:
                distinct = self.panel.distinct_times[0].take(rows, mode="clip")
                result[:, index] = self.panel.clock_positions(season)[distinct]
            else:
                result[:, index] = time % season.period * (season.slots / season.period)
        return result


def _ages(consecutive: int, reach: int) -> np.ndarray:
    """Every age below `consecutive`, and then a sample that thins out towards `reach`."""
    count = min(SAMPLED_ROWS, max(reach - consecutive, 0) // 4)
    steps = 3 * np.arange(count + 1)
    edges = steps + np.geomspace(consecutive + 1, max(reach - 3 * count, 1), count + 1).astype(int)
    # A fixed stride could meet a season at the same position every time.
    offsets = np.random.default_rng(0).integers(np.diff(edges) - 1)
    return np.r_[:consecutive, edges[:-1] + offsets]


def _one_hot(codes: torch.Tensor, size: int) -> torch.Tensor:
    """An unknown category is a gap, which the regression reads as the usual one."""
    return (codes == torch.arange(1, size + 1)[:, None]).double().where(codes > 0, torch.nan)
