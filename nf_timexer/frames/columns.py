"""Reads single columns as ids, numbers or categories. Each error names the column and the row."""

from collections.abc import Callable, Sequence
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api import types

from nf_timexer.data.categories import spelling
from nf_timexer.data.table import Label
from nf_timexer.frames import separators

# Gives the first few of some rows as text, by id and time.
Describe = Callable[[np.ndarray], str]

# Such as 1,5 and $1,200.00 and (12) and 15% and 3.5 kg.
LIKE_A_NUMBER = r"[\W_]*\d[\d\s.,'’]*(?:[eE][+-]?\d+)?(?:\s+[A-Za-z]{1,3})?[\W_]*"  # noqa: RUF001
MINUS = "\N{MINUS SIGN}"
# Within this many rows, changes under this fraction of the level are too fine for float32.
STRETCH, FINE = 64, 1e-4


def read_ids(column: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """Each row's position among the ids, and those in order: a category's own, or sorted."""
    if isinstance(column.dtype, pd.ArrowDtype) and isinstance(
        column.dtype.pyarrow_dtype, pa.BaseExtensionType
    ):  # such as UUIDs, which Arrow cannot count
        column = pd.Series(pa.array(column).to_pylist(), name=column.name)
    series, ids = pd.factorize(column)
    if isinstance(ids.dtype, pd.ArrowDtype):
        ids = pd.Index(ids.tolist())
    if types.is_float_dtype(ids) and (ids % 1 == 0).all():
        ids = ids.astype("int64")  # a blank row turns whole numbers into floats
    check_ids(plain(ids), str(column.name))
    order = ids.argsort()
    in_order = (order[1:] > order[:-1]).all()
    return series if in_order else order.argsort()[series], ids[order]


def plain(labels: pd.Index) -> pd.Index:
    """Without a category dtype."""
    is_category = isinstance(labels, pd.CategoricalIndex)
    return labels.categories.take(labels.codes) if is_category else labels


def check_ids(ids: pd.Index, name: str) -> None:
    """Ids that differ in case alone pass, since only their dates show if they are distinct."""
    is_text = ids.inferred_type == "string"
    check_labels(ids[~ids.str.casefold().duplicated()] if is_text else ids, name)


def check_labels(labels: pd.Index, name: str) -> None:
    """Refuse distinct ids or categories that were surely meant to be the same."""
    if labels.inferred_type in ("mixed", "mixed-integer") and len(set(map(type, labels))) > 1:
        raise ValueError(
            f"Column {name!r} mixes text and numbers: {labels[:5].tolist()}. Use one type."
        )
    if labels.inferred_type != "string":
        return
    spelt = pd.Index(list(map(spelling, labels.tolist())), dtype=object)
    if not spelt.is_unique:
        twins = sorted(labels[spelt == spelt[spelt.duplicated()][0]])
        raise ValueError(
            f"Column {name!r} holds values that differ only in spaces, case, encoding or a full "
            f"stop: {twins!a}. Spell them alike, or rename them if they are distinct."
        )


def holds_categories(column: pd.Series) -> bool:
    """Text does, unless it is mostly numbers, among which a word is more likely a mistake."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return True
    if types.is_numeric_dtype(column):
        return False
    texts = _texts(column)
    return _are_codes(texts) or bool(
        len(texts) and texts.str.fullmatch(LIKE_A_NUMBER).mean() <= 0.5
    )


def holds_codes(column: pd.Series) -> bool:
    """Such as "007", which would lose its zeros as a number."""
    return _are_codes(_texts(column))


def _are_codes(texts: pd.Series) -> bool:
    return bool(texts.str.fullmatch(r"0\d+").any() and not texts.str.contains(r"\d[.,]\d").any())


def _texts(column: pd.Series) -> pd.Series:
    """The distinct values that are not blank, if the column holds text."""
    is_text = types.is_object_dtype(column) or types.is_string_dtype(column)
    distinct = pd.Series(column.dropna().unique() if is_text else [], dtype=object)
    if types.infer_dtype(distinct) not in ("string", "mixed", "mixed-integer"):
        return pd.Series([], dtype="string")
    texts = distinct.astype(str).str.strip().drop_duplicates()
    return texts[texts != ""]


def as_numbers(column: pd.Series, describe: Describe, fix: str = "") -> np.ndarray:
    """Floats, with NaN for what is missing. They may be the frame's own memory."""
    if column.dtype.kind in "mM":
        raise ValueError(
            f"Column {column.name!r} holds times, which no model can read. Drop it, or turn it "
            "into numbers."
        )
    if types.is_numeric_dtype(column):
        dtype = np.float32 if column.dtype == np.float32 else np.float64
        is_numpy = isinstance(column.dtype, np.dtype)
        return column.to_numpy(dtype) if is_numpy else column.to_numpy(dtype, na_value=np.nan)
    codes, distinct = _distinct(column)
    typed = distinct.map(
        lambda x: normalize("NFKC", x).replace(MINUS, "-") if isinstance(x, str) else x
    )
    numbers = pd.to_numeric(typed, errors="coerce").to_numpy(np.float64, na_value=np.nan)
    if len(words := np.flatnonzero(np.isnan(numbers) & (distinct != ""))):
        word = distinct[words[0]]
        raise ValueError(
            f"Column {column.name!r} holds text, such as {word!r} for "
            f"{describe(np.flatnonzero(codes == words[0])[:1])}. Convert it to numbers, with NaN "
            f"for what is missing.{separators.advice(distinct)}{fix}"
        )
    return np.append(numbers, np.nan)[codes]


def as_categories(
    column: pd.Series, known: Sequence[Label] = ()
) -> tuple[np.ndarray, tuple[Label, ...]]:
    """Each row's number, counted from 1 or NaN, and the sorted labels."""
    codes, distinct = _distinct(column)
    found = [as_label(value) for value in distinct]
    if len({isinstance(label, str) for label in found if label != ""}) > 1:
        found = list(map(str, found))  # read_csv reads a long file in parts, each with its own type
    # One file's 0 is another's "0".
    by_text = {str(label): label for label in known}
    found = [by_text.get(str(label), label) for label in found]
    labels = sorted(set(found) - {""}, key=lambda label: (isinstance(label, str), label))
    check_labels(pd.Index([x for x in labels if isinstance(x, str)]), str(column.name))
    numbers = {label: number for number, label in enumerate(labels, 1)}
    lookup = np.array([*(numbers.get(label, np.nan) for label in found), np.nan], np.float32)
    return lookup[codes], tuple(labels)


def _distinct(column: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """Each row's position among the distinct values, or -1. Blank text comes back empty."""
    codes, distinct = pd.factorize(column)
    values = ["" if isinstance(x, str) and x.isspace() else x for x in distinct.tolist()]
    return codes, pd.Index(values, dtype=object)


def as_label(value: object) -> Label:
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value if isinstance(value, Label) else str(value)


def check_finite(values: np.ndarray, name: str, describe: Describe) -> None:
    largest = np.finfo(np.float32).max
    if np.fmax.reduce(values) > largest or np.fmin.reduce(values) < -largest:
        rows = np.flatnonzero(np.abs(values) > largest)
        raise ValueError(
            f"Column {name!r} holds {values[rows[0]]} for {describe(rows)}, which is infinite or "
            "too large for float32. Correct it, or make it NaN to mark it as missing."
        )


def narrowed(values: np.ndarray, indptr: np.ndarray) -> np.ndarray:
    """A copy in float32, unless that would blur the changes of some series."""
    if values.dtype == np.float32:
        return values.copy()
    counts = np.maximum(np.diff(indptr) // STRETCH, 1)
    starts = np.repeat(indptr[:-1], counts) + STRETCH * ranks(counts)
    low, high = np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)
    level = np.maximum(np.abs(low), np.abs(high))
    # Changes under 1e-13 of the level are float64's own rounding of a constant.
    blurred = (high - low > 1e-13 * level) & (high - low < FINE * level)
    return values.astype(np.float64 if blurred.any() else np.float32)


def ranks(counts: np.ndarray) -> np.ndarray:
    """0, 1, 2 and so on, starting again after each count."""
    return np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
