"""An object's state as plain values and arrays, which can be saved without pickle, and back."""

import re
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from nf_timexer.core.conformal import Conformal
from nf_timexer.core.saved_freq import record_freq, restore_freq
from nf_timexer.core.saved_ids import record_id_type, record_ids, restore_id_type, restore_ids
from nf_timexer.core.scalers import Scalers
from nf_timexer.core.state import State
from nf_timexer.data.categories import Vocabulary
from nf_timexer.data.seen_rows import SeenRows
from nf_timexer.data.table import Table
from nf_timexer.frames.columns import as_label, ranks
from nf_timexer.frames.frequency import advance
from nf_timexer.frames.reading import FrameSchema, Keys
from nf_timexer.frames.rows import Kinds
from nf_timexer.frames.slicing import times_of
from nf_timexer.frames.statics import StaticColumns

Record = dict[str, Any]


def record_state(state: State, with_history: bool) -> Record:
    history, conformal = state.history if with_history else None, state.conformal
    static_df = state.static_df if with_history else {}
    return {
        "scalers": vars(state.scalers),
        "fitted": state.fitted,
        "style": [state.schema.keys, state.schema.polars, state.schema.dates_only],
        "id_type": record_id_type(state.schema.id_type),
        "history": None if history is None else _record_table(history),
        "tested": state.tested,
        "ids": record_ids(state.ids),
        "typical_length": state.typical_length,
        "categories": dict(state.kinds.categories),
        "numbers": sorted(state.kinds.numbers, key=str),
        "vocabularies": {name: asdict(words) for name, words in state.vocabularies.items()},
        "exposure": dict(state.seen_rows.last_times),
        "ranges": dict(state.ranges),
        "static_df": [_record_column(name, x) for name, x in static_df.items()],
        "conformal": conformal and vars(conformal) | {"ids": record_ids(conformal.ids)},
    }


def restore_state(record: Record) -> State:
    (keys, polars, dates_only), conformal = record["style"], record["conformal"]
    id_type = restore_id_type(record.get("id_type"), polars)
    vocabularies = record["vocabularies"].items()
    return State(
        scalers=Scalers(**record["scalers"]),
        fitted=record["fitted"],
        schema=FrameSchema(Keys(*keys), polars, dates_only, id_type),
        history=record["history"] and _restore_table(record["history"]),
        tested=record["tested"],
        ids=restore_ids(record["ids"]),
        typical_length=record["typical_length"],
        kinds=Kinds(_tuples(record["categories"]), frozenset(record["numbers"])),
        vocabularies={n: Vocabulary(v["size"], tuple(v["labels"])) for n, v in vocabularies},
        seen_rows=SeenRows(record["exposure"]),
        ranges=_tuples(record["ranges"]),
        static_df=_restore_static(record),
        conformal=conformal and Conformal(**conformal | {"ids": restore_ids(conformal["ids"])}),
    )


def _record_column(name: str, column: pd.Series) -> list[Any]:
    values = [None if pd.isna(x) is True else as_label(x) for x in column.astype(object)]
    return [as_label(name), record_ids(column.index), values]


def _restore_static(record: Record) -> StaticColumns:
    """Earlier releases kept only the rows of ids without a history."""
    spare = dict(record.get("spare_static", {}))
    ids = spare.pop(record["style"][0][0], None)
    columns = record.get("static_df", [(name, ids, values) for name, values in spare.items()])
    return {name: pd.Series(values, restore_ids(ids)) for name, ids, values in columns}


def _record_table(table: Table) -> Record:
    return {
        "indptr": table.indptr,
        "target": table.target,
        "columns": dict(table.columns),
        "static": dict(table.static),
        "categories": dict(table.categories),
        "independent": sorted(table.independent, key=str),
        "ids": record_ids(table.ids),
        "times": _with_named_zone(times_of(table)[table.indptr[:-1]]),  # the rest follow by step
        "step": record_freq(table.step),
    }


def _with_named_zone(times: pd.Index) -> pd.Index:
    """Only a zone's name is saved, and one of dateutil's goes by the path of its file."""
    if (zone := getattr(times, "tz", None)) is None:
        return times
    name = re.sub(r"^tzfile\('(?:.*zoneinfo/)?(.*)'\)$", r"\1", str(zone))
    try:
        return times.tz_convert(name)
    except KeyError, ValueError:
        raise ValueError(
            f"The time zone {zone} has no name to save it under. Convert the times to a zone such "
            "as 'Europe/Paris', or pass save_dataset=False."
        ) from None


def _restore_table(record: Record) -> Table:
    step, lengths = restore_freq(record["step"]), np.diff(record["indptr"])
    series = np.repeat(np.arange(len(lengths)), lengths)
    restored = {
        "categories": _tuples(record["categories"]),
        "independent": frozenset(record["independent"]),
        "ids": restore_ids(record["ids"]),
        "times": advance(record["times"], step, series, ranks(lengths)),
        "step": step,
    }
    return Table(**record | restored)


def _tuples(labels: Record) -> Record:
    return {name: tuple(values) for name, values in labels.items()}
