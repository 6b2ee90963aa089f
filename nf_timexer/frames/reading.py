"""Takes the columns that are needed from a pandas or polars frame, and gives frames back."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from utilsforecast.compat import pl, pl_DataFrame

from nf_timexer.config import checks
from nf_timexer.data.categories import spelling
from nf_timexer.frames import id_types

Cells = dict[str, pd.Series]


class Keys(NamedTuple):
    """The names of the three columns that every long frame has."""

    id: str = "unique_id"
    time: str = "ds"
    target: str = "y"


def is_frame(value: Any) -> bool:
    return isinstance(value, pd.DataFrame | pl_DataFrame)


def read_cells(
    frame: Any,
    name: str,
    keys: Sequence[str],
    required: Mapping[str, str],
    optional: Collection[str] | None = (),
    known: pd.Index | None = None,
) -> Cells:
    """Columns of a frame, without its blank rows. The others are never touched.

    Args:
        frame: A pandas or polars frame.
        name: What the user calls it.
        keys: The columns that say what a row is about. One series needs no `unique_id`.
        required: More columns, each with the argument that asks for it.
        optional: Columns to take if they are there, or None for all.
        known: The series that the frame adds to. It may leave out the id only if there is one.
    """
    if not is_frame(frame):
        raise TypeError(f"{name} must be a pandas or polars DataFrame, got {type(frame).__name__}.")
    if isinstance(frame, pd.DataFrame):
        in_index = [key for key in keys if key in frame.index.names and key not in frame]
        frame = frame.reset_index(in_index) if in_index else frame
    header = list(frame.columns)
    lone = pd.Index(["series"]) if known is None else known
    lacks_id = Keys().id in keys and Keys().id not in map(spelling, header) and len(lone) == 1
    keys = [key for key in keys if not (lacks_id and key == Keys().id)]
    for column, argument in {**dict.fromkeys(keys, ""), **required}.items():
        if column not in header:
            names_it = argument.endswith("_list") or argument == "bounds"
            asker = f"{argument} has {column!r}, but " if names_it else ""
            raise ValueError(
                f"{asker}{name} has no column {column!r}, only {header[:20]}."
                f"{_why_absent(frame, column, hint=not asker)}"
            )
    wanted = [c for c in header if optional is None or c in (*keys, *required) or c in optional]
    if twice := [column for column in set(wanted) if wanted.count(column) > 1]:
        raise ValueError(f"{name} has several columns named {twice[0]!r}. Keep one.")
    cells = _without_blank_rows(
        {column: _as_pandas(frame[column]) for column in wanted}, keys, name
    )
    rows = len(next(iter(cells.values()), frame))
    if not rows:
        raise ValueError(f"{name} has no rows. Check how it was read or filtered.")
    if lacks_id:
        cells[Keys().id] = pd.Series(lone, name=Keys().id).repeat(rows)
    # What pandas makes of a separator at the end of each line.
    return {c: x for c, x in cells.items() if not (_is_unnamed(c) and x.isna().all())}


def _as_pandas(column: Any) -> pd.Series:
    if isinstance(column, pd.Series):
        if not pa.types.is_dictionary(getattr(column.dtype, "pyarrow_dtype", pa.null())):
            return column
        kind = column.dtype.pyarrow_dtype.value_type  # its order is that of the rows, too
        return (
            pa.array(column)
            .cast(kind)
            .to_pandas()
            .astype("category")
            .rename(column.name)
            .set_axis(column.index)
        )
    if column.dtype == pl.Categorical:  # its order is that of the rows, so it means nothing
        plain = column.cast(pl.String).to_pandas()
        return plain.astype("category")
    return column.to_pandas()


def _is_unnamed(column: Any) -> bool:
    return re.fullmatch(r"Unnamed: \d+", str(column)) is not None


def _why_absent(frame: Any, column: str, hint: bool) -> str:
    """The likely cause, which is often the way in which a file was read."""

    def is_in(texts: Any) -> bool:
        words = (word.strip("\"'") for text in texts for word in re.split(r"[;,\t|]", str(text)))
        return spelling(column) in map(spelling, words)

    for other in frame.columns:
        if spelling(str(other).lstrip("\ufeff")) == spelling(column):
            return f" {other!r} differs from it in case or spacing: rename it."
        if (separator := re.search(r"[;,\t|]", str(other))) and is_in([other]):
            return f" The file has another separator: read it with sep={separator[0]!r}."
    top = frame.head(20)
    rows = top.rows() if isinstance(top, pl_DataFrame) else top.to_records().tolist()
    if any(map(is_in, rows)):
        return " The header is among the rows, under a title: skip the lines above it (skiprows)."
    fix = " Rename it, or set id_col, time_col or target_col." * hint
    return checks.suggestion(column, frame.columns) + fix


def _without_blank_rows(cells: Cells, keys: Sequence[str], name: str) -> Cells:
    if not any(cells[key].hasnans for key in keys):
        return cells
    blank = np.logical_and.reduce([column.isna().to_numpy() for column in cells.values()])
    for key in keys:
        if len(rows := np.flatnonzero(cells[key].isna().to_numpy() & ~blank)):
            raise ValueError(
                f"{name} has no {key!r} in rows {rows[:5].tolist()}. Fill them in or drop them."
            )
    return {column: values[~blank] for column, values in cells.items()}


@dataclass(frozen=True)
class FrameSchema:
    """How the user's frames are made, so that results are made the same way."""

    keys: Keys
    polars: bool = False
    dates_only: bool = False
    id_type: Any = None

    @classmethod
    def of(cls, frame: Any, keys: Keys) -> FrameSchema:
        if not isinstance(frame, pl_DataFrame):
            id_type = frame.dtypes.get(keys.id) if isinstance(frame, pd.DataFrame) else None
            return cls(keys, id_type=id_type if isinstance(id_type, pd.ArrowDtype) else None)
        schema = frame.schema
        return cls(keys, True, schema.get(keys.time) == pl.Date, schema.get(keys.id))

    def frame(self, columns: Mapping[str, Any]) -> Any:
        frame = pd.DataFrame(columns, copy=False)
        ids = None if self.id_type is None else frame.get(self.keys.id)
        if not self.polars:
            if ids is not None:
                frame[self.keys.id] = id_types.as_arrow(ids, self.id_type)
            return frame
        if ids is None:
            result = pl.from_pandas(frame)
        else:
            blank = pl.from_pandas(frame.assign(**{self.keys.id: 0}))
            result = blank.with_columns(id_types.as_polars(ids, self.id_type))
        dates = [name for name in (self.keys.time, "cutoff") if self.dates_only and name in columns]
        return result.cast(dict.fromkeys(dates, pl.Date))
