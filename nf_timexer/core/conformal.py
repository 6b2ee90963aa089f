"""Conformal intervals: each series' absolute errors in a backtest, kept by id and pooled if few."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from neuralforecast.utils import PredictionIntervals
from scipy.ndimage import uniform_filter1d
from scipy.special import stdtrit

from nf_timexer.data.table import Table
from nf_timexer.data.windows import Columns, Windows, mean_by_series
from nf_timexer.frames.columns import ranks
from nf_timexer.frames.slicing import ids_of
from nf_timexer.frames.statics import positions

# With fewer windows, a series' errors are pooled with those of other steps and series.
ENOUGH_WINDOWS = 40
# A step's size is measured with its neighbours, so that it rests on this many errors of a series.
ERRORS_A_STEP = 14
RECENT_ROWS, LAGS = 160, 52


@dataclass(frozen=True, eq=False)
class Conformal:
    """The scores of each model are `series, windows, h`, with NaN where there was no target.

    `spreads` and `changes` measure each series in ways that need no backtest. The first sizes new
    series, and the second those that have few scores.
    """

    settings: PredictionIntervals
    ids: pd.Index
    spreads: np.ndarray
    scores: Mapping[str, np.ndarray]
    changes: np.ndarray | None = None

    @classmethod
    def of(
        cls, settings: PredictionIntervals, table: Table, windows: Windows, forecasts: Columns
    ) -> Conformal:
        actual, scores = table.columns[table.target][windows.horizons(table)], {}
        for name, values in forecasts.items():
            scores[name] = np.full((*windows.wanted.shape, windows.h), np.nan, np.float32)
            scores[name][windows.wanted] = np.abs(values - actual)
        changes = least_changes(table, windows.rows[:, 0])
        return cls(settings, ids_of(table), spreads(table, table.lengths), scores, changes)

    def bounds(
        self,
        name: str,
        table: Table,
        windows: Windows,
        point: np.ndarray,
        quantiles: Sequence[float],
    ) -> np.ndarray:
        """These quantiles around a model's forecasts, on a last axis."""
        if windows.h > self.scores[name].shape[-1]:
            raise ValueError(
                "Conformal intervals reach only as far as the horizon of the fit, "
                f"h={self.scores[name].shape[-1]}. Train with h={windows.h}, or leave out level "
                "and quantiles."
            )
        q, found = np.array(quantiles), positions(ids_of(table), self.ids)
        scores = np.where(found[:, None, None] < 0, np.nan, self.scores[name][found])
        sizes, by_step, ratios, independent = self._pooled(name)
        with np.errstate(all="ignore"):
            usual = _median(sizes / self.spreads)
        # A series without errors is taken to be like the others, for its size.
        own = np.where(found < 0, np.nan, sizes[found])
        own = np.where(np.isnan(own), usual * spreads(table, windows.rows[:, 0]), own)
        own = np.nan_to_num(own, nan=_median(sizes))
        distances = _upper_bounds(ratios, abs(2 * q - 1), independent)
        offsets = own[:, None, None] * by_step[:, None] * np.sign(q - 0.5) * distances
        if (alone := (np.isfinite(scores).sum(1) >= ENOUGH_WINDOWS).all(1)).any():
            offsets[alone] = np.moveaxis(self._own_offsets(scores[alone], q), 0, -1)
        return point[..., None] + offsets[windows.series].astype(point.dtype)

    def _own_offsets(self, scores: np.ndarray, q: np.ndarray) -> np.ndarray:
        """`quantiles, series, h`, as NeuralForecast's two methods give them."""
        if self.settings.method == "conformal_distribution":
            return np.nanquantile(np.hstack([-scores, scores]), q, axis=1)
        return (
            np.nanquantile(scores, np.maximum(q, 1 - q), axis=1) * np.sign(q - 0.5)[:, None, None]
        )

    def _pooled(self, name: str) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
        """The size of each series and of each step, all errors over those, and their worth.

        A series' few errors would make themselves look usual, so its changes size it at first.
        """
        scores = self.scores[name].astype(float)
        _, count, h = scores.shape
        horizons = 1 + (count - 1) * min(self.settings.step_size / h, 1)
        measured = mean_by_series(scores)
        changes = measured if self.changes is None else self.changes
        with np.errstate(all="ignore"):
            expected = changes * _median(measured / changes)
            trust = np.where(expected > 0, (horizons - 1) / (horizons + 3), 1)
            sizes = trust * measured + (1 - trust) * np.nan_to_num(expected)
            sizes = np.where(np.isnan(measured), expected, sizes)
            ratios = scores / sizes[:, None, None]
        known = np.isfinite(ratios)
        sums, counts = (
            uniform_filter1d(x.sum((0, 1), float), -(-ERRORS_A_STEP // count), mode="nearest")
            for x in (np.where(known, ratios, 0), known)
        )
        by_step = (sums + 1) / (counts + 1)
        return sizes, by_step, (ratios / by_step)[known], known.sum() * horizons / count


def _upper_bounds(errors: np.ndarray, shares: np.ndarray, independent: float) -> np.ndarray:
    """What a new error stays below with these probabilities.

    Past the largest error that few can vouch for, the tail is that of Student's t.
    """
    if not len(errors):
        return np.zeros(len(shares))
    reach = np.minimum(shares, independent / (independent + 1))
    ranked = np.quantile(errors, (reach * (1 + 1 / independent)).clip(max=1))
    wanted, reached = (stdtrit(independent, (1 + x) / 2) for x in (shares, reach))
    return ranked * wanted / np.where(shares > 0, reached, 1)


def _median(values: np.ndarray) -> float:
    values = values[np.isfinite(values) & (values > 0)]
    return float(np.median(values)) if len(values) else 1.0


def least_changes(table: Table, stop: np.ndarray) -> np.ndarray:
    """Each series' mean absolute change before `stop`, over the lag at which that is least."""
    rows, longest = stop[:, None] - np.arange(RECENT_ROWS, 0, -1), min(stop.max() // 2, LAGS)
    values = table.columns[table.target].take(table.indptr[:-1, None] + rows, mode="clip")
    values, least = np.where(rows < 0, np.nan, values)[:, None], np.full(len(table), np.nan)
    for lag in range(1, longest + 1):
        changes = mean_by_series(abs(values[..., lag:] - values[..., :-lag]))
        least = np.fmin(least, np.where(2 * lag <= stop, changes, np.nan))
    return least


def spreads(table: Table, stop: np.ndarray) -> np.ndarray:
    """Each series' standard deviation before `stop`, or its size if it has a single value."""
    series = np.repeat(np.arange(len(table)), table.lengths)
    before = ranks(table.lengths) < stop[series]
    groups = pd.Series(table.columns[table.target]).where(before).groupby(series)
    return groups.std().fillna(groups.mean().abs()).to_numpy()
