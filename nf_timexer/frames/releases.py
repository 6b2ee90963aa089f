"""Aligns covariates that come at their own pace, or late, without looking ahead."""

from typing import Any

import pandas as pd
from pandas.api import types
from pandas.tseries.frequencies import to_offset

from nf_timexer.frames.reading import read_frame


def as_published(
    frame: pd.DataFrame,
    values: dict[str, pd.Series],
    releases: Any,
    delays: dict[str, Any],
    target_col: str,
) -> dict[str, pd.Series]:
    """The delayed columns of `df` and all columns of `releases`, as they were known at each row."""
    id_col, time_col = frame.columns
    sources = {
        name: frame.assign(**{name: values[name]})
        for name in delays
        if name in values and name != target_col
    }
    for release in (
        releases if isinstance(releases, list | tuple) else [] if releases is None else [releases]
    ):
        release = read_frame(release, "releases", [time_col], time_col)
        for name in release.columns.difference(frame.columns, sort=False):
            if name in values or name in sources:
                raise ValueError(f"{name!r} is in releases and in another frame. Keep one.")
            if name not in delays:
                raise ValueError(
                    f"Say how long after its time stamp {name!r} is published, as in "
                    f"delays={{{name!r}: '45D'}}, or 0 if it is stamped when published."
                )
            sources[name] = release
    for name in delays.keys() - sources.keys():
        raise ValueError(f"delays has {name!r}, which is not a covariate of df or releases.")
    return {
        name: _latest_published(frame, source, name, delays[name], id_col, time_col)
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
            f"The ids of {name!r}, such as {release[id_col].head(3).tolist()}, match none in df."
        )
    stamps, wanted = release[time_col], rows[time_col]
    if stamps.dtype.kind != wanted.dtype.kind or hasattr(stamps.dtype, "tz") != hasattr(
        wanted.dtype, "tz"
    ):
        raise ValueError(
            f"The times of {name!r} are {stamps.dtype}, and those of df are {wanted.dtype}. Give "
            "both one type and time zone."
        )
    published = stamps + _read_delay(delay, name, stamps)
    if (published < stamps).any():
        raise ValueError(f"delays[{name!r}]={delay!r} is negative, which would look ahead.")
    release = release.assign(**{time_col: published.astype(wanted.dtype)}).astype(
        dict(rows.dtypes[keys])
    )
    by_time = rows[[*keys, time_col]].sort_values(time_col, kind="stable")
    merged = pd.merge_asof(by_time, release, on=time_col, by=keys or None)
    return merged[name].set_axis(by_time.index).sort_index()


def _read_delay(delay: Any, name: str, times: pd.Series) -> Any:
    if types.is_integer_dtype(times):
        if types.is_integer(delay):
            return delay
    elif types.is_integer(delay):
        if delay == 0:
            return pd.Timedelta(0)
    else:
        return to_offset(delay)
    example = "3" if types.is_integer_dtype(times) else "'3h' or '45D'"
    raise ValueError(
        f"delays[{name!r}]={delay!r} does not fit times of type {times.dtype}. Write it like "
        f"{example}."
    )
