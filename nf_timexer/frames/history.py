"""From the frames that `fit` and `predict` are given to the table that a model reads."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from nf_timexer.config import checks
from nf_timexer.config.requirements import check_future_covariates
from nf_timexer.data.table import MASK, MISSING_SUFFIX, WEIGHT, Table
from nf_timexer.data.windows import Windows
from nf_timexer.frames import merging, slicing, twins
from nf_timexer.frames.columns import narrowed, plain
from nf_timexer.frames.frequency import advance
from nf_timexer.frames.grid import on_grid
from nf_timexer.frames.reading import Cells, Keys, read_cells
from nf_timexer.frames.rows import FrameRows, Kinds
from nf_timexer.frames.statics import labelled, positions, with_static


@dataclass(frozen=True)
class Reader:
    """Reads the columns that some models list, and no others."""

    keys: Keys
    freq: Any
    step: Any
    future: tuple[str, ...] = ()
    historic: tuple[str, ...] = ()
    static: tuple[str, ...] = ()
    kinds: Kinds = field(default_factory=Kinds)
    joint: bool = False  # whether some model reads all series at once
    order: pd.Index | None = None  # the ids as such a model knows them
    bounds: tuple[str, ...] = ()  # those of `future` that no model lists

    def __post_init__(self) -> None:
        check_future_covariates(self.keys.target, self.future)
        for name in set(self.keys[:2]) & set(self.temporal):
            raise ValueError(
                f"{name!r} is the id or time column, so it cannot be a covariate too. Copy it to "
                "a column with another name, and list that."
            )

    @property
    def temporal(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*self.future, *self.historic]))

    def columns_among(self, header: Iterable[str]) -> list[str]:
        marks = [MASK, WEIGHT, *(f"{name}{MISSING_SUFFIX}" for name in self.temporal)]
        return [
            name for name in header if name in (*self.keys, *self.temporal, *self.static, *marks)
        ]

    def _arguments(self, names: tuple[str, ...]) -> dict[str, str]:
        lists = {n: "futr_exog_list" if n in self.future else "hist_exog_list" for n in names}
        return {name: "bounds" if name in self.bounds else lists[name] for name in names}

    def _cells(self, frame: Any, name: str, observed: bool, table: Table | None = None) -> Cells:
        covariates = self.temporal if observed else self.future
        required, marks = self._arguments(covariates), [f"{n}{MISSING_SUFFIX}" for n in covariates]
        if observed:
            required, marks = {self.keys.target: "", **required}, [*marks, MASK, WEIGHT]
        return read_cells(frame, name, self.keys[:2], required, marks, table and table.ids)

    def history(self, df: Any, static_df: Any, *earlier: Any) -> Table:
        """The frame on its grid, in full precision. It may share the frame's memory: see `own`.

        A static value that neither frame has is looked up in the `earlier` frames.
        """
        table = slicing.without_empty_starts(self.repaired(self._cells(df, "df", observed=True)))
        return self.aligned(self.with_static(table, static_df, df, *earlier))

    def repaired(self, cells: Cells) -> Table:
        """The rows on their grid, with NaN wherever one is absent or is marked as missing."""
        rows = FrameRows.read(cells, self.keys, self.step, self.kinds)
        rows = rows.with_gaps_as_nan(self.keys.target, self.temporal)
        return on_grid(rows, self.keys.target, self.step, self.freq)

    def aligned(self, table: Table) -> Table:
        """For joint models: the series end together, and each known one is in its place."""
        if not self.joint:
            return table
        if self.order is not None and len(self.order) == len(table):
            places = positions(self.order, slicing.ids_of(table))
            places[places < 0] = np.setdiff1d(np.arange(len(table)), places)
            table = slicing.selected(table, places)
        return slicing.ending_together(table)

    def with_static(self, table: Table, static_df: Any, *others: Any) -> Table:
        frames = [("static_df", static_df), *(("df", frame) for frame in others)]
        return with_static(table, self.static, self.keys.id, self.kinds, frames)

    def updated(
        self, table: Table, rows: FrameRows, df: Any, static_df: Any, *earlier: Any
    ) -> Table:
        """The table with these rows of `df`, and any new series. A row replaces a stored one."""
        grown = table
        if (new := positions(rows.ids, slicing.ids_of(table)) < 0).any():
            if self.joint:
                raise ValueError(
                    f"df has the new ids {rows.ids[new][:10].tolist()}, and an object with a joint "
                    "model holds a fixed set of series. Fit again with them, or leave them out."
                )
            twins.check_case(rows, slicing.ids_of(table))
            firsts = pd.Series(rows.times).groupby(rows.series).min()[new]
            grown = merging.with_series(table, rows.ids[new], pd.Index(firsts), self.keys.id)
        if self.static and (new.any() or static_df is not None):
            grown = self.with_static(grown, static_df, df, *earlier)
        if new.any() and plain(slicing.ids_of(table)).is_monotonic_increasing:
            grown = slicing.selected(grown, slicing.ids_of(grown).argsort())
        rows, steps = self.placed(grown, rows)
        merging.check_far_rows(grown, rows, steps, self.freq)
        return self.aligned(merging.continued(grown, rows, steps))

    def observations(self, table: Table, frame: Any, name: str) -> FrameRows:
        """The rows of a frame like `df` that continues a table."""
        cells = self._cells(frame, name, observed=True, table=table)
        rows = merging.read_further(table, cells, self.keys, name, self.kinds.argument)
        rows = rows.with_gaps_as_nan(self.keys.target, self.temporal)
        return replace(rows, columns={n: x for n, x in rows.columns.items() if n in table.columns})

    def changes(self, table: Table, df: Any) -> FrameRows:
        """The rows of an update. Corrections of stored rows may leave covariates out."""
        header = getattr(df, "columns", self.temporal)
        future = tuple(name for name in self.future if name in header)
        historic = tuple(name for name in self.historic if name in header)
        rows = replace(self, future=future, historic=historic).observations(table, df, "df")
        if absent := [name for name in self.temporal if name not in header]:
            known, steps = self.placed(table, rows)
            is_stored = (steps <= 0) & (steps > -table.lengths[known.series])
            new = positions(rows.ids, slicing.ids_of(table))[rows.series] < 0
            new[~new] = ~is_stored
            if new.any():
                raise ValueError(
                    f"df has no column {absent[0]!r}, which its new rows need: "
                    f"{rows.describe(np.flatnonzero(new))}. Only a correction of stored rows may "
                    f"leave covariates out. Add {absent}, with NaN for what is not known."
                    f"{checks.suggestion(absent[0], header)}"
                )
        return rows

    def with_validation(self, table: Table, val_df: Any) -> Table:
        """The table, followed by the rows of `val_df`."""
        rows, steps = self.placed(table, self.observations(table, val_df, "val_df"), "val_df")
        if len(early := np.flatnonzero(steps < 1)):
            raise ValueError(
                f"val_df must come after the training rows, but it has {rows.describe(early)}. "
                "Drop those rows from val_df, or end df earlier."
            )
        merging.check_far_rows(table, rows, steps, self.freq)
        return self.aligned(merging.continued(table, rows, steps))

    def plan(self, table: Table, futr_df: Any) -> FrameRows | None:
        """The rows of `futr_df`."""
        if futr_df is None:
            if self.future:
                raise ValueError(
                    f"The models need the future covariates {list(self.future)}. Pass them in "
                    "futr_df; make_future_dataframe gives its ids and times."
                )
            return None
        cells = self._cells(futr_df, "futr_df", observed=False, table=table)
        rows = merging.read_further(table, cells, self.keys, "futr_df", self.kinds.argument)
        return rows.with_gaps_as_nan(self.keys.target, self.future)

    def needing(self, table: Table, futr_df: Any) -> Reader:
        """Without the bounds that `futr_df` lacks and may lack, as they have never changed."""
        header = getattr(futr_df, "columns", ())
        absent = [name for name in self.bounds if name not in header]
        fixed = [name for name in absent if _constants(table, name)[1].all()]
        return replace(self, future=tuple(name for name in self.future if name not in fixed))

    def placed(
        self, table: Table, rows: FrameRows, strict_for: str | None = None
    ) -> tuple[FrameRows, np.ndarray]:
        """Those rows that belong to the table's series, and how far each lies after its end.

        `strict_for` names a frame that may have no other rows.
        """
        rows, unknown = merging.of_known_series(table, rows)
        if strict_for and len(unknown):
            raise ValueError(
                f"{strict_for} has ids that df lacks: {unknown[:10].tolist()}. Drop their rows, or "
                "add their history to df."
            )
        return rows, merging.steps_ahead(table, rows, self.freq)

    def with_horizon(self, table: Table, plan: FrameRows | None, h: int) -> Table:
        """The table with `h` more rows a series, which hold the future covariates.

        A bound that has never changed keeps its value where the plan has none.
        """
        longer = self._continued(table, plan, h)
        for name in self.bounds:
            values, is_fixed = _constants(table, name)
            rows, column = Windows.at_end(longer, h).horizons(longer), longer.columns[name]
            column[rows] = np.where(
                is_fixed[:, None] & np.isnan(column[rows]), values[:, None], column[rows]
            )
        return longer

    def _continued(self, table: Table, plan: FrameRows | None, h: int) -> Table:
        if plan is None or not self.future:
            return slicing.between(table, 0, table.lengths + h)
        rows, steps = self.placed(table, plan)
        if (absent := absent_steps(table, rows, steps, h)).any():
            reaches_end = np.isin(np.arange(len(table)), rows.series[steps >= h]) & ~absent.all(1)
            _report_absent(table, absent, reaches_end)
        inside = (steps > 0) & (steps <= h)
        return merging.continued(table, rows.where(inside), steps[inside], at_least=h)


def _constants(table: Table, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Each series' least value in a column, and whether it has no other."""
    low, high = (f.reduceat(table.columns[name], table.indptr[:-1]) for f in (np.fmin, np.fmax))
    return low, ~(low < high)


def absent_steps(table: Table, rows: FrameRows, steps: np.ndarray, h: int) -> np.ndarray:
    """Which of each series' next `h` steps have no row."""
    absent, inside = np.ones((len(table), h), bool), (steps > 0) & (steps <= h)
    absent[rows.series[inside], steps[inside] - 1] = False
    return absent


def future_rows(table: Table, chosen: np.ndarray) -> FrameRows:
    """The ids and times of some of the steps (`series, h`) that follow a table."""
    series, steps = np.nonzero(chosen)
    times = advance(slicing.last_times(table), table.step, series, steps + 1)
    return FrameRows(slicing.ids_of(table), series, times)


def _report_absent(table: Table, absent: np.ndarray, reaches_end: np.ndarray) -> None:
    """Warn if `futr_df` skips steps. Refuse it if it stops short, as it is for other dates."""
    rows = future_rows(table, absent if reaches_end.all() else absent & ~reaches_end[:, None])
    lacks = f"futr_df has no row for {rows.describe(np.arange(len(rows)))}."
    if not reaches_end.all():
        if (slicing.last_times(table)[~reaches_end] < slicing.latest(table)[0]).any():
            lacks += " For the same dates as the series that end last, pass same_dates=True."
        raise ValueError(
            f"{lacks} get_missing_future lists the absent rows. Add them, with NaN for what is "
            "not known."
        )
    warnings.warn(f"{lacks} The covariates of those rows count as missing.", stacklevel=2)


def as_columns(table: Table, keys: Keys) -> dict[str, Any]:
    """A copy of the rows that hold any value, as a user would give them."""
    values = [x for name, x in table.columns.items() if name != WEIGHT]
    rows = np.flatnonzero(~np.logical_and.reduce([np.isnan(x) for x in values]))
    series = table.indptr.searchsorted(rows, "right") - 1
    temporal = {table.target: table.columns[table.target], **table.columns}
    return {
        keys.id: slicing.ids_of(table).take(series),
        keys.time: slicing.times_of(table).take(rows),
        **{name: labelled(table, name, x[rows]) for name, x in temporal.items()},
        **{name: labelled(table, name, x[series]) for name, x in table.static.items()},
    }


def own(table: Table) -> Table:
    """A copy that shares no memory with the user's frame, in float32 where that is enough."""
    columns = {name: narrowed(values, table.indptr) for name, values in table.columns.items()}
    return replace(table, columns=columns)
