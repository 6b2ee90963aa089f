"""A frequency as plain values, which outlive the names that pandas gives to its offsets."""

import datetime
import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.frequencies import to_offset

from nf_timexer.frames.frequency import POLARS_DURATION, read_step

# The names of pandas 2 that pandas 3 refuses.
RENAMED = {
    **{name: f"{name}E" for name in ("M", "Q", "Y", "BM", "BQ", "BY", "SM", "CBM")},
    "A": "YE",
    "AS": "YS",
    "BA": "BYE",
    "BAS": "BYS",
    "H": "h",
    "BH": "bh",
    "CBH": "cbh",
    "T": "min",
    "S": "s",
    "L": "ms",
    "U": "us",
    "N": "ns",
}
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


def meaning_of(freq: Any) -> Any:
    """The record of the offset that pandas takes a name for, or None if it is no such name."""
    with suppress(ValueError), warnings.catch_warnings(action="ignore"):
        return record_freq(read_step(freq, polars=False)) if isinstance(freq, str) else None
    return None


def as_meant(record: Any, meaning: Any) -> Any:
    """The saved `freq`, or its offset where its name has gone or means something else now.

    Release 0.6.0 and earlier saved no `meaning`, and nor does a save of polars frames.
    """
    freq = restore_freq(record)
    if meaning is not None:
        return freq if meaning_of(freq) == meaning else restore_freq(meaning)
    if not isinstance(freq, str) or POLARS_DURATION.fullmatch(freq):
        return freq
    return re.sub(r"(?<![a-zA-Z-])[a-zA-Z]+", lambda x: RENAMED.get(x[0].upper(), x[0]), freq)
