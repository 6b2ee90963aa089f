"""`prepare_frame`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from nf_timexer.config import checks
from nf_timexer.data.table import MASK, MISSING_SUFFIX, WEIGHT, Table
from nf_timexer.frames import columns, merging, slicing, statics
from nf_timexer.frames.filling import filled_and_marked
from nf_timexer.frames.frequency import read_step
from nf_timexer.frames.history import Reader
from nf_timexer.frames.reading import Cells, FrameSchema, Keys, read_cells
from nf_timexer.frames.releases import as_published
from nf_timexer.frames.rows import FrameRows, Kinds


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
    """Check and repair a frame, and return it with a row for every step of every series.

    You do not need this before `fit` or `predict`, which make the same repairs. Use it to add
    covariates that are published late or at another frequency, to look at the repaired data, or to
    prepare data for an object that holds only NeuralForecast's own models.

    The result is sorted by id and time. Every gap is filled with the last value before it, or with
    0 at the start of a series, so that NeuralForecast's own models can read it. Rows without a
    target have `available_mask` 0. A covariate `x` whose gaps differ from the target's gets a
    column `x_missing` that marks them. The models of this package find these marks by themselves
    and never read a filled value. Your frames are not changed.

    Args:
        df: The history, as a pandas or polars frame with a row for each series and time. Without a
            `unique_id` column it is one series.
        freq: The time between rows, as you give it to `NeuralForecast`.
        futr_df: The future covariates over the horizon. They are repaired in the same way.
        static_df: The static covariates. They are only checked, for exactly one complete row for
            each id, so pass the same frame to `fit`.
        categorical: The columns that hold categories. Every column is read, and any other text must
            be convertible to numbers. Codes with leading zeros, such as "007", stay text.
        releases: A frame, or a list of frames, of covariates that have their own dates, such as a
            monthly price index beside daily sales. Each needs the time column and the values, and
            the id column if the values differ by series. Each row of `df` gets the newest value
            that had been published by its time.
        delays: How long after its timestamp each covariate is published, as in `{"cpi": "45D"}`.
            Every column of `releases` needs one, which is 0 if its timestamp is the time of
            publication. Covariates of `df` may have one too.
        joint: Whether to also require that all series end at the same time, as NeuralForecast's own
            multivariate models assume.
        id_col: The name of the column that says which series a row belongs to.
        time_col: The name of the column of timestamps, dates as text, or whole numbers.
        target_col: The name of the column to forecast.

    Returns:
        The repaired frame, in the same library as `df`. If you passed `futr_df`, the result is the
            pair `(df, futr_df)`.

    Raises:
        ValueError: Something cannot be repaired without guessing, such as a duplicate time. The
            message names the column and the rows.
    """
    keys = Keys(id_col, time_col, target_col)
    schema, categorical = FrameSchema.of(df, keys), checks.column_list("categorical", categorical)
    step = read_step(freq, schema.polars)
    cells = read_cells(df, "df", keys[:2], {target_col: ""}, None)
    if isinstance(cells[id_col].dtype, pd.CategoricalDtype):
        schema = replace(schema, id_type=None)  # NeuralForecast would sort by the categories
    covariates = tuple(name for name in cells if name not in (*keys, MASK, WEIGHT))
    reader = Reader(keys, freq, step, historic=covariates, kinds=_kinds(cells, categorical, keys))
    table = reader.repaired(_with_plain_ids(cells, id_col))
    # The result keeps the frame's order of columns.
    table = replace(table, columns={n: table.columns[n] for n in cells if n in table.columns})
    if joint:
        _check_ends(table)
    static = [] if static_df is None else _check_static(static_df, table, id_col, categorical)

    lengths, ahead = table.lengths, list[str]()
    if futr_df is not None:
        table, ahead = _with_future(reader, table, futr_df)
    series = np.repeat(np.arange(len(table)), table.lengths)
    grid = FrameRows(slicing.ids_of(table), series, slicing.times_of(table))
    places = {id_col: grid.ids[series], time_col: grid.times}
    if releases is not None or delays:
        published = as_published(table, pd.DataFrame(places), releases, dict(delays or {}))
        values, labels = _kinds(published, categorical).read(published, grid.describe)
        replace(grid, columns=values).check_finite()
        # A mask hides released values as it does the frame's own. An absent row does not.
        released = set() if MASK in cells else values.keys() - table.columns.keys()
        table = replace(
            table,
            columns={**table.columns, **values},
            categories={**table.categories, **labels},
            independent=table.independent | released,
        )
    for name in set(categorical) - {*table.columns, *static}:
        hint = checks.suggestion(name, table.columns)
        raise ValueError(f"categorical has {name!r}, but no frame has such a column.{hint}")

    is_history = columns.ranks(table.lengths) < lengths[series]
    filled = filled_and_marked(table, is_history, ahead)
    result = places | {name: statics.labelled(table, name, x) for name, x in filled.items()}
    history = schema.frame({name: x[is_history] for name, x in result.items()})
    if futr_df is None:
        return history
    flags = [name + MISSING_SUFFIX for name in ahead]
    names = [name for name in dict.fromkeys([*places, *ahead, *flags]) if name in result]
    return history, schema.frame({name: result[name][~is_history] for name in names})


def _kinds(cells: Cells, categorical: list[str], skipped: Sequence[str] = ()) -> Kinds:
    """Every column is read here, so text must be declared, or a note would become a covariate."""
    codes = [
        name
        for name, column in cells.items()
        if name not in skipped and columns.holds_codes(column)
    ]
    return Kinds(dict.fromkeys([*categorical, *codes], ()), frozenset(cells), "categorical")


def _with_plain_ids(cells: Cells, id_col: str) -> Cells:
    ids = cells[id_col]
    is_category = isinstance(ids.dtype, pd.CategoricalDtype)
    return cells | {id_col: ids.astype(ids.cat.categories.dtype)} if is_category else cells


def _with_future(reader: Reader, table: Table, futr_df: Any) -> tuple[Table, list[str]]:
    """The table with the rows of `futr_df` that come after it, and the covariates of those."""
    header = read_cells(futr_df, "futr_df", reader.keys[:2], {}, None, table.ids)
    ahead = [name for name in header if name not in (*reader.keys, MASK, WEIGHT)]
    if extra := [name for name in ahead if name not in table.columns]:
        raise ValueError(
            f"futr_df has the columns {extra}, which df lacks. A covariate needs a history too, "
            "so add them to df or drop them from futr_df."
        )
    plan = replace(reader, future=tuple(ahead)).plan(table, futr_df)
    assert plan is not None
    rows, steps = reader.placed(table, plan, "futr_df")
    return merging.continued(table, rows.where(steps > 0), steps[steps > 0]), ahead


def _check_ends(table: Table) -> None:
    ends = slicing.last_times(table)
    if len(early := np.flatnonzero(ends < ends.max())):
        shown = FrameRows(slicing.ids_of(table), np.arange(len(table)), ends).describe(early)
        raise ValueError(
            f"joint=True requires all series to end together, but {len(early)} end before "
            f"{ends.max()}: {shown}. Shorten the others, or add rows with a missing target to "
            "these."
        )


def _check_static(static_df: Any, table: Table, id_col: str, categorical: list[str]) -> list[str]:
    """Returns its columns."""
    cells = read_cells(static_df, "static_df", [id_col], {}, None)
    column, ids = cells.pop(id_col), slicing.ids_of(table)
    given = pd.Index(column.tolist() if isinstance(column.dtype, pd.ArrowDtype) else column)
    listed = columns.plain(given)
    for problem, found in [
        ("has several rows for", listed[listed.duplicated()].unique()),
        ("has no row for", ids.difference(listed)),
    ]:
        if len(found):
            raise ValueError(
                f"static_df {problem} {found[:10].tolist()}. Give it exactly one row for each id."
            )
    kinds, frames = _kinds(cells, categorical), [("static_df", static_df)]
    for name, values in statics.with_static(
        table, list(cells), id_col, kinds, frames
    ).static.items():
        if len(blank := np.flatnonzero(np.isnan(values))):
            raise ValueError(f"static_df has no {name!r} for {table.named(blank)}. Fill it in.")
    return list(cells)
