"""`cross_validation`: the windows, the fits that come before them, and the frame of results."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from nf_timexer._neuralforecast.container import duplicate
from nf_timexer.config import checks
from nf_timexer.core import stages
from nf_timexer.core.fitting import Fitting, check_room
from nf_timexer.core.forecasting import Forecasts
from nf_timexer.core.levels import Levels
from nf_timexer.core.model_list import ModelList
from nf_timexer.core.state import State
from nf_timexer.core.sums import Sums
from nf_timexer.data.table import Table
from nf_timexer.data.windows import Columns, Windows, observed_before
from nf_timexer.frames.frequency import steps_from
from nf_timexer.frames.reading import FrameSchema
from nf_timexer.frames.slicing import covering, ids_of, times_of, up_to
from nf_timexer.frames.vintages import Vintages, read_cutoffs

# Totals hold the whole distribution of each step, so they take this many steps at a time.
STEPS_AT_ONCE = 2**18


def choose_windows(
    table: Table,
    h: int,
    val_size: int | None,
    n_windows: int | None,
    test_size: int | None,
    step_size: int,
    cutoffs: Any,
    ends: np.ndarray,
) -> Windows:
    """From one of the three ways to say when to forecast. `val_size` is None if nothing trains."""
    ways = [None if n_windows == 1 else n_windows, test_size, cutoffs]
    if sum(way is not None for way in ways) > 1:
        raise ValueError("Pass only one of n_windows, test_size and cutoffs.")
    if cutoffs is None:
        count = _count(h, n_windows, test_size, step_size)
        windows = Windows.rolling(table, ends, count, step_size, h)
    else:
        windows = Windows.scored(table, rows_after(table, cutoffs), h)
        count = windows.rows.shape[1]
    check_room(table, windows, count, val_size, "The backtest")
    return windows


def _count(h: int, n_windows: int | None, test_size: int | None, step_size: int) -> int:
    checks.whole(step_size=step_size)
    if test_size is None:
        checks.whole(n_windows=n_windows)
        return n_windows or 0
    checks.whole(h, test_size=test_size)
    count, rest = divmod(test_size - h, step_size)
    if rest:
        raise ValueError(
            f"The windows do not fill test_size={test_size}. It must be h={h} plus a multiple of "
            f"step_size={step_size}."
        )
    return count + 1


def rows_after(table: Table, cutoffs: Any) -> np.ndarray:
    """The row that follows each of these times, `series, cutoffs`, counted from a series' start."""
    given = pd.Series(checks.list_of("times", "cutoffs", cutoffs), name="cutoffs")
    if given.empty or given.hasnans:
        raise ValueError(f"cutoffs must be a list of times, got {cutoffs!r}.")
    firsts = times_of(table)[table.indptr[:-1]]
    times = read_cutoffs(table, given, "cutoffs").unique().sort_values()
    series, which = np.divmod(np.arange(len(table) * len(times)), len(times))
    steps, between = steps_from(firsts, table.step, series, times[which])
    if between.any():
        raise ValueError(
            f"cutoffs has {times[which[between][0]]}, which falls between the times of "
            f"{table.named(np.unique(series[between]))}. Choose times that fit freq."
        )
    return steps.reshape(len(table), -1) + 1


def check_gap(table: Table, windows: Windows, gap: int) -> None:
    checks.whole(0, gap=gap)
    if gap >= windows.h:
        raise ValueError(
            f"gap={gap} leaves none of the h={windows.h} steps, which include the gap. To score n "
            f"steps after it, set h to {gap} + n."
        )
    before, through = (observed_before(table, windows.rows + x) for x in (gap, windows.h))
    if not (windows.wanted & (through > before)).any():
        raise ValueError(
            f"gap={gap} leaves no observed rows to score. Choose earlier cutoffs or a smaller gap."
        )


@dataclass(frozen=True)
class Backtester:
    """The windows of one call, and how they are forecast."""

    table: Table
    windows: Windows
    levels: Levels
    options: dict[str, Any]
    vintages: Vintages | None
    sums: Sums | None = None

    def of_fitted(self, models: ModelList, state: State) -> Columns:
        """The forecasts of the models as they are."""
        scalers = state.scalers.for_other_series(self.table, self.windows.rows[:, 0])
        return self._forecast(models, replace(state, scalers=scalers))

    def run(
        self, fitting: Fitting, models: ModelList, state: State, refit: int
    ) -> tuple[Columns, ModelList, State]:
        """Train before the first window and every `refit`th, in place unless weights leak."""
        table, windows, columns = self.table, self.windows, Columns()
        staggered = stages.is_staggered(table, windows)
        together = self.sums.groups if self.sums else np.arange(len(table))
        groups = stages.groups(table, windows, together) if staggered else [windows]
        for group in groups:
            # Both start from the same weights, or a short early fit would settle the look-back.
            own = models if group is groups[-1] else ModelList([*map(duplicate, models.unwrapped)])
            unseen = group
            if staggered:
                rows = stages.rows_before(table, group)[:, None]
                unseen = Windows(rows, np.ones(rows.shape, bool), group.h)
            own, trained = fitting.unaware(own, state, table, unseen)
            found, trained = replace(self, windows=group)._folds(
                fitting, own, trained, refit, staggered
            )
            _place(columns, found, group.wanted[windows.wanted])
        return columns, own, trained

    def _folds(
        self, fitting: Fitting, models: ModelList, state: State, refit: int, staggered: bool
    ) -> tuple[Columns, State]:
        table, count, columns = self.table, self.windows.rows.shape[1], Columns()
        window, size = self.windows.wanted.nonzero()[1], refit or count
        for first in np.unique(window // size) * size:
            part = slice(first, first + size)
            fold, vintages = self.windows.part(part), self.vintages and self.vintages.part(part)
            stop = fold.rows[:, 0]
            if staggered:  # the weights live on, so later windows limit this fit too
                stop = stages.rows_before(table, self.windows.part(slice(first, None)))
            state = fitting.fit(models, state, up_to(table, np.minimum(stop, table.lengths)))
            state = replace(state, history=table, tested=(table.lengths - stop).clip(0))
            if staggered:  # a series may have begun since the last training row
                known = np.maximum(stop, fold.rows[:, 0]) - fitting.val_size
                state = replace(state, scalers=state.scalers.for_other_series(table, known))
            found = replace(self, windows=fold, vintages=vintages)._forecast(models, state)
            _place(columns, found, (window >= first) & (window < first + size))
        return columns, state

    def _forecast(self, models: ModelList, state: State) -> Columns:
        table, windows = covering(self.table, self.windows), self.windows
        if not (self.vintages or self.sums):
            return Forecasts(state, table, windows, self.options).columns(models, self.levels)
        # With vintages, one window's horizon is the next one's history, so each has its own table.
        size = 1 if self.vintages else max(STEPS_AT_ONCE // (len(table) * windows.h), 1)
        columns, part = Columns(), windows.wanted.nonzero()[1] // size
        columns_of = self.sums.on_steps if self.sums else Forecasts.columns
        for index in np.unique(part):
            known = self.vintages.written_into(table, windows, index) if self.vintages else table
            chosen = windows.part(slice(index * size, (index + 1) * size))
            found = columns_of(Forecasts(state, known, chosen, self.options), models, self.levels)
            _place(columns, found, part == index)
        return columns

    def frame(self, exact: Table, columns: Columns, schema: FrameSchema, gap: int) -> Any:
        """`exact` has the targets in the user's precision."""
        if self.sums:
            return self.sums.beside_actuals(exact, self.windows, columns, schema)
        return beside_actuals(exact, self.windows, columns, schema, gap)


def _place(columns: Columns, part: Columns, where: np.ndarray) -> None:
    for name, values in part.items():
        if name not in columns:
            columns[name] = np.full((len(where), values.shape[1]), np.nan, values.dtype)
        columns[name][where] = values


def beside_actuals(
    table: Table, windows: Windows, columns: Columns, schema: FrameSchema, gap: int = 0
) -> Any:
    """A frame of forecasts with their cutoffs and targets, for the observed rows after the gap."""
    table = covering(table, windows)
    rows = windows.horizons(table).ravel()
    actual = table.columns[table.target][rows]
    gaps = np.isnan(actual)
    gaps.reshape(-1, windows.h)[:, :gap] = True
    kept = ~gaps if gaps.any() else slice(None)
    window, times = np.arange(len(windows.series)).repeat(windows.h)[kept], times_of(table)
    return schema.frame(
        {
            schema.keys.id: ids_of(table).take(windows.series[window]),
            schema.keys.time: times.take(rows[kept]),
            "cutoff": times.take(windows.first_rows(table) - 1).take(window),
            **{name: values.ravel()[kept] for name, values in columns.items()},
            schema.keys.target: actual[kept],
        }
    )
