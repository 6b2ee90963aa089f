"""Fills gaps for readers that cannot take NaN, and marks them."""

from collections.abc import Collection

import numpy as np

from nf_timexer.data.table import MASK, MISSING_SUFFIX, WEIGHT, Table
from nf_timexer.frames.rows import flag_of


def carried_forward(values: np.ndarray, indptr: np.ndarray, first: float = 0) -> np.ndarray:
    """With the last value of its series in each gap, or `first` where there is none yet."""
    gaps = np.isnan(values)
    if not gaps.any():
        return values
    gaps[indptr[:-1]] = False
    filled = values[np.maximum.accumulate(np.where(gaps, 0, np.arange(len(values))))]
    return np.nan_to_num(filled, nan=first, copy=False)


def filled_and_marked(
    table: Table, is_history: np.ndarray, ahead: Collection[str]
) -> dict[str, np.ndarray]:
    """Every column without gaps, then those that say where the gaps were.

    The result may be prepared again, with more rows: what was marked stays marked.

    Args:
        table: Its gaps are NaN, and it holds the frame's own `x_missing` columns too.
        is_history: Which rows are not those of `futr_df`.
        ahead: The covariates that `futr_df` has.
    """
    given = table.columns
    flags = {name: flag_of(name, given, table.categories) for name in given.keys() - {table.target}}
    marks = {WEIGHT, *(f"{n}{MISSING_SUFFIX}" for n, x in flags.items() if x is not None)}
    filled = {}
    for name in (name for name in given if name not in marks):
        if np.isnan(given[name]).all():
            raise ValueError(f"Column {name!r} holds no values. Drop it.")
        filled[name] = carried_forward(given[name], table.indptr, name in table.categories)
    covariates = [name for name in filled if name != table.target]

    masked = is_history & np.isnan(given[table.target])
    filled[MASK] = (~masked).astype(np.int8)
    if WEIGHT in given:
        filled[WEIGHT] = np.nan_to_num(given[WEIGHT])
    for name in covariates:
        flag, mark = flags[name], f"{name}{MISSING_SUFFIX}"
        missing = np.isnan(given[name]) & (is_history | (name in ahead))
        if name not in table.independent:
            missing |= masked
        if flag is None and (missing == masked).all():
            continue
        if mark in given and (flag is None or (missing & (flag == 0)).any()):
            raise ValueError(
                f"The gaps of {name!r} would be marked in the column {mark!r}, which holds other "
                "values. Rename or drop it."
            )
        filled[mark] = missing.astype(np.int8)
    return filled
