"""The next `h` steps of every series, as `predict` and its like ask for them."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from nf_timexer.config import checks, limits
from nf_timexer.core import inputs
from nf_timexer.core.forecasting import Forecasts, column_quantiles
from nf_timexer.core.levels import Levels
from nf_timexer.core.model_list import ModelList
from nf_timexer.core.newcomers import Newcomers, asked_for
from nf_timexer.core.ranges import warn_of_far_plans
from nf_timexer.core.simulation import Simulation
from nf_timexer.core.storage import Storage
from nf_timexer.core.subsets import chosen_series, scalers_of
from nf_timexer.core.sums import Sums
from nf_timexer.data.table import Table
from nf_timexer.data.windows import Columns, Windows
from nf_timexer.frames.columns import plain
from nf_timexer.frames.history import absent_steps, future_rows, own
from nf_timexer.frames.reading import FrameSchema
from nf_timexer.frames.slicing import ending_together, ids_of, last_times, selected, times_of
from nf_timexer.totals.grouping import Grouping


def horizon(models: ModelList, h: int | None) -> int:
    h = models.h if h is None else h
    checks.whole(models.h, max(models.h, limits.MAX_STEPS_IN_WINDOW), h=h)
    models.check(h=h)
    return h


@dataclass(frozen=True)
class ForecastRequest:
    models: ModelList
    schema: FrameSchema
    forecasts: Forecasts
    newcomers: Newcomers | None

    @classmethod
    def read(
        cls,
        nf: Storage,
        frames: tuple[Any, Any, Any],
        h: int | None = None,
        same_dates: bool = False,
        with_new_ids: bool = True,
        ids: Any = None,
        **options: Any,
    ) -> ForecastRequest:
        """`frames` are `df`, `static_df` and `futr_df`. `ids` chooses some of the series."""
        (df, static_df, futr_df), models, state = frames, ModelList(nf.models), nf.fitted_state()
        h, schema = (
            horizon(models, h),
            state.schema if df is None else FrameSchema.of(df, state.schema.keys),
        )
        reader = inputs.reader_for(models, state, nf.freq, schema, static_df)
        history = inputs.read_history(reader, state, df, static_df)
        if df is not None:
            history = own(history)
            state = replace(state, scalers=state.scalers.for_other_series(history, history.lengths))
        history = ending_together(history) if same_dates else history
        chosen = chosen_series(history, ids)
        if ids is not None and not models.joint:  # a joint model reads the others too
            history, scalers = selected(history, chosen), scalers_of(state.scalers, chosen)
            state, chosen = replace(state, scalers=scalers), np.arange(len(chosen))
        reader = reader.needing(history, futr_df)
        plan = reader.plan(history, futr_df)
        table = reader.with_horizon(history, plan, h)
        wanted = np.isin(np.arange(len(table)), chosen)[:, None]
        windows = replace(Windows.at_end(table, h), wanted=wanted)
        forecasts = Forecasts(state, table, windows, options)
        _warn_of_ended_series(table, h)
        forecasts.warn_of_little_history(models)
        warn_of_far_plans(state.ranges, table, forecasts.windows)

        if (
            plan is None
            or ids is not None
            or not len(new_ids := asked_for(plan, history, state, h))
        ):
            return cls(models, schema, forecasts, None)
        if models.joint or not with_new_ids:
            warnings.warn(
                f"The ids {new_ids[:10].tolist()} of futr_df have no history, and are left out "
                "because joint models and explanations need one. To forecast them, call predict "
                "on an object with only per-series models.",
                stacklevel=2,
            )
            return cls(models, schema, forecasts, None)
        new = Newcomers.read(new_ids, models, state, reader, history, plan, (static_df, futr_df), h)
        return cls(models, schema, forecasts, new)

    def predict(self, levels: Levels) -> Any:
        columns = self.forecasts.columns(self.models, levels)
        if new := self.newcomers:
            quantiles = column_quantiles(self.models, levels)
            for name, values in new.stand_ins.columns(self.models, levels).items():
                pooled = new.pooled(values, quantiles.get(name, 0.5))
                columns[name] = np.vstack([columns[name], pooled])
        return self._frame(columns, None)

    def totals(self, levels: Levels, grouping: Grouping, frames: tuple[Any, Any, Any]) -> Any:
        (df, static_df, futr_df), forecasts, new = frames, self.forecasts, self.newcomers
        table, windows, (ids, rows) = forecasts.table, forecasts.windows, self._horizons()
        grouping.check(windows.h, table.step)
        tables = [table, *([new.stand_ins.table] if new else [])]
        sums = Sums.read(
            grouping, forecasts.state, self.schema, tables, ids, (static_df, df, futr_df)
        )
        totals = sums.totals(table, sums.groups, rows)
        if not len(totals):
            raise ValueError(
                "No total lies whole in the horizon, which covers a period only in part or has no "
                "time that all series of a group reach. Set a longer h, or pass same_dates=True."
            )
        columns = sums.columns(totals, forecasts, new, self.models, levels)
        return sums.frame(
            self.schema, totals.groups, {self.schema.keys.time: totals.times} | columns
        )

    def simulate(
        self, count: int, grid: Sequence[float], seed: int | None, method: str | None
    ) -> Any:
        paths = {
            entry.name: Simulation(self.forecasts, self.newcomers, entry, count, seed, grid)
            .paths(method)
            .swapaxes(0, 1)
            for entry in self.models
        }
        return self._frame(paths, count)

    def _horizons(self) -> tuple[pd.Index, np.ndarray]:
        """The ids and their rows of the table. New ids come last, and take the latest rows."""
        table, windows = self.forecasts.table, self.forecasts.windows
        ids, rows = ids_of(table)[windows.series], windows.horizons(table)
        if not (new := self.newcomers):
            return ids, rows
        last = np.tile(rows[last_times(table).argmax()], (len(new.ids), 1))
        return plain(ids).append(new.ids), np.vstack([rows, last])

    def _frame(self, columns: Columns, paths: int | None) -> Any:
        """A row for each series and step. With `paths`, the columns have those on a first axis."""
        table, windows, (ids, rows) = self.forecasts.table, self.forecasts.windows, self._horizons()
        order = np.arange(len(ids))
        if self.newcomers and ids[: len(windows.series)].is_monotonic_increasing:
            order = ids.argsort()
        series = np.tile(order, paths or 1)
        numbers = {} if paths is None else {"sample_id": np.arange(paths).repeat(rows.size)}
        return self.schema.frame(
            {
                self.schema.keys.id: ids.take(series.repeat(windows.h)),
                self.schema.keys.time: times_of(table).take(rows[series].ravel()),
                **numbers,
                **{name: values[..., order, :].ravel() for name, values in columns.items()},
            }
        )


def _warn_of_ended_series(table: Table, h: int) -> None:
    """Warn about series whose whole horizon is already history for another series."""
    if len(table) == 1:
        return
    ends = times_of(table)[table.indptr[1:] - 1 - h]
    if len(ended := np.flatnonzero(last_times(table) <= ends.max())):
        warnings.warn(
            f"Series {table.named(ended)} ended as early as {ends.min()}, and are forecast from "
            f"there, while others run to {ends.max()}. Pass same_dates=True to forecast all series "
            "for the same dates.",
            stacklevel=2,
        )


def missing_future(nf: Storage, df: Any, futr_df: Any, h: int | None, same_dates: bool) -> Any:
    """The ids and times of the next `h` steps, less those that `futr_df` has."""
    models, state = ModelList(nf.models), nf.fitted_state()
    h = models.h if h is None else h
    checks.whole(1, max(models.h, limits.MAX_STEPS_IN_WINDOW), h=h)
    schema = state.schema if df is None else FrameSchema.of(df, state.schema.keys)
    reader = inputs.reader_for(models, state, nf.freq, schema)
    reader = replace(reader, future=(), historic=(), static=(), bounds=())
    table = inputs.read_history(reader, state, df, None)
    table = ending_together(table) if same_dates else table
    absent = np.ones((len(table), h), bool)
    if (plan := reader.plan(table, futr_df)) is not None:
        absent = absent_steps(table, *reader.placed(table, plan), h)
    rows = future_rows(table, absent)
    return schema.frame({schema.keys.id: rows.ids[rows.series], schema.keys.time: rows.times})
