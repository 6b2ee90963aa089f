"""Fills the gaps of a gridded frame, and marks them."""

import numpy as np
import pandas as pd

from nf_timexer.data.table import MISSING_SUFFIX
from nf_timexer.frames import columns
from nf_timexer.frames.grid import Grid


def fill_and_mark(
    frame: pd.DataFrame,
    values: dict[str, pd.Series],
    grid: Grid,
    ids: pd.Index,
    categorical: list[str],
    target_col: str,
    is_history: np.ndarray,
    ahead: list[str],
) -> pd.DataFrame:
    """The frame with every column checked and filled, and its gaps marked."""

    def locate(row: int) -> str:
        return f"{ids[grid.series[row]]!r} at {grid.times[row]}"

    def marker(name: str, default: float) -> np.ndarray:
        if name not in values:
            return np.full(len(frame), default)
        return np.nan_to_num(columns.as_numbers(values[name], locate))

    markers = {"available_mask", "sample_weight", *(f"{name}{MISSING_SUFFIX}" for name in values)}
    filled, gaps = {}, {}
    for name, column in values.items():
        if name in markers:
            continue
        if name in categorical:
            columns.check_labels(pd.Index(column.dropna().unique()), name)
        else:
            column = pd.Series(columns.as_numbers(column, locate))
        missing = column.isna().to_numpy()
        if missing.all():
            raise ValueError(f"Column {name!r} holds no values. Drop it.")
        # The result may be prepared again, with more rows: what was marked stays marked.
        marked = (
            marker("available_mask", 1) <= 0
            if name == target_col
            else marker(f"{name}{MISSING_SUFFIX}", 0) > 0
        )
        gaps[name] = missing | marked
        if name not in categorical:
            columns.check_precision(np.where(gaps[name], np.nan, column), name, grid.starts, ids)
        if missing.any():
            column = (
                column.groupby(grid.series)
                .ffill()
                .fillna(column.dropna().min() if name in categorical else 0)
            )
        filled[name] = column

    masked = gaps.pop(target_col) & is_history
    filled["available_mask"] = (~masked).astype(np.int8)
    if "sample_weight" in values:
        filled["sample_weight"] = marker("sample_weight", 1)
        if (blank := values["sample_weight"].isna().to_numpy() & is_history & ~masked).any():
            raise ValueError(f"sample_weight is missing for {locate(blank.argmax())}. Fill it in.")
    hidden = masked & (marker("available_mask", 1) <= 0)
    for name, missing in gaps.items():
        flag = f"{name}{MISSING_SUFFIX}"
        missing = missing & (is_history | (name in ahead))
        missing = missing if flag in values else missing | hidden
        if flag in values or (missing != masked).any():
            filled[flag] = missing.astype(np.int8)
    return pd.concat([frame, pd.DataFrame(filled)], axis=1)
