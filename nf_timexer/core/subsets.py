"""Some of the series, chosen by id."""

from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from nf_timexer.config import checks
from nf_timexer.core.scalers import Scalers
from nf_timexer.data.table import Table
from nf_timexer.frames.slicing import ids_of
from nf_timexer.frames.statics import positions


def chosen_series(table: Table, ids: Any) -> np.ndarray:
    """The positions of these ids, in the table's order. None chooses all."""
    if ids is None:
        return np.arange(len(table))
    asked = pd.Index(checks.list_of("ids", "ids", ids))
    if asked.empty:
        raise ValueError("ids is empty. Name at least one series, or leave it out for all of them.")
    found = positions(asked, ids_of(table))
    if (found < 0).any():
        raise ValueError(
            f"ids has {asked[found < 0][:10].tolist()}, which the data lacks. Its ids are such as "
            f"{ids_of(table)[:5].tolist()}."
        )
    return np.unique(found)


def scalers_of(scalers: Scalers, series: np.ndarray) -> Scalers:
    """With the statistics of these series alone."""
    temporal = {name: copy(scaler) for name, scaler in scalers.temporal.items()}
    for scaler in temporal.values():
        scaler.stats_ = scaler.stats_[series]
    return replace(scalers, temporal=temporal)
