"""An object's state as plain values and arrays, which can be saved without pickle, and back."""

import datetime
import re
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.frequencies import to_offset

from nf_timexer.core.conformal import Conformal
from nf_timexer.core.scalers import Scalers
from nf_timexer.core.state import State
from nf_timexer.data.categories import Vocabulary
from nf_timexer.data.seen_rows import SeenRows
from nf_timexer.data.table import Table
from nf_timexer.frames.columns import ranks
from nf_timexer.frames.frequency import advance
from nf_timexer.frames.reading import FrameSchema, Keys
from nf_timexer.frames.rows import Kinds
from nf_timexer.frames.slicing import times_of

Record = dict[str, Any]
# The arguments of an offset that are not plain values, with the way back from their text.
FROM_TEXT: dict[str, Callable[[str], Any]] = {
    "holidays": np.datetime64,
    "start": datetime.time.fromisoformat,
    "end": datetime.time.fromisoformat,
    "offset": lambda text: pd.Timedelta(text).to_pytimedelta(),
}


def record_freq(freq: Any) -> Any:
    """An offset's name would lose its holidays and opening hours."""
    if isinstance(freq, datetime.timedelta):
        freq = to_offset(freq)
    if not isinstance(freq, pd.offsets.BaseOffset):
        return freq
    arguments = {name: value for name, value in freq.kwds.items() if name != "calendar"}
    if calendar := freq.kwds.get("calendar"):
        arguments |= {"weekmask": calendar.weekmask.tolist(), "holidays": tuple(calendar.holidays)}
    for name in arguments.keys() & FROM_TEXT.keys():
        value = arguments[name]
        arguments[name] = list(map(str, value)) if isinstance(value, tuple) else str(value)
    return {"class": type(freq).__name__, "n": freq.n, "normalize": freq.normalize, **arguments}


def restore_freq(record: Any) -> Any:
    if not isinstance(record, dict):
        return record
    arguments = dict(record)
    offsets = {name: getattr(pd.offsets, name) for name in pd.offsets.__all__}
    for name in arguments.keys() & FROM_TEXT.keys():
        value, read = arguments[name], FROM_TEXT[name]
        arguments[name] = list(map(read, value)) if isinstance(value, list) else read(value)
    return offsets[arguments.pop("class")](**arguments)


def record_state(state: State, with_history: bool) -> Record:
    history, conformal = state.history if with_history else None, state.conformal
    return {
        "scalers": vars(state.scalers),
        "fitted": state.fitted,
        "style": [state.schema.keys, state.schema.polars, state.schema.dates_only],
        "history": None if history is None else _record_table(history),
        "tested": state.tested,
        "ids": state.ids,
        "typical_length": state.typical_length,
        "categories": dict(state.kinds.categories),
        "numbers": sorted(state.kinds.numbers, key=str),
        "vocabularies": {name: asdict(words) for name, words in state.vocabularies.items()},
        "exposure": dict(state.seen_rows.last_times),
        "ranges": dict(state.ranges),
        "spare_static": state.spare_static,
        "conformal": None if conformal is None else vars(conformal),
    }


def restore_state(record: Record) -> State:
    keys, *library = record["style"]
    vocabularies = record["vocabularies"].items()
    return State(
        scalers=Scalers(**record["scalers"]),
        fitted=record["fitted"],
        schema=FrameSchema(Keys(*keys), *library),
        history=record["history"] and _restore_table(record["history"]),
        tested=record["tested"],
        ids=record["ids"],
        typical_length=record["typical_length"],
        kinds=Kinds(_tuples(record["categories"]), frozenset(record["numbers"])),
        vocabularies={n: Vocabulary(v["size"], tuple(v["labels"])) for n, v in vocabularies},
        seen_rows=SeenRows(record["exposure"]),
        ranges=_tuples(record["ranges"]),
        spare_static=record["spare_static"],
        conformal=record["conformal"] and Conformal(**record["conformal"]),
    )


def _record_table(table: Table) -> Record:
    return {
        "indptr": table.indptr,
        "target": table.target,
        "columns": dict(table.columns),
        "static": dict(table.static),
        "categories": dict(table.categories),
        "independent": sorted(table.independent, key=str),
        "ids": table.ids,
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
    except (KeyError, ValueError):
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
        "times": advance(record["times"], step, series, ranks(lengths)),
        "step": step,
    }
    return Table(**record | restored)


def _tuples(labels: Record) -> Record:
    return {name: tuple(values) for name, values in labels.items()}
