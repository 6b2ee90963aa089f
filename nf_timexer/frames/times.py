"""Reading a time column and a frequency."""

import re
import warnings
from typing import Any

import pandas as pd
from pandas.api import types
from pandas.tseries.api import guess_datetime_format
from pandas.tseries.frequencies import to_offset

POLARS_UNITS = {"m": "min", "d": "D"}
POLARS_MONTHS = {"mo": 1, "q": 3, "y": 12}


def read_times(column: pd.Series) -> pd.Series:
    """Whole numbers or timestamps, from either of those or from text."""
    if types.is_datetime64_any_dtype(column):
        return column
    if types.is_numeric_dtype(column):
        if (fractional := column[column % 1 != 0]).size:
            raise ValueError(
                f"Time column {column.name!r} holds {fractional.iloc[0]}. Use whole numbers or "
                "dates."
            )
        return column.astype("int64")
    codes, texts = pd.factorize(column)
    dates = _read_dates(pd.Index(texts.astype(str)).str.strip(), str(column.name))
    return pd.Series(dates.take(codes), index=column.index, name=column.name)


def _read_dates(texts: pd.Index, name: str) -> pd.DatetimeIndex:
    first = texts[0]
    formats = ["ISO8601"]
    if not re.match(r"\d{4}", first):
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            guesses = [guess_datetime_format(first, dayfirst=order) for order in (False, True)]
        formats = [guess for guess in dict.fromkeys(guesses) if guess] or formats
    # Offsets change with the clocks, and only UTC can hold both.
    zoned = re.search(r":\d\d(\.\d+)? ?(Z|[+-]\d\d:?\d\d)$", first) is not None
    readings = [pd.to_datetime(texts, format=f, errors="coerce", utc=zoned) for f in formats]
    complete = [dates for dates in readings if not dates.hasnans]
    fix = f"Convert it first: pd.to_datetime(df[{name!r}], format=...)."
    if not complete:
        best = min(readings, key=lambda dates: dates.isna().sum())
        raise ValueError(
            f"Time column {name!r} holds {texts[best.isna()][0]!r}, which cannot be read as a "
            f"date. {fix}"
        )
    if (differ := complete[0] != complete[-1]).any():
        raise ValueError(
            f"In time column {name!r}, {texts[differ][0]!r} could have its day or its month first. "
            f"{fix}"
        )
    return complete[0]


def read_step(freq: Any, times: pd.Series, polars: bool) -> Any:
    """An integer or a pandas offset, from `freq` as NeuralForecast takes it."""
    if types.is_integer_dtype(times) != types.is_integer(freq):
        kind, example = ("integers", "1") if types.is_integer_dtype(times) else ("dates", "'1h'")
        raise ValueError(
            f"Time column {times.name!r} holds {kind}, which freq={freq!r} cannot step through. "
            f"Use a freq such as {example}, or convert the column."
        )
    try:
        step = (
            freq
            if types.is_integer(freq)
            else _polars_offset(freq, times)
            if polars
            else to_offset(freq)
        )
    except ValueError as error:
        raise ValueError(
            f"freq={freq!r} is not a {'polars' if polars else 'pandas'} frequency: {error}"
        ) from None
    if getattr(step, "n", step) < 1:
        raise ValueError(f"freq must step forwards, got {freq!r}.")
    return step


def _polars_offset(freq: str, times: pd.Series) -> Any:
    if not (match := re.fullmatch(r"(\d+)([a-z]+)", freq)):
        raise ValueError("write a count and a unit, as in '1h', '1d' or '1mo'.")
    count, unit = int(match[1]), match[2]
    if unit in POLARS_MONTHS:
        months = count * POLARS_MONTHS[unit]
        if times.dt.is_month_end.all():
            return pd.offsets.MonthEnd(months)
        return pd.DateOffset(months=1) * months
    return (
        pd.offsets.Day(7 * count)
        if unit == "w"
        else to_offset(f"{count}{POLARS_UNITS.get(unit, unit)}")
    )
