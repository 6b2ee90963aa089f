"""`cross_validation`: the windows, the fits that come before them, and the frame of results."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from nf_timexer.config import checks
from nf_timexer.core.fitting import Fitting, check_room, training_part
from nf_timexer.core.forecasting import Forecasts
from nf_timexer.core.levels import Levels
from nf_timexer.core.model_list import ModelList
from nf_timexer.core.state import State
from nf_timexer.data.table import Table
from nf_timexer.data.windows import Columns, Windows
from nf_timexer.frames.dates import in_zone_of, read_times
from nf_timexer.frames.frequency import steps_from
from nf_timexer.frames.reading import FrameSchema
from nf_timexer.frames.slicing import between, ids_of, times_of


def choose_windows(
    table: Table,
    h: int,
    val_size: int | None,
    n_windows: int | None,
    test_size: int | None,
    step_size: int,
    cutoffs: Any,
) -> Windows:
    """From one of the three ways to say when to forecast. `val_size` is None if nothing trains."""
    ways = [None if n_windows == 1 else n_windows, test_size, cutoffs]
    if sum(way is not None for way in ways) > 1:
        raise ValueError("Pass only one of n_windows, test_size and cutoffs.")
    if cutoffs is None:
        count = _count(h, n_windows, test_size, step_size)
        windows = Windows.rolling(table, table.lengths, count, step_size, h)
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
    times = read_times(given, table.step)
    if getattr(firsts, "tz", None) is not None and times.tz is None:
        times = times.tz_localize(firsts.tz)  # noon is the data's noon
    times = in_zone_of(firsts, times, table.step, "cutoffs").unique().sort_values()
    series, which = np.divmod(np.arange(len(table) * len(times)), len(times))
    steps, between = steps_from(firsts, table.step, series, times[which])
    if between.any():
        raise ValueError(
            f"cutoffs has {times[which[between][0]]}, which falls between the times of "
            f"{table.named(np.unique(series[between]))}. Choose times that fit freq."
        )
    return steps.reshape(len(table), -1) + 1


def of_fitted(
    models: ModelList,
    state: State,
    table: Table,
    windows: Windows,
    levels: Levels,
    options: dict[str, Any],
) -> Columns:
    """The forecasts of the models as they are."""
    scalers = state.scalers.for_other_series(table, windows.rows[:, 0])
    return Forecasts(
        replace(state, scalers=scalers), covering(table, windows), windows, options
    ).columns(models, levels)


def backtest(
    fitting: Fitting,
    models: ModelList,
    state: State,
    table: Table,
    windows: Windows,
    refit: int,
    levels: Levels,
    options: dict[str, Any],
) -> tuple[Columns, State]:
    """Train the models in place before the first window, and again before every `refit`th."""
    count, columns = windows.rows.shape[1], Columns()
    window = windows.wanted.nonzero()[1]
    for first in range(0, count, refit or count):
        fold = windows.part(slice(first, first + (refit or count)))
        if not fold.wanted.any():
            continue
        state = fitting.fit(models, state, training_part(table, fold))
        state = replace(state, history=table, tested=(table.lengths - fold.rows[:, 0]).clip(0))
        own = (window >= first) & (window < first + fold.rows.shape[1])
        for name, values in (
            Forecasts(state, covering(table, fold), fold, options).columns(models, levels).items()
        ):
            columns.setdefault(name, np.empty((len(window), windows.h), values.dtype))[own] = values
    return columns, state


def covering(table: Table, windows: Windows) -> Table:
    """The table, with empty rows where a horizon runs past its series' end."""
    stops = np.where(windows.wanted, windows.rows + windows.h, 0).max(1)
    return between(table, 0, np.maximum(stops, table.lengths))


def beside_actuals(table: Table, windows: Windows, columns: Columns, schema: FrameSchema) -> Any:
    """A frame of forecasts with their cutoffs and targets, for the rows that were observed."""
    table = covering(table, windows)
    rows = windows.horizons(table).ravel()
    actual = table.columns[table.target][rows]
    gaps = np.isnan(actual)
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
