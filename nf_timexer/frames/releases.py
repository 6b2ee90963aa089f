"""Aligns covariates that come at their own pace, or late, without looking ahead."""

from typing import Any

import pandas as pd
from pandas.api import types
from pandas.tseries.frequencies import to_offset

from nf_timexer.data.table import Table
from nf_timexer.frames.dates import read_times
from nf_timexer.frames.reading import Cells, read_cells
from nf_timexer.frames.statics import labelled

# Offsets that roll to an anchor, by a word of their class's name, with the time that each means.
LENGTHS = {
    "SemiMonth": pd.DateOffset(days=15),
    "Month": pd.DateOffset(months=1),
    "Week": pd.DateOffset(weeks=1),
    "Quarter": pd.DateOffset(months=3),
    "HalfYear": pd.DateOffset(months=6),
    "Year": pd.DateOffset(years=1),
}


def as_published(table: Table, rows: pd.DataFrame, releases: Any, delays: dict[str, Any]) -> Cells:
    """The delayed columns of a table and all columns of `releases`, as known at each row."""
    id_col, time_col = rows.columns
    sources = {
        name: rows.assign(**{name: labelled(table, name, table.columns[name])})
        for name in delays
        if name in table.columns and name != table.target
    }
    if not isinstance(releases, list | tuple):
        releases = [] if releases is None else [releases]
    for release in releases:
        cells = read_cells(release, "releases", [time_col], {}, None)
        stamps = read_times(cells[time_col], table.step)
        release = pd.DataFrame({n: x.array for n, x in cells.items()} | {time_col: stamps})
        for name in release.columns.difference(rows.columns, sort=False):
            if name in table.columns or name in sources:
                raise ValueError(
                    f"Column {name!r} is in releases and in another frame. Keep it in only one."
                )
            if name not in delays:
                raise ValueError(
                    f"Say how long after its time stamp {name!r} is published, as in "
                    f"delays={{{name!r}: '45D'}}, or 0 if it is stamped when published."
                )
            sources[name] = release
    for name in delays.keys() - sources.keys():
        raise ValueError(
            f"delays has {name!r}, which is not a covariate of df or releases. Correct the name, "
            "or remove it."
        )
    return {
        name: _latest_published(rows, source, name, delays[name], id_col, time_col)
        for name, source in sources.items()
    }


def _latest_published(
    rows: pd.DataFrame, release: pd.DataFrame, name: str, delay: Any, id_col: str, time_col: str
) -> pd.Series:
    """For each of `rows`, the newest value of `release[name]` that was out by then."""
    keys = [id_col] if id_col in release else []
    release = release[[*keys, time_col, name]].dropna().sort_values(time_col)
    if (twice := release.duplicated([*keys, time_col])).any():
        raise ValueError(
            f"{name!r} has several values for "
            f"{release[twice].iloc[0][[*keys, time_col]].tolist()}. Keep one."
        )
    if keys and not release[id_col].isin(rows[id_col]).any():
        raise ValueError(
            f"The ids of {name!r} in releases, such as {release[id_col].head(3).tolist()}, match "
            "none in df. Use the same ids, or drop the id column if the values hold for all "
            "series."
        )
    stamps, wanted = release[time_col], rows[time_col]
    if stamps.dtype.kind != wanted.dtype.kind or hasattr(stamps.dtype, "tz") != hasattr(
        wanted.dtype, "tz"
    ):
        raise ValueError(
            f"The times of {name!r} are {stamps.dtype}, and those of df are {wanted.dtype}. Give "
            "both one type and time zone."
        )
    published = _delayed(stamps, delay, name)
    if (published < stamps).any():
        raise ValueError(
            f"delays[{name!r}]={delay!r} is negative, which would look ahead to values that are "
            "not yet published. Use a delay of 0 or more."
        )
    release = release.assign(**{time_col: published.astype(wanted.dtype)}).astype(
        dict(rows.dtypes[keys])
    )
    by_time = rows[[*keys, time_col]].sort_values(time_col, kind="stable")
    merged = pd.merge_asof(by_time, release, on=time_col, by=keys or None)
    return merged[name].set_axis(by_time.index).sort_index()


def _delayed(times: pd.Series, delay: Any, name: str) -> pd.Series:
    counts = types.is_integer_dtype(times)
    if types.is_integer(delay) and (counts or delay == 0):
        return times + delay if counts else times
    try:
        offset = None if counts or types.is_number(delay) else to_offset(delay)
    except ValueError:
        offset = None
    if offset is None:
        example = "3" if counts else "'3h', '45D', '2W' or '1ME'"
        raise ValueError(
            f"delays[{name!r}]={delay!r} does not fit times of type {times.dtype}. Write it like "
            f"{example}."
        )
    length = next((x for word, x in LENGTHS.items() if word in type(offset).__name__), None)
    if length is None:
        return times + offset
    # Rolling to an anchor may take one day. But a month after February's end is March's end.
    later = times + offset.n * length
    return later.clip(lower=times + offset) if offset.n > 0 else later
