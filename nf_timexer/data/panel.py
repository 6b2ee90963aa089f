"""Series held end to end, from which only the windows that are needed get copied."""

from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor

from nf_timexer.data import clock
from nf_timexer.data.calendar import HOLIDAY_COLUMNS
from nf_timexer.data.layout import Layout
from nf_timexer.data.signs import Signs
from nf_timexer.data.table import WEIGHT, Cutoffs, Table
from nf_timexer.regression.seasons import Season

# A covariate's recent value is its median over so many rows.
RECENT_ROWS = 28


class Rows(NamedTuple):
    """Windows in the data's own units, with NaN wherever nothing was observed."""

    target: Tensor  # B N L+h
    covariates: Tensor  # B N C L+h
    static: Tensor  # B N S
    weight: Tensor  # B N h
    calendar: Tensor | None = None  # B N calendar L+h, if the times are known
    older: Tensor | None = None  # B N T, the target before `input_size`, if the model reads that
    series: Tensor | None = None  # B N, each series' number in `Layout.series_ids`, or 0


class Panel:
    """The columns of a table that a model reads, with categories under the model's own numbers."""

    def __init__(self, table: Table, layout: Layout) -> None:
        self.table, self.layout = table, layout
        self.starts = table.indptr[:-1].astype(np.int64)
        self.ends = table.indptr[1:].astype(np.int64)
        self.names = [table.target, *layout.temporal]
        self.target_dtype = table.columns[table.target].dtype
        self.hides_masked_rows = False
        self._positions: dict[Season, np.ndarray] = {}
        self.weighted = WEIGHT in table.columns
        self.follows_target = np.array([n not in table.independent for n in layout.temporal], bool)

        stored = [self._column(name) for name in self.names + [WEIGHT] * self.weighted]
        # The margins let a window run off either end without a special case.
        self.margin = layout.lookback + layout.h
        shape = (len(stored), self.ends[-1] + 2 * self.margin)
        self._padded = np.full(shape, np.nan, np.result_type(np.float32, *stored))
        self.values = np.stack(stored, out=self._padded[:, self.margin : -self.margin])
        static = [self._column(name) for name in layout.static]
        self.static = np.stack(static, 1) if static else np.empty((len(self), 0), np.float32)
        # Running sums, filled in for the few series that need them. Untouched, they take no memory.
        self._sums, self._origins = np.empty((self.ends[-1], 3)), np.empty(len(self))
        self._summed = np.zeros(len(self), bool)

    def __len__(self) -> int:
        return len(self.starts)

    def _column(self, name: str) -> np.ndarray:
        table = self.table
        values = table.static[name] if name in self.layout.stat_columns else table.columns[name]
        if name in self.layout.categories:
            return self.layout.categories[name].encode(name, values, table.categories.get(name))
        if name in table.categories:
            raise ValueError(
                f"Column {name!r} holds categories, such as {table.categories[name][0]!r}, but the "
                "model was trained on numbers there. Convert it to numbers."
            )
        return values

    def gather(
        self,
        cutoffs: Cutoffs,
        held_out: int = 0,
        *,
        forecasting: bool = False,
        latest: np.ndarray | None = None,
    ) -> Rows:
        """Copy these windows, leaving out the last `held_out` rows of every series.

        A gap in the target hides its covariates too, except over a horizon that is being forecast:
        whether a future target will be observed is not known at the cutoff. `latest` (`B N steps`)
        stands in for the target's last steps before the cutoff.
        """
        lookback, count = self.layout.lookback, len(self.names)
        first = cutoffs.rows - lookback
        view = sliding_window_view(self._padded, self.margin, axis=1).transpose(1, 0, 2)
        values = view[np.clip(first + self.margin, 0, len(view) - 1)]  # B N columns L+h

        rows = first[..., None] + np.arange(self.margin)
        outside = rows < self.starts[cutoffs.series, None]
        outside |= rows >= self.ends[cutoffs.series, None] - held_out
        if outside.any():
            np.copyto(values, np.nan, where=outside[:, :, None])
        target, covariates = values[:, :, 0], values[:, :, 1:count]
        if latest is not None:
            steps = min(latest.shape[2], lookback)
            target[..., lookback - steps : lookback] = latest[..., -steps:]
        gaps, fed = np.isnan(target), 0 if latest is None else latest.shape[2]
        span = slice(lookback if forecasting else None)
        if count > 1 and gaps[..., span].any():
            hidden = gaps[:, :, None, span] & self.follows_target[:, None]
            np.copyto(covariates[..., span], np.nan, where=hidden)

        for name, _ in self.layout.monotone * forecasting:  # their effect is added afterwards
            recent = self.recent_values(name, cutoffs._replace(rows=cutoffs.rows - fed))
            ahead = covariates[:, :, self.layout.temporal.index(name), max(lookback - fed, 0) :]
            ahead[:] = recent[..., None]

        weight = (~gaps[..., lookback:]).astype(np.float32)
        if self.weighted:
            weight = np.nan_to_num(weight * values[:, :, -1, lookback:]).astype(np.float32)
        target = target.astype(self.target_dtype, copy=False)
        arrays = target, covariates, self.static[cutoffs.series], weight
        gathered = Rows(*map(torch.from_numpy, arrays))
        if self.layout.calendar.names:
            gathered = gathered._replace(calendar=torch.from_numpy(self.calendar(rows, outside)))
        if self.layout.history:
            gathered = gathered._replace(older=self._older(cutoffs, cutoffs.rows - fed))
        if self.layout.series_ids:
            numbers = self._series_numbers[cutoffs.series]
            gathered = gathered._replace(series=torch.from_numpy(numbers))
        return gathered

    @cached_property
    def _series_numbers(self) -> np.ndarray:
        if self.table.ids is None:
            return np.zeros(len(self), np.int64)
        return pd.Index(self.layout.series_ids).get_indexer(self.table.ids.astype(str)) + 1

    def calendar(self, rows: np.ndarray, outside: np.ndarray) -> np.ndarray:
        """`... calendar time` at these rows (`... time`)."""
        return self._dated(rows, outside, slice(len(self.layout.calendar.names)))

    def holidays(self, rows: np.ndarray, outside: np.ndarray) -> np.ndarray:
        """`... 6 time`: the calendar's three counts of holidays, and then their numbers."""
        return np.nan_to_num(self._dated(rows, outside, slice(-2 * len(HOLIDAY_COLUMNS), None)))

    def _dated(self, rows: np.ndarray, outside: np.ndarray, wanted: slice) -> np.ndarray:
        positions, columns = self._calendar
        chosen = np.where(outside, -1, positions.take(rows, mode="clip"))
        return np.moveaxis(columns[wanted].take(chosen, 1), 0, -2)

    def remove_holiday(self, number: int, rows: np.ndarray) -> None:
        """Make ordinary days of this holiday and its neighbours, in these rows only."""
        positions, columns = self._calendar
        own, size = columns[:, positions[rows]], len(HOLIDAY_COLUMNS)
        own[-2 * size :] *= np.tile(own[-size:] != number, (2, 1))
        positions[rows] = len(columns.T) + np.arange(len(own.T))
        self._calendar = positions, np.hstack([columns, own, columns[:, -1:]])

    @cached_property
    def holiday_rows(self) -> np.ndarray:
        positions, columns = self._calendar
        return np.flatnonzero((columns[-len(HOLIDAY_COLUMNS) - 2] > 0)[positions])

    @cached_property
    def _calendar(self) -> tuple[np.ndarray, np.ndarray]:
        """Series share their times, so each is worked out once. The last is the unknown one."""
        calendar, times, holidays = (
            self.layout.calendar,
            self.table.times,
            self.layout.calendar.holidays,
        )
        count = len(calendar.names) + len(HOLIDAY_COLUMNS) * bool(holidays)
        unknown = np.full((count, 1), np.nan, np.float32)
        if times is None:
            return np.zeros(1, int), unknown
        if not isinstance(times, pd.DatetimeIndex):
            raise ValueError(
                "The model was trained with a calendar, and these times are whole numbers. Pass "
                "dates, or fit it on data like this."
            )
        positions, distinct = self.distinct_times
        if not holidays:
            return positions, np.hstack([calendar.columns(distinct), unknown])
        used, place = np.unique(holidays.places_of(self.table.ids, len(self)), return_inverse=True)
        columns = [calendar.columns(distinct, [*holidays.places, None][index]) for index in used]
        return positions + len(distinct) * self.per_row(place), np.hstack([*columns, unknown])

    @cached_property
    def distinct_times(self) -> tuple[np.ndarray, pd.Index]:
        """Each row's position among the distinct times, and those."""
        return pd.factorize(self.table.times)

    def clock_positions(self, season: Season) -> np.ndarray:
        """Of the distinct times."""
        if season not in self._positions:
            self._positions[season] = clock.positions(
                self.distinct_times[1], self.table.step, season
            )
        return self._positions[season]

    def days(self, rows: np.ndarray) -> np.ndarray:
        """The local dates of these rows. Without times, all are one day."""
        if not isinstance(self.table.times, pd.DatetimeIndex):
            return np.zeros(rows.shape, "M8[D]")
        times = self.table.times.take(rows.ravel().clip(0, self.ends[-1] - 1))
        return times.tz_localize(None).to_numpy().astype("M8[D]").reshape(rows.shape)

    @cached_property
    def dates(self) -> np.ndarray:
        """`clock.dates` of the distinct times."""
        return clock.dates(self.distinct_times[1])

    @cached_property
    def signs(self) -> Signs:
        return Signs(self.table)

    def without_masked_rows(self) -> Panel:
        """For a forecast of rows that are known: a gap in the target hides its covariates too."""
        hidden = self.follows_target[:, None] & np.isnan(self.values[0])
        if self.hides_masked_rows or not hidden.any():
            return self
        panel = copy(self)
        panel._padded, panel.hides_masked_rows = self._padded.copy(), True
        panel.values = panel._padded[:, self.margin : -self.margin]
        panel.values[1 : len(self.names)][hidden] = np.nan
        return panel

    def reading(self, history: int) -> Panel:
        """The same values, of which a forecast reads only so many rows."""
        panel = copy(self)
        panel.layout = replace(self.layout, history=history)
        return panel

    def targets(self, cutoffs: Cutoffs, steps: np.ndarray) -> np.ndarray:
        """`B N steps`, counted from 0 at each horizon's first row. Outside a series it is NaN."""
        rows, series = cutoffs.rows[..., None] + steps, cutoffs.series[..., None]
        inside = (rows >= self.starts[series]) & (rows < self.ends[series])
        return np.where(inside, self.values[0].take(rows, mode="clip"), np.nan)

    def recent_values(self, name: str, cutoffs: Cutoffs) -> np.ndarray:
        """`B N`: a covariate's median over the last rows before each cutoff, or else NaN."""
        count = min(RECENT_ROWS, self.layout.history or self.layout.lookback)
        rows = cutoffs.rows[..., None] + np.arange(-count, 0)
        known = self.known(self.names.index(name), cutoffs, rows)
        return torch.from_numpy(known).nanmedian(-1).values.numpy()

    def known(self, index: int, cutoffs: Cutoffs, rows: np.ndarray) -> np.ndarray:
        """A covariate at `B N ...` rows. Before the cutoff, a gap in the target may hide it."""
        series, cutoff = (x.reshape(x.shape + (1,) * (rows.ndim - 2)) for x in cutoffs)
        hidden = (rows < self.starts[series]) | (rows >= self.ends[series])
        if self.follows_target[index - 1]:
            hidden |= np.isnan(self.values[0].take(rows, mode="clip")) & (rows < cutoff)
        return np.where(hidden, np.nan, self.values[index].take(rows, mode="clip"))

    def _older(self, cutoffs: Cutoffs, known: np.ndarray) -> Tensor:
        """It has at least one step. Rows from `known` on are left out."""
        starts, layout = self.starts[cutoffs.series, None], self.layout
        steps = min(int((cutoffs.rows[..., None] - starts).max()), layout.history)
        ages = np.arange(max(steps, layout.input_size + 1), layout.input_size, -1)
        rows = cutoffs.rows[..., None] - ages
        values = self.values[0].take(rows, mode="clip").astype(self.target_dtype, copy=False)
        stops = np.minimum(known, self.ends[cutoffs.series])[..., None]
        values[(rows < starts) | (rows >= stops) | (ages > layout.history)] = np.nan
        return torch.from_numpy(values)

    def per_row(self, values: np.ndarray) -> np.ndarray:
        """Repeat one value a series over its rows."""
        return np.repeat(values, self.ends - self.starts)

    @cached_property
    def typical_length(self) -> int:
        return int(np.median(self.ends - self.starts))

    def spreads(self, held_out: int) -> np.ndarray:
        """Each target's standard deviation over the rows that train, or 1 if it is constant."""
        usable = self.table.observed_training_rows(held_out)
        if self.weighted:
            usable &= self.values[-1] > 0
        count = np.maximum(np.add.reduceat(usable, self.starts, dtype=np.int64), 1)
        values = np.where(usable, self.values[0], 0).astype(np.float64)
        mean = np.add.reduceat(values, self.starts) / count
        np.subtract(values, self.per_row(mean), out=values, where=usable)
        spread = np.sqrt(np.add.reduceat(np.square(values, out=values), self.starts) / count)
        return np.where(spread > 0, spread, 1).astype(np.float32)

    def history_statistics(self, cutoffs: Cutoffs, wanted: np.ndarray) -> np.ndarray:
        """Mean and standard deviation (`2 B N`) of all that a series showed before each cutoff.

        They are NaN where it showed nothing, and where they are not `wanted`.
        """
        statistics = np.full((2, *wanted.shape), np.nan)
        wanted = wanted & (cutoffs.rows > self.starts[cutoffs.series])
        series = cutoffs.series[wanted]
        for index in np.unique(series[~self._summed[series]]):
            self._sum_up(index)
        last = np.minimum(cutoffs.rows[wanted], self.ends[series]) - 1
        count, total, squares = self._sums[last].T
        count = np.where(count > 0, count, np.nan)
        mean = total / count
        spread = np.sqrt(np.maximum(squares / count - mean**2, 0))
        statistics[:, wanted] = self._origins[series] + mean, spread
        return statistics

    def _sum_up(self, series: int) -> None:
        rows = slice(self.starts[series], self.ends[series])
        target = self.values[0, rows].astype(float)
        observed = target == target
        # Measured from the series' first value, so that a constant one sums to exactly 0.
        self._origins[series] = origin = target[observed.argmax()]
        offset = np.where(observed, target - origin, 0)
        self._sums[rows] = np.cumsum([observed, offset, offset**2], 1).T
        self._summed[series] = True
