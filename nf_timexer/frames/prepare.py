"""`prepare_frame`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from utilsforecast.compat import pl, pl_DataFrame

from nf_timexer._host import arguments
from nf_timexer._host.layout import MISSING_SUFFIX
from nf_timexer.frames import columns
from nf_timexer.frames.grid import Grid, build_grid
from nf_timexer.frames.releases import latest_published
from nf_timexer.frames.times import read_step, read_times


def prepare_frame(
    df: Any,
    freq: Any,
    *,
    futr_df: Any = None,
    static_df: Any = None,
    categorical: Sequence[str] = (),
    releases: Any = None,
    delays: Mapping[str, Any] | None = None,
    joint: bool = False,
    id_col: str = "unique_id",
    time_col: str = "ds",
    target_col: str = "y",
) -> Any:
    """Check a long frame and put it on a regular grid, sorted by id and time.

    Rows without a target get `available_mask` 0. A covariate `x` whose gaps are not the target's
    gets a column `x_missing`, which the models of this package read by themselves. Every gap is
    filled with the last value before it, so that the host's own models can run on the result too.
    What cannot be mended without guessing raises a `ValueError`. No input is changed.

    Args:
        df: A pandas or polars frame. Without a `unique_id` column it is taken as one series.
        freq: The frequency, as you give it to `NeuralForecast`.
        futr_df: Future covariates, which may have gaps too.
        static_df: Static covariates, to be checked against the ids. Pass the same frame to `fit`.
        categorical: The columns that hold categories. Any other text must read as numbers.
        releases: A frame, or a list of frames, of covariates that come at their own pace: a time
            column, values, and ids if they differ by series. Each row of `df` gets the newest value
            that was published by then.
        delays: How long after its time stamp a covariate is published, as in `{"cpi": "45D"}`.
            Required for every column of `releases` (0 if it is stamped when published), and allowed
            for covariates of `df`.
        joint: Also require that all series end together, as joint models do.
        id_col: The column that names the series.
        time_col: The column of timestamps, dates as text, or whole numbers.
        target_col: The column to forecast.

    Returns:
        A frame of the same library as `df`, or the pair `(df, futr_df)` if `futr_df` is given.
    """
    categorical = arguments.column_list("categorical", categorical)
    keys = [id_col, time_col]
    history = _read(df, "df", [*keys, target_col], time_col, id_col)
    step = read_step(freq, history[time_col], isinstance(df, pl_DataFrame))
    future = None if futr_df is None else _read(futr_df, "futr_df", keys, time_col, id_col)
    rows = (
        history if future is None else _with_future(history, future, id_col, time_col, target_col)
    )

    series, ids = pd.factorize(rows[id_col], sort=True)
    columns.check_labels(ids, id_col)
    grid = build_grid(series, ids, pd.Index(rows[time_col]), step, freq)
    frame = pd.DataFrame({id_col: ids.take(grid.series), time_col: grid.times})
    from_history = (grid.source >= 0) & (grid.source < len(history))
    ends = np.maximum.reduceat(np.where(from_history, np.arange(len(frame)), -1), grid.starts)
    is_history = np.arange(len(frame)) <= ends[grid.series]
    if joint:
        _check_ends(ids, grid.times[ends])
    if static_df is not None:
        columns.check_static(_read(static_df, "static_df", [id_col]), ids, id_col, categorical)

    values = {
        name: pd.Series(rows[name].array.take(grid.source, allow_fill=True), name=name)
        for name in rows.columns.drop(keys)
    }
    values |= _published(frame, values, releases, dict(delays or {}), target_col)
    for name in (
        set(categorical) - values.keys() - set(() if static_df is None else static_df.columns)
    ):
        raise ValueError(
            f"categorical has {name!r}, which is in no frame.{arguments.suggestion(name, values)}"
        )
    ahead = (
        []
        if future is None
        else [name for name in future.columns if name in values and name != target_col]
    )
    frame = _filled(frame, values, grid, ids, categorical, target_col, is_history, ahead)

    if future is None:
        return _like(df, frame, time_col)
    flags = [name + MISSING_SUFFIX for name in ahead if name + MISSING_SUFFIX in frame]
    future = frame.loc[~is_history, list(dict.fromkeys([*keys, *ahead, *flags]))]
    return _like(df, frame[is_history], time_col), _like(df, future, time_col)


def _read(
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
    lacks_id = id_col == "unique_id" and id_col not in frame
    for column in required:
        if column not in frame and not (lacks_id and column == id_col):
            raise ValueError(
                f"{name} has no column {column!r}, only {frame.columns[:20].tolist()}."
                f"{arguments.suggestion(column, frame.columns)} Rename it, or set id_col, time_col "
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


def _with_future(
    history: pd.DataFrame, future: pd.DataFrame, id_col: str, time_col: str, target_col: str
) -> pd.DataFrame:
    """The history, followed by the rows of `future` that come after it."""
    if extra := future.columns.difference(history.columns).tolist():
        raise ValueError(
            f"futr_df has the columns {extra}, which df lacks. A covariate needs a history too."
        )
    last = history.groupby(id_col)[time_col].max().reindex(future[id_col])
    if last.hasnans:
        raise ValueError(
            f"futr_df has ids that df lacks: {last.index[last.isna()].unique()[:10].tolist()}."
        )
    future = future.astype({time_col: history[time_col].dtype}).drop(
        columns=target_col, errors="ignore"
    )
    return pd.concat([history, future[future[time_col].array > last.array]], ignore_index=True)


def _check_ends(ids: pd.Index, ends: pd.Index) -> None:
    if (early := ends < ends.max()).any():
        shown = ", ".join(
            f"{i!r} at {end}" for i, end in zip(ids[early][:5], ends[early], strict=False)
        )
        raise ValueError(
            f"A joint model aligns series by their last row, but {early.sum()} end before "
            f"{ends.max()}: {shown}. Cut the others, or add rows with a missing target."
        )


def _published(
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
        release = _read(release, "releases", [time_col], time_col)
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
        name: latest_published(frame, source, name, delays[name], id_col, time_col)
        for name, source in sources.items()
    }


def _filled(
    frame: pd.DataFrame,
    values: dict[str, pd.Series],
    grid: Grid,
    ids: pd.Index,
    categorical: list[str],
    target_col: str,
    is_history: np.ndarray,
    ahead: list[str],
) -> pd.DataFrame:
    """The frame with every column checked and filled, and its gaps marked."""

    def locate(row: int) -> str:
        return f"{ids[grid.series[row]]!r} at {grid.times[row]}"

    def marker(name: str, default: float) -> np.ndarray:
        if name not in values:
            return np.full(len(frame), default)
        return np.nan_to_num(columns.as_numbers(values[name], locate))

    markers = {"available_mask", "sample_weight", *(f"{name}{MISSING_SUFFIX}" for name in values)}
    filled, gaps = {}, {}
    for name, column in values.items():
        if name in markers:
            continue
        if name in categorical:
            columns.check_labels(pd.Index(column.dropna().unique()), name)
        else:
            column = pd.Series(columns.as_numbers(column, locate))
        missing = column.isna().to_numpy()
        if missing.all():
            raise ValueError(f"Column {name!r} holds no values. Drop it.")
        # The result may be prepared again, with more rows: what was marked stays marked.
        marked = (
            marker("available_mask", 1) <= 0
            if name == target_col
            else marker(f"{name}{MISSING_SUFFIX}", 0) > 0
        )
        gaps[name] = missing | marked
        if name not in categorical:
            columns.check_precision(np.where(gaps[name], np.nan, column), name, grid.starts, ids)
        if missing.any():
            column = (
                column.groupby(grid.series)
                .ffill()
                .fillna(column.dropna().min() if name in categorical else 0)
            )
        filled[name] = column

    masked = gaps.pop(target_col) & is_history
    filled["available_mask"] = (~masked).astype(np.int8)
    if "sample_weight" in values:
        filled["sample_weight"] = marker("sample_weight", 1)
        if (blank := values["sample_weight"].isna().to_numpy() & is_history & ~masked).any():
            raise ValueError(f"sample_weight is missing for {locate(blank.argmax())}. Fill it in.")
    hidden = masked & (marker("available_mask", 1) <= 0)
    for name, missing in gaps.items():
        flag = f"{name}{MISSING_SUFFIX}"
        missing = missing & (is_history | (name in ahead))
        missing = missing if flag in values else missing | hidden
        if flag in values or (missing != masked).any():
            filled[flag] = missing.astype(np.int8)
    return pd.concat([frame, pd.DataFrame(filled)], axis=1)


def _like(original: Any, frame: pd.DataFrame, time_col: str) -> Any:
    frame = frame.reset_index(drop=True)
    if not isinstance(original, pl_DataFrame):
        return frame
    result, dtype = pl.from_pandas(frame), original.schema[time_col]
    return result.cast({time_col: dtype}) if dtype.is_temporal() else result
