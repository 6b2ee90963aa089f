"""Reads a call's frames as an object's models need them."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from torch.utils.data import DataLoader

from nf_timexer.config import checks
from nf_timexer.core.lineup import COVARIATE_LISTS, Lineup
from nf_timexer.core.state import State
from nf_timexer.data.table import Table
from nf_timexer.frames.frequency import read_step
from nf_timexer.frames.history import Reader
from nf_timexer.frames.reading import Style

# What NeuralForecast passes on to a model's `predict`.
OPTIONS = {*inspect.signature(DataLoader).parameters, "random_seed", "explainer_config"}


def check_options(options: Mapping[str, Any], method: Callable[..., Any]) -> None:
    for name in options.keys() - OPTIONS:
        hint = checks.suggestion(name, inspect.signature(method).parameters)
        raise TypeError(f"{method.__name__} has no argument {name!r}.{hint}")


def reader_for(lineup: Lineup, state: State, freq: Any, style: Style) -> Reader:
    declared = dict.fromkeys(lineup.listed("cat_exog_list"), ())
    kinds = replace(state.kinds, categories={**declared, **state.kinds.categories})
    step = read_step(freq, style.polars or state.style.polars)
    future, historic, static = map(lineup.listed, COVARIATE_LISTS)
    return Reader(style.keys, freq, step, future, historic, static, kinds, lineup.joint, state.ids)


def read_history(reader: Reader, state: State, df: Any, static_df: Any) -> Table:
    """`df`, or else the data that the object holds, which is not checked again."""
    if df is not None:
        return reader.history(df, static_df, state.history)
    stored = state.stored()
    return stored if static_df is None else reader.with_static(stored, static_df, None, stored)
