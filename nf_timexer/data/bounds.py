"""The limits that a user has set on the target."""

import math
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from nf_timexer.data.table import Cutoffs, Table


class Limits(NamedTuple):
    """The least and the greatest value of each step, which are infinite where there is none."""

    low: np.ndarray
    high: np.ndarray

    def clip(self, values: np.ndarray) -> np.ndarray:
        """`values` have one more axis."""
        return values.clip(self.low[..., None], self.high[..., None]).astype(values.dtype)


class Bounds(NamedTuple):
    """Each is None, a number, or the name of a static or future column."""

    low: float | str | None = None
    high: float | str | None = None

    @classmethod
    def read(cls, bounds: Any) -> Bounds:
        if bounds is None:
            return cls()
        is_pair = isinstance(bounds, tuple | list) and len(bounds) == 2
        if not is_pair or not all(map(_is_bound, bounds)):
            raise TypeError(
                "bounds must be a pair (low, high), each of which is None, a number or the name "
                f"of a column, as in (0, 'capacity'). Got {bounds!r}."
            )
        low, high = (x if x is None or isinstance(x, str) else float(x) for x in bounds)
        least = low if isinstance(low, float) else -math.inf
        if not least < (high if isinstance(high, float) else math.inf):
            raise ValueError(f"bounds must have its low below its high, got {bounds!r}.")
        return cls(low, high)

    @property
    def columns(self) -> list[str]:
        return [bound for bound in self if isinstance(bound, str)]

    def at(self, table: Table, cutoffs: Cutoffs, h: int) -> Limits:
        """`B N h`. A missing value is no bound."""
        rows, series = cutoffs.rows[..., None] + np.arange(h), cutoffs.series[..., None]

        def values(bound: float | str | None, absent: float) -> np.ndarray:
            if not isinstance(bound, str):
                return np.broadcast_to(absent if bound is None else bound, rows.shape)
            if bound in table.static:
                found = table.static[bound][series]
            else:
                found = table.columns[bound].take(rows, mode="clip")
            return np.where(np.isnan(found) | (rows >= table.indptr[series + 1]), absent, found)

        low, high = values(self.low, -np.inf), values(self.high, np.inf)
        if (crossed := low > high).any():
            raise ValueError(
                f"bounds={tuple(self)} has its low above its high for "
                f"{table.named(np.unique(cutoffs.series[crossed.any(-1)]))}, such as "
                f"{low[crossed][0]:g} and {high[crossed][0]:g}. Correct those values."
            )
        return Limits(low, high)


def _is_bound(value: Any) -> bool:
    return value is None or (isinstance(value, str | Real) and not isinstance(value, bool))
