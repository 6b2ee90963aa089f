"""Conformal intervals: each series' absolute errors in a backtest, kept by id."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from neuralforecast.utils import PredictionIntervals

from nf_timexer.data.table import Table
from nf_timexer.data.windows import Columns, Windows, mean_by_series
from nf_timexer.frames.columns import ranks
from nf_timexer.frames.slicing import ids_of
from nf_timexer.frames.statics import positions


@dataclass(frozen=True, eq=False)
class Conformal:
    """The scores of each model are `series, windows, h`, with NaN where there was no target.

    `spreads` measures each series in a way that needs no backtest, to size those without scores.
    """

    settings: PredictionIntervals
    ids: pd.Index
    spreads: np.ndarray
    scores: Mapping[str, np.ndarray]

    @classmethod
    def of(
        cls, settings: PredictionIntervals, table: Table, windows: Windows, forecasts: Columns
    ) -> "Conformal":
        actual, scores = table.columns[table.target][windows.horizons(table)], {}
        for name, values in forecasts.items():
            scores[name] = np.full((*windows.wanted.shape, windows.h), np.nan, np.float32)
            scores[name][windows.wanted] = np.abs(values - actual)
        return cls(settings, ids_of(table), spreads(table, table.lengths), scores)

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
        scores, q = self._complete(name, table, windows), np.array(quantiles)
        if self.settings.method == "conformal_distribution":
            offsets = np.quantile(np.hstack([-scores, scores]), q, axis=1)
        else:
            offsets = np.quantile(scores, np.maximum(q, 1 - q), axis=1)
            offsets *= np.sign(q - 0.5)[:, None, None]
        return point[..., None] + np.moveaxis(offsets, 0, -1)[windows.series].astype(point.dtype)

    def _complete(self, name: str, table: Table, windows: Windows) -> np.ndarray:
        """The scores of a table's series. Missing ones come from other series, rescaled."""
        known, found = self.scores[name], positions(ids_of(table), self.ids)
        scores = np.where(found[:, None, None] < 0, np.nan, known[found])
        missing = np.isnan(scores)
        if not missing.any():
            return scores
        with np.errstate(all="ignore"):
            sizes = mean_by_series(known)
            relative = known / sizes[:, None, None]
            ratio = sizes / self.spreads
            usual = np.median(ratio[np.isfinite(ratio)]) if np.isfinite(ratio).any() else 1
            own = mean_by_series(scores)
            # Evenly spread over the others' scores, so that filling favours no size of error.
            shares = np.nan_to_num((missing.cumsum(1) - 0.5) / missing.sum(1, keepdims=True))
        own = np.where(np.isnan(own), usual * spreads(table, windows.rows[:, 0]), own)
        own = np.nan_to_num(own, nan=np.nanmedian(sizes))
        for step in range(scores.shape[-1]):
            pool = relative[..., step][np.isfinite(relative[..., step])]
            pool = np.sort(pool) if len(pool) else np.ones(1)
            drawn = np.interp(shares[..., step], np.linspace(0, 1, len(pool)), pool)
            np.copyto(scores[..., step], own[:, None] * drawn, where=missing[..., step])
        return scores


def spreads(table: Table, stop: np.ndarray) -> np.ndarray:
    """Each series' standard deviation before `stop`, or its size if it has a single value."""
    series = np.repeat(np.arange(len(table)), table.lengths)
    before = ranks(table.lengths) < stop[series]
    groups = pd.Series(table.columns[table.target]).where(before).groupby(series)
    return groups.std().fillna(groups.mean().abs()).to_numpy()
