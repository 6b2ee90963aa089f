"""Whether the frame of a second `fit` is added to the stored data, or replaces it."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from neuralforecast.models import HINT

from nf_timexer.core.inputs import known_static
from nf_timexer.core.model_list import ModelList
from nf_timexer.core.named_models import NamedModel
from nf_timexer.core.state import State
from nf_timexer.data.table import WEIGHT, Table
from nf_timexer.data.windows import observed_before, observed_ends
from nf_timexer.frames.columns import ranks
from nf_timexer.frames.dates import in_zone_of
from nf_timexer.frames.frequency import steps_from
from nf_timexer.frames.history import Reader, own
from nf_timexer.frames.slicing import ids_of, times_of
from nf_timexer.frames.statics import positions
from nf_timexer.models.forecaster import Forecaster


def with_stored_rows(
    models: ModelList, reader: Reader, state: State, table: Table, frames: tuple[Any, Any]
) -> Table:
    """The table to fit on, with the stored data if it continues that.

    Training on the new rows alone would make the models forget the rest, and would leave the next
    forecast too little history.
    """
    held = state.history
    if held is None or _form(held) != _form(table):
        return own(table)
    series, found, starts = _shared_series(held, table)
    reaches = starts + table.lengths[series] >= observed_ends(held)[found]
    continues = (reaches & (starts < held.lengths[found] + models.h)).any()
    if not continues or 2 * (repeated := _rows_in_both(held, table)) >= _observed(table):
        return own(table)
    holds_all = len(series) == len(held) and repeated == _observed(held)
    if holds_all or (len(series) < len(table) and any(map(_has_fixed_series, models))):
        return own(table)
    if WEIGHT in table.columns and WEIGHT not in held.columns:
        held = replace(held, columns={**held.columns, WEIGHT: np.ones(held.indptr[-1], np.float32)})
    # A fit, unlike an update, may give more series to a joint model without `n_series`.
    loose, rows = replace(reader, joint=False), reader.observations(held, frames[0], "df")
    return reader.aligned(loose.updated(held, rows, *frames, *known_static(state)))


def warn_of_discarded_history(held: Table | None, table: Table) -> None:
    if held is None or held is table:
        return
    stored = _observed(held)
    if 2 * (lost := stored - _rows_in_both(held, table)) > stored:
        warnings.warn(
            f"df replaces the stored data, and {lost:,} of its {stored:,} rows are discarded. fit "
            "adds a frame only if it continues the stored series with mostly new rows. To keep "
            "the history, call update(df) and then fit() instead.",
            stacklevel=3,
        )


def _has_fixed_series(entry: NamedModel) -> bool:
    if not entry.joint:
        return False
    model = entry.model if isinstance(entry.model, HINT) else entry.trained
    return not (isinstance(model, Forecaster) and model.config.n_series is None)


def _clock(table: Table) -> tuple[Any, bool]:
    return table.step, getattr(table.times, "tz", None) is None


def _form(table: Table) -> tuple[Any, ...]:
    columns = table.columns.keys() - {WEIGHT}
    return _clock(table), columns, table.static.keys(), table.categories.keys()


def _observed(table: Table) -> int:
    return int(observed_before(table, table.lengths[:, None]).sum())


def _shared_series(held: Table, table: Table) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Their positions in `table` and in `held`, and the stored row at which each starts."""
    found = positions(ids_of(table), ids_of(held))
    series = np.flatnonzero(found >= 0)
    if not len(series) or _clock(held) != _clock(table):
        return series[:0], series[:0], series[:0]
    origins = times_of(held)[held.indptr[:-1]]
    firsts = in_zone_of(origins, times_of(table)[table.indptr[series]], held.step, "df")
    starts, between = steps_from(origins, held.step, found[series], firsts)
    return series[~between], found[series][~between], starts[~between]


def _rows_in_both(held: Table, table: Table) -> int:
    """How many ids and times have an observed target in each table."""
    series, found, starts = _shared_series(held, table)
    first = starts.clip(0)
    counts = (np.minimum(starts + table.lengths[series], held.lengths[found]) - first).clip(0)
    offsets = ranks(counts)
    old = held.columns[held.target][(held.indptr[found] + first).repeat(counts) + offsets]
    rows = (table.indptr[series] + first - starts).repeat(counts) + offsets
    return int((~np.isnan(old) & ~np.isnan(table.columns[table.target][rows])).sum())
