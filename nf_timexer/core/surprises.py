"""Warns of rows in an `update` that look like mistakes: far from their forecast, or far ahead."""

import warnings
from contextlib import suppress

import numpy as np

from nf_timexer.core.baseline import naive_period
from nf_timexer.core.forecasting import Forecasts
from nf_timexer.core.model_list import ModelList
from nf_timexer.core.named_models import NamedModel, is_ours
from nf_timexer.core.state import State
from nf_timexer.data.table import Table
from nf_timexer.data.windows import Windows, observed_ends
from nf_timexer.frames.columns import ranks
from nf_timexer.frames.frequency import steps_from
from nf_timexer.frames.history import Reader
from nf_timexer.frames.rows import FrameRows
from nf_timexer.frames.slicing import covering, ids_of, latest, times_of
from nf_timexer.frames.statics import positions
from nf_timexer.inference.forecast import NotFiniteError

# A value is far from what was expected if it is this many widths outside it, or if it is above
# zero and this many times smaller.
WIDTHS, FACTOR = 3, 10
BOUNDS = (0.01, 0.99)
# A width is at least the largest change from one season to the next within so many rows, and this
# fraction of the level, so that neither lumpy nor very steady series raise false alarms.
RECENT_ROWS, LEAST_WIDTH = 512, 0.05
# A row is far ahead after `h` steps without rows, with `h` kept within these limits.
EMPTY_STEPS = (7, 20)


def warn_of_far_dates(before: Table, rows: FrameRows, h: int) -> None:
    """The times of all series are pooled, since one that resumes after a pause is not ahead."""
    end, rows = latest(before), rows.where(~np.isnan(rows.columns[before.target]))
    steps, _ = steps_from(end, before.step, np.zeros(len(rows), int), rows.times)
    coming = np.unique(np.append(0, steps[steps > 0]))
    empty = np.diff(coming) - 1
    far = empty >= np.clip(h, *EMPTY_STEPS)
    if far.any():
        far &= empty > _longest_pause(before)
    if far.any():
        ahead = np.flatnonzero(steps > coming[far.argmax()])
        warnings.warn(
            f"df has rows of {rows.ids[np.unique(rows.series[ahead])[:10]].tolist()} that are "
            f"dated far ahead: {rows.describe(ahead)}. The stored data ended at {end[0]}, and "
            f"{empty[far][0]:,} steps have no row. Their forecasts now start after these rows, so "
            "check the dates before you save the object.",
            stacklevel=3,
        )


def _longest_pause(table: Table) -> int:
    """The most steps in a row in which no series was observed."""
    times = times_of(table)[~np.isnan(table.columns[table.target])].unique().sort_values()
    steps, _ = steps_from(times[:1], table.step, np.zeros(len(times), int), times)
    return int(np.diff(steps).max(initial=1)) - 1


def warn_of_far_values(
    models: ModelList, reader: Reader, before: Table, state: State, rows: FrameRows
) -> None:
    """`state` holds the rows already. One that no forecast covers is held to its series' range."""
    target = before.columns[before.target]
    rows, steps = reader.placed(before, rows.where(~np.isnan(rows.columns[before.target])))
    if not len(rows):
        return
    series, actual = rows.series, rows.columns[before.target]
    low, high = (f.reduceat(target, before.indptr[:-1])[series] for f in (np.fmin, np.fmax))
    period = naive_period(models, before)
    changes = _largest_changes(before, period)[series]
    checked = (low < 0) | (high > 0)  # a series that was always zero has no size to compare with

    behind = before.lengths - observed_ends(before)
    if models.joint:
        behind[:] = np.median(behind[series])
    step = steps - 1 + behind[series]  # of the forecast that was due, counted from 0
    covered = (step >= 0) & (step < models.h)
    # Most rows are much like those of a season before, and cost no forecast.
    places = (before.lengths - behind)[series] - period + step % period
    usual = np.where(places < 0, np.nan, target[before.indptr[series] + places.clip(0)])
    is_alike = (abs(actual - usual) <= changes) & ((actual <= 0) | (actual >= usual / 2))
    checked &= ~(covered & is_alike)
    covered &= checked
    if covered.any() and (entry := next((m for m in models if is_ours(m.model)), None)):
        with suppress(NotFiniteError):  # a broken model must not keep rows out
            asked, which = np.unique(series[covered], return_inverse=True)
            bounds = _forecast(entry, before, state, before.lengths - behind, asked)
            bounds = bounds[which, step[covered]]
            low[covered], high[covered] = bounds.min(1), bounds.max(1)

    width = np.fmax(np.fmax(high - low, changes), LEAST_WIDTH * np.maximum(abs(low), abs(high)))
    far = (actual < low - WIDTHS * width) | (actual > high + WIDTHS * width)
    far |= (actual > 0) & (actual < low / FACTOR)
    if len(found := np.flatnonzero(far & checked)):
        first = found[0]
        warnings.warn(
            f"df has values of {before.named(np.unique(series[found]))} far outside what was "
            f"forecast: {rows.describe(found)}. The first is {actual[first]:g}, where "
            f"{low[first]:.4g} to {high[first]:.4g} was expected. The rows are stored. Check "
            "their unit, and correct them with another update if they are wrong.",
            stacklevel=3,
        )


def _forecast(
    entry: NamedModel, before: Table, state: State, starts: np.ndarray, series: np.ndarray
) -> np.ndarray:
    """`series, h, bounds`, from these rows of `before`, with the new rows' future covariates."""
    table, h = state.stored(), entry.model.h
    moved = positions(ids_of(before), ids_of(table))
    origins, firsts = (times_of(each)[each.indptr[:-1]] for each in (table, before))
    rows = np.zeros(len(table), np.int64)
    rows[moved] = starts + steps_from(origins, table.step, moved, firsts)[0]
    windows = Windows(rows[:, None], np.isin(np.arange(len(table)), moved[series])[:, None], h)
    forecasts = Forecasts(state, covering(table, windows), windows)
    with warnings.catch_warnings(action="ignore"):  # `predict` tells the user of these
        values = (
            forecasts.of(entry, BOUNDS)[..., 1:3] if entry.gives_quantiles else forecasts.of(entry)
        )
    return values[windows.series.searchsorted(moved[series])]


def _largest_changes(table: Table, period: int) -> np.ndarray:
    """Of each series' recent rows, from one season before. It is NaN where there is none."""
    ends, target = observed_ends(table), table.columns[table.target]
    counts = (ends - period).clip(0, RECENT_ROWS)
    rows = (table.indptr[:-1] + ends - counts).repeat(counts) + ranks(counts)
    largest = np.full(len(table), np.nan)
    np.fmax.at(
        largest, np.arange(len(table)).repeat(counts), abs(target[rows] - target[rows - period])
    )
    return largest
