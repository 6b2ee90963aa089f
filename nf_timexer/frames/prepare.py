"""`prepare_frame`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from nf_timexer.config import checks
from nf_timexer.data.table import MISSING_SUFFIX, Table
from nf_timexer.frames import columns, merging, slicing, statics
from nf_timexer.frames.filling import filled_and_marked
from nf_timexer.frames.frequency import read_step
from nf_timexer.frames.grid import on_grid
from nf_timexer.frames.reading import Cells, Keys, Style, read_cells
from nf_timexer.frames.releases import as_published
from nf_timexer.frames.rows import Kinds, Rows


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

    `fit` and `predict` make the same repairs by themselves. Call this for `releases` and `delays`,
    to look at a repaired frame, or for an object that holds only NeuralForecast's own models.

    Rows without a target get `available_mask` 0. A covariate `x` whose gaps are not the target's
    gets a column `x_missing`, which the models of this package read by themselves. Every gap is
    filled with the last value before it, so that NeuralForecast's models can run on the result too.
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
        joint: Also require that all series end together.
        id_col: The column that names the series.
        time_col: The column of timestamps, dates as text, or whole numbers.
        target_col: The column to forecast.

    Returns:
        A frame of the same library as `df`, or the pair `(df, futr_df)` if `futr_df` is given.
    """
    keys, categorical = (
        Keys(id_col, time_col, target_col),
        checks.column_list("categorical", categorical),
    )
    style = Style.of(df, keys)
    step = read_step(freq, style.polars)
    cells = read_cells(df, "df", keys[:2], {target_col: ""}, None)
    rows = Rows.read(_with_plain_ids(cells, id_col), keys, step, _kinds(cells, categorical))
    rows.check_finite()
    table = on_grid(rows, target_col, step, freq)
    if joint:
        _check_ends(table)
    static = [] if static_df is None else _check_static(static_df, table, id_col, categorical)

    lengths, ahead = table.lengths, list[str]()
    if futr_df is not None:
        table, ahead = _with_future(table, futr_df, keys, freq)
    series = np.repeat(np.arange(len(table)), table.lengths)
    grid = Rows(slicing.ids_of(table), series, slicing.times_of(table))
    places = {id_col: grid.ids[series], time_col: grid.times}
    if releases is not None or delays:
        published = as_published(table, pd.DataFrame(places), releases, dict(delays or {}))
        values, labels = _kinds(published, categorical).read(published, grid.describe)
        replace(grid, columns=values).check_finite()
        table = replace(
            table, columns={**table.columns, **values}, categories={**table.categories, **labels}
        )
    for name in set(categorical) - {*table.columns, *static}:
        hint = checks.suggestion(name, table.columns)
        raise ValueError(f"categorical has {name!r}, which is in no frame.{hint}")

    is_history = columns.ranks(table.lengths) < lengths[series]
    filled = filled_and_marked(table, grid, is_history, ahead)
    result = places | {name: statics.labelled(table, name, x) for name, x in filled.items()}
    history = style.frame({name: x[is_history] for name, x in result.items()})
    if futr_df is None:
        return history
    flags = [name + MISSING_SUFFIX for name in ahead]
    names = [name for name in dict.fromkeys([*places, *ahead, *flags]) if name in result]
    return history, style.frame({name: result[name][~is_history] for name in names})


def _kinds(cells: Cells, categorical: list[str]) -> Kinds:
    """Every column is read here, so text has to be declared: a note is no covariate."""
    return Kinds(dict.fromkeys(categorical, ()), frozenset(cells), "categorical")


def _with_plain_ids(cells: Cells, id_col: str) -> Cells:
    ids = cells[id_col]
    is_category = isinstance(ids.dtype, pd.CategoricalDtype)
    return cells | {id_col: ids.astype(ids.cat.categories.dtype)} if is_category else cells


def _with_future(table: Table, futr_df: Any, keys: Keys, freq: Any) -> tuple[Table, list[str]]:
    """The table with the rows of `futr_df` that come after it, and the covariates of those."""
    cells = read_cells(futr_df, "futr_df", keys[:2], {}, None, table.ids)
    cells.pop(keys.target, None)
    if extra := [name for name in cells if name not in (*keys, *table.columns)]:
        raise ValueError(
            f"futr_df has the columns {extra}, which df lacks. A covariate needs a history too."
        )
    rows = merging.read_further(table, cells, keys, "futr_df", "categorical")
    rows.check_finite()
    rows, unknown = merging.of_known_series(table, rows)
    if len(unknown):
        raise ValueError(f"futr_df has ids that df lacks: {unknown[:10].tolist()}.")
    steps = merging.steps_ahead(table, rows, freq)
    return merging.continued(table, rows.where(steps > 0), steps[steps > 0]), list(rows.columns)


def _check_ends(table: Table) -> None:
    ends = slicing.last_times(table)
    if len(early := np.flatnonzero(ends < ends.max())):
        shown = Rows(slicing.ids_of(table), np.arange(len(table)), ends).describe(early)
        raise ValueError(
            f"joint=True wants series that end together, but {len(early)} end before {ends.max()}: "
            f"{shown}. Cut the others, or add rows with a missing target."
        )


def _check_static(static_df: Any, table: Table, id_col: str, categorical: list[str]) -> list[str]:
    """Give its columns. With NeuralForecast's models alone, rows are matched by position."""
    cells = read_cells(static_df, "static_df", [id_col], {}, None)
    given, ids = pd.Index(cells.pop(id_col)), slicing.ids_of(table)
    listed = columns.plain(given)
    for problem, found in [
        ("has several rows for", listed[listed.duplicated()].unique()),
        ("has no row for", ids.difference(listed)),
        ("has rows for ids that df lacks:", listed.difference(ids)),
    ]:
        if len(found):
            raise ValueError(
                f"static_df {problem} {found[:10].tolist()}. Give it exactly one row for each id."
            )
    if not columns.plain(given.sort_values()).equals(ids):
        raise ValueError(
            f"The categories of static_df[{id_col!r}] are not in sorted order. Convert it with "
            "astype(str)."
        )
    kinds, frames = _kinds(cells, categorical), [("static_df", static_df)]
    for name, values in statics.with_static(
        table, list(cells), id_col, kinds, frames
    ).static.items():
        if len(blank := np.flatnonzero(np.isnan(values))):
            raise ValueError(f"static_df has no {name!r} for {table.named(blank)}. Fill it in.")
    return list(cells)
