"""Checks of single arguments. Each error names the argument, its value and the fix."""

import difflib
from collections.abc import Collection, Iterable, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np


def whole(minimum: int = 1, maximum: float = float("inf"), /, **values: Any) -> None:
    for name, value in values.items():
        if isinstance(value, bool) or not isinstance(value, Integral):
            raise TypeError(f"{name} must be a whole number, got {value!r}.")
        if int(value) < minimum:
            raise ValueError(f"{name} must be at least {minimum}, got {value}.")
        if int(value) > maximum:
            raise ValueError(f"{name} must be at most {maximum:,}, got {value:,}.")


def fraction(**values: Any) -> None:
    for name, value in values.items():
        if not isinstance(value, Real) or not 0 <= float(value) < 1:
            raise ValueError(f"{name} must be at least 0 and below 1, got {value!r}.")


def share(**values: Any) -> None:
    for name, value in values.items():
        if not isinstance(value, Real) or not 0 <= float(value) <= 1:
            raise ValueError(f"{name} must be a number from 0 to 1, got {value!r}.")


def positive(**values: Any) -> None:
    for name, value in values.items():
        if not isinstance(value, Real) or not 0 < float(value) < float("inf"):
            raise ValueError(f"{name} must be a number above 0, got {value!r}.")


def flags(**values: Any) -> None:
    for name, value in values.items():
        if not isinstance(value, bool | np.bool_):
            raise TypeError(f"{name} must be True or False, got {value!r}.")


def one_of(choices: Collection[Any], /, **values: Any) -> None:
    for name, value in values.items():
        if value not in list(choices):
            raise ValueError(f"{name} must be one of {list(choices)}, got {value!r}.")


def suggestion(name: str, known: Iterable[Any]) -> str:
    close = difflib.get_close_matches(name, [str(other) for other in known], 1)
    return f" Did you mean {close[0]!r}?" if close else ""


def list_of(what: str, name: str, values: Any) -> list[Any]:
    if values is None:
        return []
    if isinstance(values, str | set | frozenset) or not isinstance(values, Iterable):
        fix = sorted(values) if isinstance(values, set | frozenset) else [values]
        raise TypeError(f"{name} must be a list of {what}, got {values!r}. Write {fix!r}.")
    return list(values)


def column_list(name: str, columns: Any) -> list[str]:
    return list_of("column names", name, columns)


def alias(value: Any) -> None:
    if value is not None and (not isinstance(value, str) or not value or set(value) & set("/\\")):
        raise ValueError(
            "alias names a column and a saved file, so it must be text without slashes, got "
            f"{value!r}."
        )


def mapping(name: str, value: Any) -> Mapping[Any, Any]:
    if not isinstance(value, Mapping | None):
        raise TypeError(f"{name} must be a dict with a value for each column, got {value!r}.")
    return value or {}
