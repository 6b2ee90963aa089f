"""Sample paths through the quantiles of each step."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd
from neuralforecast.tsdataset import TimeSeriesDataset
from neuralforecast.utils import sample_from_quantiles
from scipy.special import ndtr, ndtri

from nf_timexer.data.bounds import Limits
from nf_timexer.data.table import Table
from nf_timexer.data.windows import Windows, count_before, observed_before
from nf_timexer.outputs.dependence import Copula, Dependence

# A distribution is held as its quantiles at evenly spaced normal scores.
SCORES = np.linspace(-3.2, 3.2, 65)
LEVELS = ndtr(SCORES).tolist()
MASSES = np.diff(ndtr((SCORES[1:] + SCORES[:-1]) / 2), prepend=0, append=1)
# A series of counts may have a fraction in this share of its rows.
FRACTIONS = 0.01


def changed_mean(
    mean: np.ndarray,
    quantiles: np.ndarray,
    change: Callable[[np.ndarray], np.ndarray],
    limits: Limits,
) -> np.ndarray:
    """The mean once values are changed and clipped. `quantiles` are at `LEVELS`, on a last axis.

    They give only the difference that this makes, since `mean` knows the tails better.
    """
    exact, rough = (change(x[..., None].astype(mean.dtype)) for x in (mean, quantiles @ MASSES))
    clipped = limits.clip(free := change(quantiles))
    result = clipped @ MASSES + ((clipped == free) @ MASSES) * (exact - rough)[..., 0]
    return result.clip(*limits).astype(mean.dtype)


def regridded(values: np.ndarray, levels: Sequence[float]) -> np.ndarray:
    """From the quantiles at rising `levels` to those at `LEVELS`, which go no further out."""
    if list(levels) == LEVELS:
        return values
    weights = [np.interp(SCORES, ndtri(levels), unit) for unit in np.eye(len(levels))]
    return (values @ np.stack(weights)).astype(values.dtype)


@dataclass(frozen=True, eq=False)
class Marginals:
    """The distribution of each step of some windows, and what a copula knows them by."""

    quantiles: np.ndarray  # windows h LEVELS
    low: np.ndarray  # windows h
    high: np.ndarray  # windows h
    is_count: np.ndarray  # windows
    lags: np.ndarray  # windows
    ids: np.ndarray  # windows, as text
    static: pd.DataFrame  # windows

    @classmethod
    def of(
        cls,
        table: Table,
        windows: Windows,
        quantiles: np.ndarray,
        limits: Limits,
        lags: np.ndarray,
        static: Mapping[str, Any],
    ) -> Marginals:
        """`static` has a value for each series."""
        target, series = table.columns[table.target], windows.series
        fractions = count_before(table, np.floor(target) < target, windows.rows)
        is_count = (fractions < FRACTIONS * observed_before(table, windows.rows))[windows.wanted]
        ids = np.full(len(table), "") if table.ids is None else table.ids.astype(str).to_numpy()
        labels = pd.DataFrame(static, range(len(table))).take(series)
        return cls(quantiles, *limits, is_count, lags, ids[series], labels)

    def followed_by(self, other: Marginals) -> Marginals:
        arrays = {
            field.name: np.concatenate([getattr(each, field.name) for each in (self, other)])
            for field in fields(self)[:-1]
        }
        return replace(self, **arrays, static=pd.concat([self.static, other.static]))

    def copula(self, dependence: Dependence, count: int, rng: np.random.Generator) -> Copula:
        h = self.low.shape[1]
        return Copula(dependence, self.ids.tolist(), self.static, self.lags, h, count, rng)

    def at(self, scores: np.ndarray, windows: np.ndarray) -> np.ndarray:
        """The values of `n count h` normal scores. `windows` are `n count`, or `n 1`."""
        _, h, size = self.quantiles.shape
        first, spacing = float(SCORES[0]), float(SCORES[1] - SCORES[0])
        places = ((scores - first) / spacing).clip(0, size - 1.001)
        whole = np.floor(places)
        places -= whole
        cells = whole.astype(np.intp)
        cells += size * (h * windows[..., None] + np.arange(h))
        flat = self.quantiles.reshape(-1)
        below = flat.take(cells)
        return below + places * (flat[1:].take(cells) - below)

    def finished(
        self, paths: np.ndarray, windows: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Within the bounds, and whole for counts. Rounding at random keeps the mean."""
        low, high = self.low[windows], self.high[windows]
        whole = np.floor(paths + rng.random(paths.shape)).clip(np.ceil(low), np.floor(high))
        values = np.where(self.is_count[windows, None], whole, paths).clip(low, high)
        return values.astype(paths.dtype)


def neuralforecast_paths(
    quantiles: Sequence[float] | np.ndarray,
    values: np.ndarray,
    table: Table,
    count: int,
    seed: int | None,
    method: str,
) -> np.ndarray:
    """`series paths h`, through the `values` of some quantiles. Each series is drawn alone."""
    target = table.columns[table.target].astype(float)
    # Only its changes count, and float32 may not hold them beside its level.
    target -= np.repeat(np.fmin.reduceat(target, table.indptr[:-1]), table.lengths)
    history = TimeSeriesDataset(target[:, None], pd.Index([table.target]), table.indptr, 0)
    with warnings.catch_warnings():
        # It makes torch warn of a slow copy, which a user can do nothing about.
        warnings.filterwarnings("ignore", ".*searchsorted.*non-contiguous")
        return sample_from_quantiles(quantiles, values, history, count, seed, method)
