"""Cuts, pads and reorders the series of a table."""

from dataclasses import replace

import numpy as np
import pandas as pd

from nf_timexer.data.table import Table
from nf_timexer.data.windows import Windows
from nf_timexer.frames.columns import ranks
from nf_timexer.frames.frequency import advance, steps_from


def ids_of(table: Table) -> pd.Index:
    assert table.ids is not None, "a table that was read from a frame has ids"
    return table.ids


def times_of(table: Table) -> pd.Index:
    assert table.times is not None, "a table that was read from a frame has times"
    return table.times


def last_times(table: Table) -> pd.Index:
    return times_of(table)[table.indptr[1:] - 1]


def latest(table: Table) -> pd.Index:
    """The last time of any series, as an index of one."""
    ends = last_times(table)
    return ends[[ends.argmax()]]


def selected(table: Table, series: np.ndarray) -> Table:
    """These series, in this order."""
    if np.array_equal(series, np.arange(len(table))):
        return table
    lengths = table.lengths[series]
    rows = np.repeat(table.indptr[series], lengths) + ranks(lengths)
    return replace(
        table,
        indptr=np.append(0, lengths.cumsum()),
        columns={name: values[rows] for name, values in table.columns.items()},
        static={name: values[series] for name, values in table.static.items()},
        ids=ids_of(table)[series],
        times=times_of(table)[rows],
    )


def between(table: Table, start: np.ndarray | int, stop: np.ndarray) -> Table:
    """Each series from its row `start` up to `stop`. Rows that it does not have are NaN."""
    lengths = table.lengths
    start = np.broadcast_to(start, lengths.shape)
    if not start.any() and np.array_equal(stop, lengths):
        return table
    skipped, kept = start.clip(0, lengths), stop.clip(0, lengths) - start.clip(0, lengths)
    before = np.minimum(stop, 0) - np.minimum(start, 0)
    after = stop - start - before - kept
    source = slice(None) if kept.sum() == lengths.sum() else _middle(skipped, kept, lengths)
    old = _middle(before, kept, stop - start)

    def moved(values: np.ndarray, filler: float) -> np.ndarray:
        result = np.full(len(old), filler, values.dtype)
        result[old] = values[source]
        return result

    # New times are counted from the nearer end of their series.
    times, firsts = times_of(table), table.indptr[:-1]
    counts = np.c_[before, after].ravel()
    origins = np.c_[start, np.maximum(start, lengths) - lengths + 1].ravel()
    added = advance(
        times[np.c_[firsts, firsts + lengths - 1].ravel()],
        table.step,
        np.repeat(np.arange(len(counts)), counts),
        np.repeat(origins, counts) + ranks(counts),
    )
    zone = getattr(times, "tz", None)
    times, added = ((x if zone is None else x.tz_convert(None)).to_numpy() for x in (times, added))
    numbers = moved(times.astype(added.dtype, copy=False), 0)
    numbers[~old] = added
    times = pd.Index(numbers, copy=False)
    return replace(
        table,
        indptr=np.append(0, np.cumsum(stop - start)),
        columns={name: moved(values, np.nan) for name, values in table.columns.items()},
        times=times if zone is None else times.tz_localize("UTC").tz_convert(zone),
    )


def _middle(before: np.ndarray, inside: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    counts = np.c_[before, inside, lengths - before - inside].ravel()
    return np.repeat(np.tile([False, True, False], len(lengths)), counts)


def up_to(table: Table, stop: np.ndarray) -> Table:
    """The rows before `stop`. A series that starts later keeps its place, with one empty row."""
    return between(table, np.minimum(stop - 1, 0), stop)


def covering(table: Table, windows: Windows) -> Table:
    """The table, with empty rows where a horizon runs past its series' end."""
    stops = np.where(windows.wanted, windows.rows + windows.h, 0).max(1)
    return between(table, 0, np.maximum(stops, table.lengths))


def without_empty_starts(table: Table) -> Table:
    """Rows without any value, before a series begins, are the same as none."""
    starts = table.indptr[:-1]
    if not np.isnan(table.columns[table.target][starts]).any():
        return table
    empty = np.logical_and.reduce([np.isnan(values) for values in table.columns.values()])
    empty[table.indptr[1:] - 1] = False
    filled = np.flatnonzero(~empty)
    return between(table, filled[filled.searchsorted(starts)] - starts, table.lengths)


def steps_behind(table: Table) -> np.ndarray:
    """How many steps each series ends before the one that ends last."""
    ends = last_times(table)
    end = latest(table).repeat(len(ends))
    steps, misfits = steps_from(ends, table.step, np.arange(len(ends)), end)
    if misfits.any():
        raise ValueError(
            f"Series {table.named(np.flatnonzero(misfits))} cannot be aligned with the others: "
            f"no whole number of steps leads from {ends[misfits][0]} to {end[0]}. Resample them "
            "to the same times."
        )
    return steps


def ending_together(table: Table) -> Table:
    return between(table, 0, table.lengths + steps_behind(table))
