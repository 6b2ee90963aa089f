"""Static covariates, matched to the series by id."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from nf_timexer.data.table import Table
from nf_timexer.frames import columns
from nf_timexer.frames.reading import Cells, read_cells
from nf_timexer.frames.rows import Kinds
from nf_timexer.frames.slicing import ids_of

# The columns of `static_df`, each indexed by id.
StaticColumns = Mapping[str, pd.Series]


def positions(ids: pd.Index, among: pd.Index) -> np.ndarray:
    """Where each id stands among others, or -1. One file's 7 is another's "7"."""
    ids, among = columns.plain(ids), columns.plain(among)
    if ids.inferred_type != among.inferred_type and "string" in (
        ids.inferred_type,
        among.inferred_type,
    ):
        ids, among = ids.astype(str), among.astype(str)
    return np.arange(len(ids)) if ids.equals(among) else among.get_indexer(ids)


def static_frame(table: Table, id_col: str) -> pd.DataFrame:
    """A table's static covariates, as a user would give them."""
    values = {name: labelled(table, name, column) for name, column in table.static.items()}
    return pd.DataFrame({id_col: ids_of(table), **values})


def labelled(table: Table, name: str, values: np.ndarray) -> Any:
    """A column with its labels in place of their numbers, if it is categorical."""
    if name not in table.categories:
        return values
    codes = np.nan_to_num(values).astype(np.intp) - 1
    return pd.Index(list(table.categories[name])).array.take(codes, allow_fill=True)


def with_static(
    table: Table, names: Sequence[str], id_col: str, kinds: Kinds, frames: list[tuple[str, Any]]
) -> Table:
    """The table with these static covariates, which `look_up` finds in the frames."""
    if not names:
        return table
    found = look_up(ids_of(table), names, id_col, frames)
    for name in names:
        if name not in found:
            _refuse_absent(name, frames[0][1], id_col)
    static, labels = kinds.read({name: found[name] for name in names}, table.named)
    for name, values in static.items():
        columns.check_finite(values, name, table.named)
        static[name] = columns.narrowed(values, np.array([0, len(values)]))
    return replace(table, static=static, categories={**table.categories, **labels})


def look_up(
    ids: pd.Index, names: Sequence[str], id_col: str, frames: list[tuple[str, Any]]
) -> dict[str, pd.Series]:
    """Those of the columns that some frame has. Each value comes from the first that has it.

    The frames come with their names, `static_df` first. One may have more ids than these, and may
    repeat an id if it repeats its values.
    """
    found, lacking = dict[str, pd.Series](), {name: np.ones(len(ids), bool) for name in names}
    for source, frame in frames:
        wanted = [name for name in names if lacking[name].any()]
        if frame is None or not wanted:
            continue
        cells = read_cells(frame, source, [id_col], {}, wanted)
        series, listed = columns.read_ids(cells.pop(id_col)) if len(cells) > 1 else (None, ids[:0])
        rows = positions(ids, listed)
        for name in cells.keys() & set(wanted):
            values = _one_a_series(cells, name, series, listed, source).reindex(rows)
            values = values.reset_index(drop=True)
            if name in found:
                values = found[name].astype(object).where(~lacking[name], values.astype(object))
            found[name] = values
            lacking[name] &= rows < 0
    for name in names:
        if name in found and lacking[name].any():
            raise ValueError(
                f"static_df has no row for {ids[lacking[name]][:10].tolist()}, so their {name!r} "
                "is unknown. Add one for each."
            )
    return found


def remembered(earlier: StaticColumns, static_df: Any, id_col: str) -> StaticColumns:
    """These columns with all of `static_df`, whose rows replace the earlier ones of their ids."""
    try:
        cells = read_cells(static_df, "static_df", [id_col], {}, None)
        series, ids = columns.read_ids(cells.pop(id_col))
    except TypeError, ValueError:  # what a model needs of it is checked when that is read
        return earlier
    result, ids = dict(earlier), columns.plain(ids)
    for name, column in cells.items():
        result[name] = column.set_axis(ids[series]).copy()
        if name in earlier and (others := positions(earlier[name].index, ids) < 0).any():
            both = pd.concat([earlier[name][others].astype(object), result[name].astype(object)])
            is_mixed = both.index.inferred_type.startswith("mixed")
            result[name] = both.set_axis(both.index.astype(str) if is_mixed else both.index)
    return result


def _one_a_series(cells: Cells, name: str, series: Any, ids: pd.Index, source: str) -> pd.Series:
    groups = cells[name].groupby(series)
    if len(series) > len(ids) and (varies := groups.nunique().to_numpy() > 1).any():
        raise ValueError(
            f"{source} has several rows for {ids[varies][:10].tolist()} that differ in the static "
            f"covariate {name!r}. Give each id one value."
        )
    return groups.first()


def _refuse_absent(name: str, static_df: Any, id_col: str) -> None:
    if static_df is not None:
        read_cells(static_df, "static_df", [id_col], {name: "stat_exog_list"})
    raise ValueError(
        f"stat_exog_list has {name!r}, but static_df was not passed and df has no such column. "
        "Add the column to df, or pass it in static_df."
    )
