"""From pandas or polars into the pandas frame that the checks work on, and back."""

from typing import Any

import pandas as pd
from utilsforecast.compat import pl, pl_DataFrame

from nf_timexer.config import checks
from nf_timexer.frames import columns
from nf_timexer.frames.times import read_times


def read_frame(
    frame: Any,
    name: str,
    required: list[str],
    time_col: str | None = None,
    id_col: str | None = None,
) -> pd.DataFrame:
    """A pandas copy that has the required columns, no blank rows, and readable times."""
    if not isinstance(frame, pd.DataFrame | pl_DataFrame):
        raise TypeError(f"{name} must be a pandas or polars DataFrame, got {type(frame).__name__}.")
    frame = frame.to_pandas() if isinstance(frame, pl_DataFrame) else frame.reset_index(drop=True)
    if frame.columns.has_duplicates:
        raise ValueError(
            f"{name} has several columns named {frame.columns[frame.columns.duplicated()][0]!r}. "
            "Keep one."
        )
    # What pandas makes of a separator at the end of each line.
    unnamed = frame.filter(regex=r"^Unnamed: \d+$")
    frame = frame.drop(columns=unnamed.columns[unnamed.isna().all()])
    lacks_id = id_col == "unique_id" and id_col not in frame
    for column in required:
        if column not in frame and not (lacks_id and column == id_col):
            raise ValueError(
                f"{name} has no column {column!r}, only {frame.columns[:20].tolist()}."
                f"{checks.suggestion(column, frame.columns)} Rename it, or set id_col, time_col "
                "or target_col."
            )
    keys = [column for column in required[:2] if column in frame]
    if frame[keys].isna().any(axis=None):
        frame = frame.dropna(how="all")
        for column in keys:
            if (blank := frame[column].isna()).any():
                raise ValueError(
                    f"{name} has no {column!r} in rows {frame.index[blank][:5].tolist()}. Fill "
                    "them in or drop them."
                )
    if frame.empty:
        raise ValueError(f"{name} has no rows.")
    for column in frame.select_dtypes("category"):
        if time_col is not None:
            frame[column] = columns.plain(frame[column])
    if time_col is not None:
        frame[time_col] = read_times(frame[time_col])
    return frame.assign(unique_id="series") if lacks_id else frame


def in_library_of(original: Any, frame: pd.DataFrame, time_col: str) -> Any:
    frame = frame.reset_index(drop=True)
    if not isinstance(original, pl_DataFrame):
        return frame
    result, dtype = pl.from_pandas(frame), original.schema[time_col]
    return result.cast({time_col: dtype}) if dtype.is_temporal() else result
