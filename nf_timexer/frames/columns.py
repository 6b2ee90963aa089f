"""Checks of single columns. Each error names the column, the id and the time."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from pandas.api import types

from nf_timexer.data.table import COARSE

# Gives a row's id and time as text.
Locate = Callable[[int], str]


def plain(column: pd.Series) -> pd.Series:
    """Without a category dtype, whose own order the host would sort ids by."""
    return (
        pd.Series(np.asarray(column), column.index, name=column.name)
        if isinstance(column.dtype, pd.CategoricalDtype)
        else column
    )


def check_labels(labels: pd.Index, name: str) -> None:
    """Refuse distinct ids or categories that were surely meant to be the same."""
    if labels.inferred_type.startswith("mixed"):
        raise ValueError(
            f"Column {name!r} mixes text and numbers: {labels[:5].tolist()}. Use one type."
        )
    if labels.inferred_type != "string":
        return
    spelling = labels.str.normalize("NFKC").str.casefold().str.strip().str.rstrip(".")
    if (twins := spelling.duplicated(keep=False)).any():
        raise ValueError(
            f"Column {name!r} holds values that differ only in spaces, case, encoding or a full "
            f"stop: {labels[spelling == spelling[twins][0]].tolist()!a}. Spell them alike, or "
            "rename them if they are distinct."
        )


def as_numbers(column: pd.Series, locate: Locate) -> np.ndarray:
    """Floats, with NaN for what is missing."""
    name = column.name
    if types.is_datetime64_any_dtype(column) or types.is_timedelta64_dtype(column):
        raise ValueError(
            f"Column {name!r} holds times, which no model can read. Drop it, or turn it into "
            "numbers."
        )
    numbers = pd.to_numeric(column, errors="coerce")
    values = numbers.to_numpy(
        np.float32 if numbers.dtype == np.float32 else np.float64, na_value=np.nan
    )
    if not types.is_numeric_dtype(column):
        blank = column.isna() | (column.astype(str).str.strip() == "")
        if len(rows := np.flatnonzero(np.isnan(values) & ~blank.to_numpy())):
            raise ValueError(
                f"Column {name!r} holds text, such as {column.iloc[rows[0]]!r} for "
                f"{locate(rows[0])}. Convert it to numbers, drop it, or pass "
                f"categorical=[{name!r}]."
            )
    if len(rows := np.flatnonzero(np.abs(values) > np.finfo(np.float32).max)):
        raise ValueError(
            f"Column {name!r} holds {values[rows[0]]} for {locate(rows[0])} ({len(rows):,} such "
            "rows), which float32 cannot hold. Correct it, or make it NaN to mark it as missing."
        )
    return values


def check_precision(values: np.ndarray, name: str, starts: np.ndarray, ids: pd.Index) -> None:
    """Refuse a series whose changes would be rounded away when the host casts it to float32."""
    low, high = np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)
    level = np.maximum(np.abs(low), np.abs(high))
    # Changes under 1e-13 of the level are float64's own rounding of a constant.
    lost = np.flatnonzero((high - low > 1e-13 * level) & (high - low < COARSE * level))
    if len(lost):
        raise ValueError(
            f"Column {name!r} runs from {low[lost[0]]:.15g} to {high[lost[0]]:.15g} for "
            f"{ids[lost[0]]!r}: too large for float32, which NeuralForecast stores, to tell its "
            "values apart. Subtract a constant from it."
        )


def check_static(static: pd.DataFrame, ids: pd.Index, id_col: str, categorical: list[str]) -> None:
    """The host matches static rows to series by their position after sorting."""
    listed = pd.Index(plain(static[id_col]))
    for problem, found in [
        ("has several rows for", listed[listed.duplicated()].unique()),
        ("has no row for", ids.difference(listed)),
        ("has rows for ids that df lacks:", listed.difference(ids)),
    ]:
        if len(found):
            raise ValueError(
                f"static_df {problem} {found[:10].tolist()}. Give it exactly one row for each id."
            )
    if not pd.Index(plain(static[id_col].sort_values())).equals(ids):
        raise ValueError(
            f"The categories of static_df[{id_col!r}] are not in sorted order. Convert it with "
            "astype(str)."
        )
    for name in static.columns.drop(id_col):
        column = plain(static[name])
        values = (
            column if name in categorical else as_numbers(column, lambda row: repr(listed[row]))
        )
        if (missing := np.asarray(pd.isna(values))).any():
            raise ValueError(
                f"static_df has no {name!r} for {listed[missing][:10].tolist()}. Fill it in."
            )
