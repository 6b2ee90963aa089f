"""Reads a call's frames as an object's models need them."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from torch.utils.data import DataLoader

from nf_timexer.config import checks
from nf_timexer.core.model_list import COVARIATE_LISTS, ModelList
from nf_timexer.core.state import State
from nf_timexer.data.table import Table
from nf_timexer.frames.frequency import read_step, steps_from
from nf_timexer.frames.history import Reader, own
from nf_timexer.frames.reading import FrameSchema
from nf_timexer.frames.slicing import ids_of, last_times, selected, times_of
from nf_timexer.frames.statics import positions, static_frame

# What NeuralForecast passes on to a model's `predict`.
OPTIONS = {*inspect.signature(DataLoader).parameters, "random_seed", "explainer_config"}


def check_options(options: Mapping[str, Any], method: Callable[..., Any]) -> None:
    for name in options.keys() - OPTIONS:
        hint = checks.suggestion(name, inspect.signature(method).parameters)
        raise TypeError(f"{method.__name__} has no argument {name!r}.{hint}")


def reader_for(models: ModelList, state: State, freq: Any, schema: FrameSchema) -> Reader:
    declared = dict.fromkeys(models.listed("cat_exog_list"), ())
    kinds = replace(state.kinds, categories={**declared, **state.kinds.categories})
    step = read_step(freq, schema.polars or state.schema.polars)
    future, historic, static = map(models.listed, COVARIATE_LISTS)
    return Reader(schema.keys, freq, step, future, historic, static, kinds, models.joint, state.ids)


def read_history(reader: Reader, state: State, df: Any, static_df: Any) -> Table:
    """`df`, or else the data that the object holds, which is not checked again."""
    if df is not None:
        return reader.history(df, static_df, *known_static(state))
    stored = state.stored()
    return (
        stored if static_df is None else reader.with_static(stored, static_df, *known_static(state))
    )


def after_held_rows(
    reader: Reader, state: State, table: Table, frames: tuple[Any, Any], h: int
) -> Table:
    """The table to fit on, with the stored rows before it if it starts where those end.

    Training on the new rows alone would make the models forget the rest, and would leave the next
    forecast too little history.
    """
    held = state.history
    if held is None or not state.fitted or not _is_alike(held, table):
        return own(table)
    found = positions(ids_of(table), ids_of(held))
    known = np.flatnonzero(found >= 0)
    if not len(known) or (reader.joint and len(known) < len(table)):
        return own(table)
    starts = times_of(table)[table.indptr[known]]
    steps, between = steps_from(last_times(held), held.step, found[known], starts)
    if between.any() or not 0 < steps.min() <= h:
        return own(table)
    return reader.updated(selected(held, found[known]), *frames, *known_static(state))


def _is_alike(first: Table, second: Table) -> bool:
    def form(table: Table) -> tuple[Any, ...]:
        zone = getattr(table.times, "tz", None)
        return table.step, zone, table.columns.keys(), table.static.keys(), table.categories.keys()

    return form(first) == form(second)


def known_static(state: State, *tables: Table) -> list[pd.DataFrame]:
    """Frames of the static values that these tables and the object hold."""
    held = [table for table in (*tables, state.history) if table and table.static]
    frames = [static_frame(table, state.schema.keys.id) for table in held]
    return [*frames, pd.DataFrame(state.spare_static)] if state.spare_static else frames
