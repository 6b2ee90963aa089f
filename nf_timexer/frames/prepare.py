"""`prepare_frame`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from utilsforecast.compat import pl_DataFrame

from nf_timexer.config import checks
from nf_timexer.data.table import MISSING_SUFFIX
from nf_timexer.frames import columns
from nf_timexer.frames.filling import fill_and_mark
from nf_timexer.frames.grid import build_grid
from nf_timexer.frames.reading import in_library_of, read_frame
from nf_timexer.frames.releases import as_published
from nf_timexer.frames.times import read_step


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
    categorical = checks.column_list("categorical", categorical)
    keys = [id_col, time_col]
    history = read_frame(df, "df", [*keys, target_col], time_col, id_col)
    step = read_step(freq, history[time_col], isinstance(df, pl_DataFrame))
    future = None if futr_df is None else read_frame(futr_df, "futr_df", keys, time_col, id_col)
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
        columns.check_static(read_frame(static_df, "static_df", [id_col]), ids, id_col, categorical)

    values = {
        name: pd.Series(rows[name].array.take(grid.source, allow_fill=True), name=name)
        for name in rows.columns.drop(keys)
    }
    values |= as_published(frame, values, releases, dict(delays or {}), target_col)
    for name in (
        set(categorical) - values.keys() - set(() if static_df is None else static_df.columns)
    ):
        raise ValueError(
            f"categorical has {name!r}, which is in no frame.{checks.suggestion(name, values)}"
        )
    ahead = (
        []
        if future is None
        else [name for name in future.columns if name in values and name != target_col]
    )
    frame = fill_and_mark(frame, values, grid, ids, categorical, target_col, is_history, ahead)

    if future is None:
        return in_library_of(df, frame, time_col)
    flags = [name + MISSING_SUFFIX for name in ahead if name + MISSING_SUFFIX in frame]
    future = frame.loc[~is_history, list(dict.fromkeys([*keys, *ahead, *flags]))]
    return in_library_of(df, frame[is_history], time_col), in_library_of(df, future, time_col)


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
