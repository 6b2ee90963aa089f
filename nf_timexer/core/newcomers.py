"""Forecasts of ids that have no history, when `futr_df` asks for them.

Each borrows the histories of the series that are most like it, moved to the levels that its static
values make likely. The models forecast these stand-ins, and the forecasts are pooled.
"""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from nf_timexer.core import expected_levels, inputs
from nf_timexer.core.forecasting import Forecasts
from nf_timexer.core.model_list import ModelList
from nf_timexer.core.state import State
from nf_timexer.data.table import Table
from nf_timexer.data.windows import Windows, mean_by_series
from nf_timexer.frames import merging, slicing
from nf_timexer.frames.frequency import advance
from nf_timexer.frames.history import Reader
from nf_timexer.frames.rows import FrameRows
from nf_timexer.frames.statics import positions

STAND_INS = 21
MAX_DONORS = 2_000


def asked_for(plan: FrameRows, table: Table, state: State, h: int) -> pd.Index:
    """The ids in the next `h` steps of `futr_df` (the plan) that no fit and no `table` has."""
    new = positions(plan.ids, slicing.ids_of(table)) < 0
    if not new.any() or not state.seen_rows.last_times:
        return plan.ids[:0]
    new &= ~plan.ids.astype(str).isin(list(state.seen_rows.last_times))
    if state.history is not None:
        new &= positions(plan.ids, slicing.ids_of(state.history)) < 0
    now, end = advance(slicing.latest(table), table.step, np.zeros(2, int), np.array([0, h]))
    coming = plan.series[(plan.times > now) & (plan.times <= end)]
    return merging.typed_like(table, plan.ids[new & np.isin(np.arange(len(new)), coming)])


@dataclass(frozen=True)
class Newcomers:
    ids: pd.Index
    stand_ins: Forecasts

    @classmethod
    def read(
        cls,
        ids: pd.Index,
        models: ModelList,
        state: State,
        reader: Reader,
        table: Table,
        plan: FrameRows,
        static_frames: tuple[Any, ...],
        h: int,
    ) -> Newcomers:
        donors, levels = _donors(table, state, max(entry.input_size for entry in models))
        everyone = merging.with_series(
            donors, ids, slicing.latest(donors).repeat(len(ids)), reader.keys.id
        )
        unknown = pd.DataFrame({reader.keys.id: ids, **dict.fromkeys(reader.static, np.nan)})
        frames = (*static_frames, *inputs.known_static(state, donors), unknown)
        everyone = reader.with_static(everyone, *frames)
        new = slicing.selected(everyone, len(donors) + np.arange(len(ids)))
        new = reader.with_horizon(new, plan, h)

        known, wanted = np.split(expected_levels.features(everyone), [len(donors)])
        chosen = np.stack([_most_alike(known, values) for values in wanted])
        borrowed = slicing.selected(donors, chosen.ravel())
        target = borrowed.columns[table.target]
        if levels.min() > 0 and not (target < 0).any():
            draws = expected_levels.draws(known, np.log(levels), wanted, STAND_INS, 1)
            target = target * (np.exp(draws) / levels[chosen]).ravel().repeat(borrowed.lengths)
        else:
            draws = expected_levels.draws(known, levels, wanted, STAND_INS, np.nanstd(target))
            target = target + (draws - levels[chosen]).ravel().repeat(borrowed.lengths)
        target = target.astype(table.columns[table.target].dtype)
        borrowed = replace(borrowed, columns={**borrowed.columns, table.target: target})
        scalers = state.scalers.for_other_series(borrowed, borrowed.lengths)
        bounds = [name for entry in models for name in entry.bounds.columns]
        stand_ins = _with_plans(borrowed, new, (*reader.future, *reader.bounds), bounds, h)
        warnings.warn(
            f"futr_df has ids without any history: {ids[:10].tolist()}. They are forecast from "
            "the series that are most like them. If they are not new series, check their spelling.",
            stacklevel=2,
        )
        windows = Windows.at_end(stand_ins, h)
        return cls(ids, Forecasts(replace(state, scalers=scalers), stand_ins, windows))

    def pooled(self, values: np.ndarray, quantile: float | None) -> np.ndarray:
        """Pool a column over the stand-ins, by the quantile that it forecasts or by the mean."""
        by_id = values.reshape(len(self.ids), STAND_INS, -1)
        pooled = by_id.mean(1) if quantile is None else np.quantile(by_id, quantile, axis=1)
        return pooled.clip(by_id.min(1), by_id.max(1)).astype(values.dtype)


def _donors(table: Table, state: State, lookback: int) -> tuple[Table, np.ndarray]:
    """Series that are still running, with their recent levels."""
    now = slicing.latest(table)[0]
    if state.history is not None and slicing.latest(state.history)[0] == now:
        table = max(table, state.history, key=len)
    running = np.flatnonzero(slicing.last_times(table) == now)
    table = slicing.selected(table, running[:: -(-len(running) // MAX_DONORS)])
    recent = slicing.between(table, table.lengths - lookback, table.lengths).columns[table.target]
    levels = mean_by_series(recent.reshape(len(table), 1, -1))
    alive = np.isfinite(levels) & ((levels != 0) | ~(np.abs(levels) > 0).any())
    if not alive.any():
        raise ValueError(
            "futr_df has new ids, but no series has recent targets to forecast them from. Add "
            "recent rows, or drop the new ids from futr_df."
        )
    return slicing.selected(table, np.flatnonzero(alive)), levels[alive]


def _most_alike(known: np.ndarray, values: np.ndarray) -> np.ndarray:
    """A donor for each stand-in, from the nearest quarter at most, and from all that tie."""
    distances = np.abs(known - values).sum(1)
    reach = np.sort(distances)[min(len(known) // 4, STAND_INS - 1)]
    near = np.flatnonzero(distances <= reach)
    return np.resize(near[:: max(len(near) // STAND_INS, 1)], STAND_INS)


def _with_plans(
    borrowed: Table, new: Table, future: tuple[str, ...], bounds: list[str], h: int
) -> Table:
    """The borrowed histories, with the ids, static values and future covariates of `new`."""
    owner = np.arange(len(new)).repeat(STAND_INS)
    table = slicing.between(borrowed, 0, borrowed.lengths + h)
    horizons, starts = Windows.at_end(table, h).horizons(table), borrowed.indptr[:-1]
    for name in future:
        plans = new.columns[name].reshape(len(new), -1)[owner, -h:]
        if name not in (*new.categories, *bounds):
            # Shift into the donor's range, or a dearer product would look like a price rise.
            past = borrowed.columns[name]
            low, high = np.fmin.reduceat(past, starts), np.fmax.reduceat(past, starts)
            planned = mean_by_series(plans[:, None])
            usual = pd.Series(past).groupby(np.arange(len(owner)).repeat(borrowed.lengths)).mean()
            plans = (
                plans + np.where((planned < low) | (planned > high), usual - planned, 0)[:, None]
            )
        table.columns[name][horizons] = plans
    static = {name: values[owner] for name, values in new.static.items()}
    return replace(table, ids=slicing.ids_of(new)[owner], static=static, categories=new.categories)
