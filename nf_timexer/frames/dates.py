"""Reads a time column as people write it."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api import types

from nf_timexer.frames.frequency import anchored, follows_wall_clock, regularity

ISO = r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d(?:\.\d+)?)?)?"
PARTS = re.compile(
    r"^(?P<day>.*?)"
    r"(?:(?:[\s,]+(?:at )?|T)(?P<hour>\d\d?)(?=:|\s*[ap]\.?m)"
    r"(?::(?P<minute>[0-5]\d))?(?::(?P<second>[0-5]\d(?:\.\d+)?))?\s*(?:(?P<half>[ap])\.?m\.?)?"
    r"\s*(?P<zone>(?:Z|UTC|GMT)?(?:(?P<sign>[+-])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?))?$",
    re.IGNORECASE,
)
# Every day is rewritten with these, in order, before it meets the formats.
PLAIN_SPELLING = {
    r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*": "",
    r"(?<=\d)(st|nd|rd|th)\b": "",
    r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*": r" \1 ",
    **{
        f"q{quarter}": f" {month} " for quarter, month in enumerate(["jan", "apr", "jul", "oct"], 1)
    },
    r"[-/.,\s年月日]+|(?<=\d)m(?=\d)": " ",
}
FORMATS = [
    *["%Y %m %d", "%m %d %Y", "%d %m %Y", "%m %d %y", "%d %m %y", "%Y %m", "%m %Y"],
    *["%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y", "%b %Y", "%Y %b", "%b %y"],
]
FORMATS_OF_DIGITS = {
    4: "%Y",
    6: "%Y%m",
    8: "%Y%m%d",
    10: "%Y%m%d%H",
    12: "%Y%m%d%H%M",
    14: "%Y%m%d%H%M%S",
}

# Scores a reading of a column's distinct texts by how well it meets what is expected.
Expected = Callable[[pd.DatetimeIndex], int]


def read_times(column: pd.Series, step: Any, expected: Expected | None = None) -> pd.Index:
    """Whole numbers if `step` is one, and otherwise timestamps."""
    if isinstance(step, int):
        return _whole_numbers(column, step)
    if isinstance(column.dtype, pd.ArrowDtype) and pa.types.is_timestamp(
        column.dtype.pyarrow_dtype
    ):
        column = pa.array(column).to_pandas()
    if types.is_datetime64_any_dtype(column) and not isinstance(column.dtype, pd.ArrowDtype):
        return pd.DatetimeIndex(column, copy=True).rename(None)
    codes, distinct = pd.factorize(column)
    if types.is_float_dtype(distinct) and (distinct % 1 == 0).all():
        distinct = distinct.astype("int64")
    texts = pd.Index(np.asarray(distinct.astype(str)), dtype=object).str.strip()
    if texts.str.fullmatch(ISO).all():
        readings = [pd.to_datetime(texts, format="ISO8601", errors="coerce")]
    else:
        readings = _readings(texts, follows_wall_clock(step))
    return _only_reading(readings, texts, column, step, expected).take(codes)


def _whole_numbers(column: pd.Series, step: int) -> pd.Index:
    numbers = column
    if not types.is_integer_dtype(column):
        numbers = pd.to_numeric(column.astype(object), errors="coerce")
        if numbers.isna().all():
            raise ValueError(
                f"Time column {column.name!r} holds dates, which freq={step} cannot step through. "
                "Use a freq such as 'D' or 'h'."
            )
        if len(odd := column[numbers % 1 != 0]):
            raise ValueError(
                f"Time column {column.name!r} holds {odd.iloc[0]!r}, but freq={step} needs whole "
                "numbers. Correct it, or use dates with a freq such as 'D'."
            )
    return pd.Index(numbers.to_numpy(np.int64, copy=True))


def from_digits(texts: pd.Index) -> pd.DatetimeIndex:
    """Dates such as 202001 and 20200113, with NaT for what is none."""
    width = len(texts[0])
    digits = texts.where(texts.str.fullmatch(rf"[12]\d{{{width - 1}}}"))
    return pd.to_datetime(digits, format=FORMATS_OF_DIGITS.get(width, "%Y"), errors="coerce")


def _readings(texts: pd.Index, wall_clock: bool) -> list[pd.DatetimeIndex]:
    """The texts in each format that they might have, with NaT where one does not fit."""
    parts = texts.str.extract(PARTS)
    codes, days = pd.factorize(parts["day"].fillna(""))
    days = pd.Index(days, dtype=object).str.lower()
    for pattern, replacement in PLAIN_SPELLING.items():
        days = days.str.replace(pattern, replacement, regex=True)
    days = days.str.strip()
    readings = [from_digits(days)] if days[0].isdigit() else [_days(days, f) for f in FORMATS]

    clock = parts[["hour", "minute", "second", "hours", "minutes"]].astype(float).fillna(0)
    half = parts["half"].fillna("").str.lower()
    hour = clock["hour"].where(half == "", clock["hour"] % 12 + 12 * (half == "p"))
    seconds = 3600 * hour.where(clock["hour"] <= 24) + 60 * clock["minute"] + clock["second"]
    times = [days.take(codes) + _duration(seconds) for days in readings]

    zoned = parts["zone"].fillna("") != ""
    offset = (3600 * clock["hours"] + 60 * clock["minutes"]) * np.where(parts["sign"] == "-", -1, 1)
    if not zoned.any() or (wall_clock and offset.any()):
        return times  # a local midnight stays on its day
    # Offsets change with the clocks, and only UTC can hold both.
    zone = pd.Timestamp(f"2000-01-01 00:00{parts['zone'][0]}").tz if offset.nunique() == 1 else None
    offsets = _duration(offset.where(zoned))
    return [(wall - offsets).tz_localize("UTC").tz_convert(zone or "UTC") for wall in times]


def _days(days: pd.Index, spelling: str) -> pd.DatetimeIndex:
    dates = pd.to_datetime(days, format=spelling, errors="coerce")
    if "%y" in spelling:  # the parser takes 50 for 2050
        far_ahead = dates.year > pd.Timestamp.now().year + 10
        dates = dates.where(~far_ahead, dates - pd.DateOffset(years=100))
    return dates


def _duration(seconds: pd.Series) -> pd.TimedeltaIndex:
    return pd.to_timedelta((1e6 * seconds.to_numpy()).round(), "us").as_unit("us")


def _only_reading(
    readings: list[pd.DatetimeIndex],
    texts: pd.Index,
    column: pd.Series,
    step: Any,
    expected: Expected | None,
) -> pd.DatetimeIndex:
    fix = f"Correct it, or convert the column: pd.to_datetime(df[{column.name!r}], format=...)."
    complete = [dates for dates in readings if not dates.hasnans]
    if not complete:
        unread = texts[min(readings, key=lambda dates: dates.isna().sum()).isna()]
        if types.is_numeric_dtype(column):
            fix = (
                "For a count of steps, use a freq such as 1. For a spreadsheet's day numbers, use "
                "pd.to_datetime(..., unit='D', origin='1899-12-30')."
            )
        raise ValueError(
            f"Time column {column.name!r} holds {unread[0]!r}, which cannot be read as a date"
            f"{f' like {texts[0]!r}' * (unread[0] != texts[0])}. {fix}"
        )

    def fits(dates: pd.DatetimeIndex) -> bool:
        return regularity(dates.sort_values(), anchored(step, dates)) >= 0

    if len(complete) > 1:
        scores = list(map(expected or fits, complete))
        complete = [x for x, score in zip(complete, scores, strict=True) if score == max(scores)]
    if (differ := complete[0] != complete[-1]).any():
        raise ValueError(
            f"In time column {column.name!r}, {texts[differ][0]!r} could have its day or its month "
            f"first. {fix}"
        )
    return complete[0]


def in_zone_of(known: pd.Index, times: pd.Index, step: Any, name: str) -> pd.Index:
    """Times from the frame called `name`, made comparable with those that are `known`."""
    if isinstance(step, int):
        return times
    if known.tz is not None and times.tz is not None:
        times = times.tz_convert(known.tz)
    elif known.tz is not times.tz:
        if not follows_wall_clock(step):
            raise ValueError(
                f"The times of {name} have the time zone {times.tz}, and the earlier ones have "
                f"{known.tz}. Give both a zone, or neither."
            )
        times = times.tz_localize(known.tz, nonexistent="shift_forward")
    return times.as_unit(known.unit)
