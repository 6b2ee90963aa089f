"""Writes further rows into a table, by id and time."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from nf_timexer.data.table import WEIGHT, Label, Table
from nf_timexer.frames import columns
from nf_timexer.frames.dates import in_zone_of
from nf_timexer.frames.frequency import advance, steps_from
from nf_timexer.frames.grid import on_grid, refuse_duplicates, refuse_freq
from nf_timexer.frames.reading import Cells, Keys
from nf_timexer.frames.rows import FrameRows, Kinds
from nf_timexer.frames.slicing import between, ids_of, last_times, times_of
from nf_timexer.frames.statics import positions
from nf_timexer.frames.strays import FAR


def read_further(table: Table, cells: Cells, keys: Keys, name: str, argument: str) -> FrameRows:
    """The rows of a frame that continues a table, read as the table was."""
    numbers = frozenset(table.columns.keys() - table.categories.keys())
    kinds = Kinds(table.categories, numbers, argument)

    def continues(dates: pd.DatetimeIndex) -> int:
        ends = last_times(table).unique()
        which, steps = np.divmod(np.arange(len(dates) * len(ends)), len(dates))
        coming = advance(ends, table.step, which, steps + 1)
        return in_zone_of(ends, dates, table.step, name).isin(coming).sum()

    rows = FrameRows.read(cells, keys, table.step, kinds, continues)
    return replace(rows, times=in_zone_of(times_of(table), rows.times, table.step, name))


def of_known_series(table: Table, rows: FrameRows) -> tuple[FrameRows, pd.Index]:
    """The rows of the table's series, numbered as it numbers them, and the other ids."""
    found = positions(rows.ids, ids_of(table))
    renumbered = replace(rows, ids=ids_of(table), series=found[rows.series])
    return renumbered.where(renumbered.series >= 0), rows.ids[found < 0]


def steps_ahead(table: Table, rows: FrameRows, freq: Any) -> np.ndarray:
    """How many steps each row lies after the end of its series. The next row has 1."""
    steps, misfits = steps_from(last_times(table), table.step, rows.series, rows.times)
    if misfits.any():
        refuse_freq(rows, np.flatnonzero(misfits), freq)
    slots = pd.Index(steps * len(table) + rows.series)
    if not slots.is_unique:
        refuse_duplicates(rows, np.flatnonzero(slots.duplicated()))
    return steps


def continued(table: Table, rows: FrameRows, steps: np.ndarray, at_least: int = 0) -> Table:
    """A new table with each row `steps` after its series' end.

    It replaces the values that are there. Columns that the rows lack keep theirs.
    """
    places = table.lengths[rows.series] - 1 + steps
    start, stop = np.zeros(len(table), np.int64), table.lengths + at_least
    np.minimum.at(start, rows.series, places)
    np.maximum.at(stop, rows.series, places + 1)
    grown = between(table, start, stop)
    places += (grown.indptr[:-1] - start)[rows.series]
    values, categories = dict(grown.columns), dict(table.categories)
    for name, new in rows.columns.items():
        if name in rows.categories:
            categories[name], new = _joined(name, categories[name], rows, new)
        if grown is table:
            values[name] = values[name].copy()
        values[name][places] = new
    if WEIGHT in values and WEIGHT not in rows.columns and table.target in rows.columns:
        weights = values[WEIGHT] = values[WEIGHT].copy()
        weights[places] = np.nan_to_num(weights[places], nan=1)
    independent = table.independent - (rows.columns.keys() - rows.independent)
    return replace(grown, columns=values, categories=categories, independent=independent)


def typed_like(table: Table, ids: pd.Index) -> pd.Index:
    """New ids as text, if those of the table are."""
    are_text = columns.plain(ids_of(table)).inferred_type == "string"
    return ids.astype(str) if are_text else columns.plain(ids)


def with_series(table: Table, ids: pd.Index, times: pd.Index, name: str) -> Table:
    """The table, followed by new series of one empty row each. They lack static values."""
    ids = columns.plain(ids_of(table)).append(typed_like(table, ids))
    columns.check_ids(ids, name)
    empty = np.full(len(times), np.nan, np.float32)
    return replace(
        table,
        indptr=np.append(table.indptr, table.indptr[-1] + 1 + np.arange(len(times))),
        columns={name: np.append(values, empty) for name, values in table.columns.items()},
        static={},
        ids=ids,
        times=times_of(table).append(times),
    )


def check_far_rows(table: Table, rows: FrameRows, steps: np.ndarray, freq: Any) -> None:
    """Look for mistyped dates among rows that would leave a long gap beside their series."""
    before = 1 - steps - table.lengths[rows.series]
    room = np.bincount(rows.series)[rows.series] + FAR
    if ((steps > room) | (before > room)).any():
        outside = rows.where((steps > 0) | (before > 0))
        series = np.append(np.arange(len(table)).repeat(table.lengths), outside.series)
        on_grid(
            FrameRows(rows.ids, series, times_of(table).append(outside.times)), "", table.step, freq
        )


def _joined(
    name: str, known: tuple[Label, ...], rows: FrameRows, codes: np.ndarray
) -> tuple[tuple[Label, ...], np.ndarray]:
    """The known labels followed by the new ones, and the rows' numbers among those."""
    labels = tuple(dict.fromkeys([*known, *rows.categories[name]]))
    if len(labels) > len(known):
        columns.check_labels(pd.Index([x for x in labels if isinstance(x, str)]), name)
    numbers = {label: number for number, label in enumerate(labels, 1)}
    lookup = np.array([np.nan, *map(numbers.get, rows.categories[name])], np.float32)
    return labels, lookup[np.nan_to_num(codes).astype(np.intp)]
