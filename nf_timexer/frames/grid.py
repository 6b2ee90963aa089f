"""Puts each series on a regular grid, from its first row to its last.

`utilsforecast.preprocessing.fill_gaps` drops rows that are off its grid and steps days in UTC,
which loses half of a daily series with a clock change. Here no row is ever lost.
"""

import warnings
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from nf_timexer.data.table import Table
from nf_timexer.frames import strays, twins
from nf_timexer.frames.columns import ranks
from nf_timexer.frames.frequency import OFF_CALENDAR, anchored, as_ticks, fitting_freq
from nf_timexer.frames.rows import FrameRows
from nf_timexer.frames.slicing import ids_of, times_of


def on_grid(rows: FrameRows, target: str, step: Any, freq: Any) -> Table:
    """The rows by series and time, with NaN for those that are absent.

    Rows that are already so are not copied.
    """
    if is_history := target in rows.columns:
        twins.check_case(rows)
    step = anchored(step, rows.times)
    ticks, unit, to_times = as_ticks(rows.times, step)
    if ticks.min() == OFF_CALENDAR:
        refuse_freq(rows, np.flatnonzero(ticks == OFF_CALENDAR), freq)
    counts = np.bincount(rows.series, minlength=len(rows.ids))
    indptr = np.append(0, counts.cumsum())

    def distances(ticks: np.ndarray) -> np.ndarray:
        """From each row to the next, with one step from a series to the next."""
        apart = np.diff(ticks)
        apart[indptr[1:-1] - 1] = unit
        return apart

    apart, order = distances(ticks), None
    if (rows.series[1:] < rows.series[:-1]).any() or (apart < 0).any():
        # Most frames have each series' rows in order, and that sort is much the quicker.
        order = np.argsort(rows.series.astype(np.min_scalar_type(len(counts))), kind="stable")
        if ((apart := distances(ticks[order])) < 0).any():
            order = _sorted(rows.series, ticks)
            apart = distances(ticks[order])
    if (apart != unit).any():
        order = np.arange(len(rows)) if order is None else order
        _check_distances(rows, order, apart, unit, freq)
        placed = np.append(0, np.cumsum(apart // unit))
        firsts, indptr = ticks[order[indptr[:-1]]], np.append(placed[indptr[:-1]], placed[-1] + 1)
        times = to_times(np.repeat(firsts, np.diff(indptr)) + unit * ranks(np.diff(indptr)))
        columns = {n: np.full(indptr[-1], np.nan, x.dtype) for n, x in rows.columns.items()}
        for name, values in rows.columns.items():
            columns[name][placed] = values[order]
    else:
        kept = slice(None) if order is None else order
        times, columns = rows.times[kept], {name: x[kept] for name, x in rows.columns.items()}
    table = Table(
        indptr, target, columns, {}, rows.categories, rows.independent, rows.ids, times, step
    )
    if is_history:
        warn_of_empty_ends(table)
    return table


def warn_of_empty_ends(table: Table) -> None:
    """As in a file that has a row for every day of the running year."""
    target, ends = table.columns[table.target], table.indptr[1:] - 1
    if not len(series := np.flatnonzero(np.isnan(target[ends]))):
        return
    observed = np.append(-1, np.flatnonzero(~np.isnan(target)))
    last = observed[observed.searchsorted(ends[series]) - 1]
    began = last >= table.indptr[series]  # the forecast names a series with no target at all
    if began.any():
        series, last = series[began], last[began]
        shown = FrameRows(ids_of(table), series, times_of(table)[last]).describe(
            np.arange(len(last))
        )
        warnings.warn(
            f"Series end with up to {(ends[series] - last).max():,} rows without {table.target!r}, "
            f"and their forecasts start after those. The last observed rows are {shown}. To "
            "forecast from there, drop the later rows, and pass their covariates as futr_df.",
            stacklevel=2,
        )


def _sorted(series: np.ndarray, ticks: np.ndarray) -> np.ndarray:
    """As `lexsort`, but several times faster where both keys fit in one number."""
    ticks = ticks - ticks.min()
    ticks //= np.gcd.reduce(ticks) or 1
    span = int(ticks.max()) + 1
    if span * (int(series.max()) + 1) >= 2**63:
        return np.lexsort((ticks, series))
    return np.argsort(series * span + ticks)


def _check_distances(
    rows: FrameRows, order: np.ndarray, apart: np.ndarray, unit: int, freq: Any
) -> None:
    odd = np.flatnonzero(apart != unit)
    later, (steps, rest) = order[odd + 1], np.divmod(apart[odd], unit)
    if (twice := apart[odd] == 0).any():
        refuse_duplicates(rows, later[twice])
    if rest.any():
        refuse_freq(rows, later[rest > 0], freq)
    pairs = len(rows) - len(rows.ids)
    if pairs > 1 and len(odd) > 0.98 * pairs:
        raise ValueError(
            f"freq={freq!r} is finer than the data: rows are typically {np.median(steps):g} steps "
            f"apart, as for {rows.describe(later[:1])}. {_better_freq(rows, later[0], freq)}"
        )
    strays.check_gaps(rows, later, steps)


def refuse_duplicates(rows: FrameRows, repeated: np.ndarray) -> NoReturn:
    raise ValueError(
        f"Duplicate times: {rows.describe(repeated)}. A series can have only one row for each "
        "time. Drop or sum the duplicates, check id_col, or give the times a time zone if the "
        "clocks changed."
    )


def refuse_freq(rows: FrameRows, misfits: np.ndarray, freq: Any) -> NoReturn:
    raise ValueError(
        f"freq={freq!r} does not fit these rows: {rows.describe(misfits)}. "
        f"{_better_freq(rows, misfits[0], freq)}"
    )


def _better_freq(rows: FrameRows, row: int, freq: Any) -> str:
    fitting = fitting_freq(rows.times[rows.series == rows.series[row]].unique().sort_values())
    if fitting is None or fitting == freq:
        return "Correct freq or the times, or resample the data."
    spelt = (
        f"pd.DateOffset(hours={fitting.hours})" if type(fitting) is pd.DateOffset else repr(fitting)
    )
    return f"Their series has freq={spelt}, so pass that instead."
