"""Reads a call's frames as an object's models need them."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import pandas as pd
from torch.utils.data import DataLoader

from nf_timexer.config import checks
from nf_timexer.core.model_list import COVARIATE_LISTS, ModelList
from nf_timexer.core.state import State
from nf_timexer.data.table import Table
from nf_timexer.frames.frequency import read_step
from nf_timexer.frames.history import Reader
from nf_timexer.frames.reading import FrameSchema
from nf_timexer.frames.statics import static_frame

# What NeuralForecast passes on to a model's `predict`.
OPTIONS = {*inspect.signature(DataLoader).parameters, "random_seed", "explainer_config"}


def check_options(options: Mapping[str, Any], method: Callable[..., Any]) -> None:
    for name in options.keys() - OPTIONS:
        hint = checks.suggestion(name, inspect.signature(method).parameters)
        raise TypeError(f"{method.__name__} has no argument {name!r}.{hint}")


def reader_for(
    models: ModelList, state: State, freq: Any, schema: FrameSchema, static_df: Any = None
) -> Reader:
    """A bound that no model lists is static if a `static_df` has had it, and otherwise future."""
    declared = dict.fromkeys(models.listed("cat_exog_list"), ())
    kinds = replace(state.kinds, categories={**declared, **state.kinds.categories})
    step = read_step(freq, schema.polars or state.schema.polars)
    future, historic, static = map(models.listed, COVARIATE_LISTS)
    named = dict.fromkeys(name for entry in models for name in entry.bounds.columns)
    unlisted = [name for name in named if name not in (*future, *static, schema.keys.target)]
    header = [*state.static_df, *getattr(static_df, "columns", ())]
    static += tuple(name for name in unlisted if name in header)
    future += (bounds := tuple(name for name in unlisted if name not in header))
    return Reader(
        schema.keys, freq, step, future, historic, static, kinds, models.joint, state.ids, bounds
    )


def read_history(reader: Reader, state: State, df: Any, static_df: Any) -> Table:
    """`df`, or else the data that the object holds, which is not checked again."""
    if df is not None:
        return reader.history(df, static_df, *known_static(state))
    stored = state.stored()
    return (
        stored if static_df is None else reader.with_static(stored, static_df, *known_static(state))
    )


def known_static(state: State, *tables: Table) -> list[pd.DataFrame]:
    """Frames of the static values that these tables and the object hold."""
    held = [table for table in (*tables, state.history) if table and table.static]
    id_col = state.schema.keys.id
    given = (pd.DataFrame({id_col: x.index, name: x.array}) for name, x in state.static_df.items())
    return [*(static_frame(table, id_col) for table in held), *given]
