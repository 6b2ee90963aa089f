"""The data as a model receives it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

# A column `x_missing` above 0 marks the rows in which covariate `x` was not observed.
MISSING_SUFFIX = "_missing"
MASK, WEIGHT = "available_mask", "sample_weight"
# Below this ratio of spread to level, float32 leaves a series fewer than about 50 distinct steps.
COARSE = 4e-6

Label = str | int | float | bool


class Cutoffs(NamedTuple):
    """Windows, each named by its series and by the first row of its horizon. Both are `B N`.

    `N` is 1 for a per-series model. For a joint one it runs over all the series, in order.
    """

    series: np.ndarray
    rows: np.ndarray

    def take(self, places: np.ndarray) -> Cutoffs:
        return Cutoffs(self.series[places], self.rows[places])

    def split(self, size: int) -> Iterator[Cutoffs]:
        for start in range(0, len(self.rows), size):
            yield Cutoffs(self.series[start : start + size], self.rows[start : start + size])


@dataclass(frozen=True, eq=False)
class Table:
    """Series end to end, each on a regular grid, with NaN wherever nothing was observed.

    Attributes:
        indptr: Series `i` holds the rows from `indptr[i]` up to `indptr[i + 1]`, at least one.
        target: The name of the column to forecast.
        columns: The target, the temporal covariates and perhaps `sample_weight`, a value a row.
            They are float32, or float64 where float32 would lose their detail.
        static: The static covariates, a value a series.
        categories: The labels of each categorical column, whose values count them from 1.
        independent: The covariates that mark their own gaps. A gap in the target hides the others.
        ids: The series' ids, if they are known.
        times: The time of each row, as timestamps or whole numbers, if it is known.
        step: What separates two rows: a pandas offset, or a whole number.
        has_true_zero: False once a scaler has moved the target's zero.
        has_own_units: False once a scaler has changed any column.
    """

    indptr: np.ndarray
    target: str
    columns: Mapping[str, np.ndarray]
    static: Mapping[str, np.ndarray] = field(default_factory=dict)
    categories: Mapping[str, tuple[Label, ...]] = field(default_factory=dict)
    independent: frozenset[str] = frozenset()
    ids: pd.Index | None = None
    times: pd.Index | None = None
    step: Any = None
    has_true_zero: bool = True
    has_own_units: bool = True

    def __len__(self) -> int:
        return len(self.indptr) - 1

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.indptr)

    def training_rows(self, held_out: int) -> np.ndarray:
        """Whether each row comes before its series' last `held_out`."""
        kept = np.maximum(self.lengths - held_out, 0)
        counts = np.c_[kept, self.lengths - kept].ravel()
        return np.repeat(np.tile([True, False], len(self)), counts)

    def observed_training_rows(self, held_out: int) -> np.ndarray:
        return self.training_rows(held_out) & ~np.isnan(self.columns[self.target])

    def named(self, series: np.ndarray) -> str:
        """The first few of these series, for a message."""
        if self.ids is None:
            return f"{series[:10].tolist()} (counted from 0, in sorted order)"
        return str(self.ids[series[:10]].tolist())
