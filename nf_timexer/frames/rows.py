"""A frame's rows as arrays, still in the frame's own order."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from nf_timexer.data.table import MASK, MISSING_SUFFIX, WEIGHT, Label
from nf_timexer.frames import columns
from nf_timexer.frames.dates import Expected, read_times
from nf_timexer.frames.reading import Cells, Keys


@dataclass(frozen=True)
class Kinds:
    """Which columns are known to hold categories, with their labels so far, and which numbers.

    Any other column is judged by what it holds.
    """

    categories: Mapping[str, tuple[Label, ...]] = field(default_factory=dict)
    numbers: frozenset[str] = frozenset()
    argument: str = "cat_exog_list"  # where a user declares categories

    def read(
        self, cells: Cells, describe: columns.Describe
    ) -> tuple[dict[str, np.ndarray], dict[str, tuple[Label, ...]]]:
        """The values of these columns, and the labels of the categorical ones."""
        values, labels = {}, {}
        for name, column in cells.items():
            is_number = name in self.numbers
            if name in self.categories or (not is_number and columns.holds_categories(column)):
                known = self.categories.get(name, ())
                values[name], labels[name] = columns.as_categories(column, known)
            else:
                fix = f" If it holds categories, pass {self.argument}=[{name!r}]."
                values[name] = columns.as_numbers(column, describe, fix)
        return values, labels


@dataclass(frozen=True, eq=False)
class FrameRows:
    """`series` holds each row's position among `ids`. The rest is as in a `Table`."""

    ids: pd.Index
    series: np.ndarray
    times: pd.Index
    columns: Mapping[str, np.ndarray] = field(default_factory=dict)
    categories: Mapping[str, tuple[Label, ...]] = field(default_factory=dict)
    independent: frozenset[str] = frozenset()

    @classmethod
    def read(
        cls, cells: Cells, keys: Keys, step: Any, kinds: Kinds, expected: Expected | None = None
    ) -> FrameRows:
        series, ids = columns.read_ids(cells[keys.id])
        rows = cls(ids, series, read_times(cells[keys.time], step, expected))
        values = {name: column for name, column in cells.items() if name not in keys[:2]}
        fixed = {keys.target, MASK, WEIGHT} & values.keys()
        read, labels = kinds.read(
            {n: x for n, x in values.items() if n not in fixed}, rows.describe
        )
        read |= {name: columns.as_numbers(values[name], rows.describe) for name in fixed}
        return replace(rows, columns={name: read[name] for name in values}, categories=labels)

    def __len__(self) -> int:
        return len(self.series)

    def describe(self, rows: np.ndarray) -> str:
        """The first few of these rows by id and time, for a message."""
        ids = self.ids[self.series[rows[:3]]].tolist()
        shown = ", ".join(f"{i!r} at {t}" for i, t in zip(ids, self.times[rows[:3]], strict=True))
        return shown + (f" and {len(rows) - 3:,} more" if len(rows) > 3 else "")

    def where(self, kept: np.ndarray) -> FrameRows:
        if kept.all():
            return self
        values = {name: column[kept] for name, column in self.columns.items()}
        return replace(self, series=self.series[kept], times=self.times[kept], columns=values)

    def check_finite(self) -> None:
        for name, values in self.columns.items():
            columns.check_finite(values, name, self.describe)

    def with_gaps_as_nan(self, target: str, covariates: tuple[str, ...]) -> FrameRows:
        """Apply the columns that mark gaps, drop them, and check the values that count."""
        given = self.columns
        masked = ~(given[MASK] > 0) if MASK in given else np.False_
        values, independent = {}, set()
        if target in given:
            values[target] = _hidden(given[target], masked)
        for name in (name for name in covariates if name != target):
            flag = flag_of(name, given, self.categories)
            column = given[name] if flag is None else _hidden(given[name], flag > 0)
            # A masked row's covariates stay, for the horizon of a backtest.
            values[name] = _hidden(column, masked & np.isinf(column)) if masked.any() else column
            if flag is not None or not masked.any():
                independent.add(name)
        if WEIGHT in given:
            values[WEIGHT] = _hidden(given[WEIGHT], np.isnan(values[target]))
            if len(bad := np.flatnonzero(~(given[WEIGHT] >= 0) & ~np.isnan(values[target]))):
                raise ValueError(
                    f"{WEIGHT} is missing or negative for {self.describe(bad)}. Give every "
                    "observed row a weight of 0 or more."
                )
        labels = {name: labels for name, labels in self.categories.items() if name in values}
        rows = replace(self, columns=values, categories=labels, independent=frozenset(independent))
        rows.check_finite()
        return rows


def flag_of(
    name: str, values: Mapping[str, np.ndarray], categories: Mapping[str, Any]
) -> np.ndarray | None:
    """The column `x_missing` that marks a covariate's gaps, if it holds only 0 and 1."""
    flag = values.get(f"{name}{MISSING_SUFFIX}")
    if flag is None or f"{name}{MISSING_SUFFIX}" in categories:
        return None
    return flag if ((flag == 0) | (flag == 1) | np.isnan(flag)).all() else None


def _hidden(values: np.ndarray, gaps: Any) -> np.ndarray:
    return np.where(gaps, np.nan, values) if gaps.any() else values
