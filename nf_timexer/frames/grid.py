"""Puts each series on a regular grid, from its first row to its last.

`utilsforecast.preprocessing.fill_gaps` drops rows that are off its grid and steps days in UTC,
which loses half of a daily series with a clock change. Here no row is ever lost.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api import types

# A grid may be this many times longer than the data, or this many rows, whichever is more.
MAX_GROWTH = 50
ALWAYS_ALLOWED_ROWS = 100_000


class Grid(NamedTuple):
    """One entry for each row of the result, sorted by series and time."""

    series: np.ndarray  # positions among the sorted ids
    times: pd.Index
    source: np.ndarray  # the input row, or -1 for a row that was absent
    starts: np.ndarray  # the first row of each series


def build_grid(series: np.ndarray, ids: pd.Index, times: pd.Index, step: Any, freq: Any) -> Grid:
    def describe(rows: np.ndarray) -> str:
        shown = ", ".join(f"{ids[series[row]]!r} at {times[row]}" for row in rows[:3])
        return shown + (f" and {len(rows) - 3:,} more" if len(rows) > 3 else "")

    ticks, unit, to_times = _as_ticks(times, step)
    if len(off_calendar := np.flatnonzero(ticks == OFF_CALENDAR)):
        raise ValueError(
            f"freq={freq!r} does not fit these rows: {describe(off_calendar)}. Correct freq or the "
            "times."
        )
    steps, same_series = np.diff(ticks), np.diff(series) == 0
    order = np.arange(len(ticks))
    if (np.diff(series) < 0).any() or (steps[same_series] < 0).any():
        order = np.lexsort((ticks, series))
        steps, same_series = np.diff(ticks[order]), np.diff(series[order]) == 0
    later, steps = order[1:][same_series], steps[same_series]

    if (steps == 0).any():
        raise ValueError(
            f"Duplicate times: {describe(later[steps == 0])}. Drop or sum them, check id_col, or "
            "give the times a time zone if the clocks changed."
        )
    if (steps % unit).any():
        raise ValueError(
            f"freq={freq!r} does not fit these rows: {describe(later[steps % unit > 0])}. Correct "
            "freq, or resample the data."
        )
    if len(steps) > 1 and (steps == unit).mean() < 0.02:
        raise ValueError(
            f"freq={freq!r} is finer than the data: rows are typically {np.median(steps) / unit:g} "
            f"steps apart, as for {describe(later[steps > unit][:1])}. Correct freq."
        )
    if (steps // unit).sum() > max(MAX_GROWTH * len(ticks), ALWAYS_ALLOWED_ROWS):
        raise ValueError(
            f"Filling the gaps would turn {len(ticks):,} rows into {(steps // unit).sum():,}. The "
            f"longest gap ends with {describe(later[[steps.argmax()]])}. Look for a mistyped date."
        )

    advance = np.ones(len(ticks), np.int64)
    advance[1:][same_series] = steps // unit
    placed = np.cumsum(advance) - 1
    source = np.full(placed[-1] + 1, -1)
    source[placed] = order
    first = np.concatenate([[True], ~same_series])
    starts = placed[first]
    grid_series = np.repeat(np.arange(len(ids)), np.diff(starts, append=len(source)))
    grid_ticks = (ticks[order[first]] - starts * unit)[grid_series] + np.arange(len(source)) * unit
    return Grid(grid_series, to_times(grid_ticks), source, starts)


OFF_CALENDAR = np.iinfo(np.int64).min


def _as_ticks(
    times: pd.Index, step: Any
) -> tuple[np.ndarray, int, Callable[[np.ndarray], pd.Index]]:
    """Times as integers in which a step has one size, that size, and the way back."""
    if types.is_integer(step):
        return times.to_numpy(), step, pd.Index
    if isinstance(step, pd.offsets.Day | pd.offsets.Tick):
        # A day is one on the wall clock, which need not be 24 hours.
        clock = times.tz if isinstance(step, pd.offsets.Day) or times.tz is None else "UTC"
        naive = (times.tz_convert(clock) if clock else times).tz_localize(None)
        if step.nanos % pd.Timedelta(1, naive.unit).value:
            naive = naive.as_unit("ns")

        def to_times(ticks: np.ndarray) -> pd.Index:
            result = pd.DatetimeIndex(ticks.view(naive.dtype))
            return (
                result.tz_localize(clock, nonexistent="shift_forward").tz_convert(times.tz)
                if clock
                else result
            )

        return naive.asi8, step.nanos // pd.Timedelta(1, naive.unit).value, to_times
    calendar = pd.date_range(times.min(), times.max(), freq=step.base, unit=times.unit)
    positions = calendar.get_indexer(times)
    return np.where(positions < 0, OFF_CALENDAR, positions), step.n, calendar.take
