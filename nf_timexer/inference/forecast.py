"""What a predictor returns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch

from nf_timexer.data.bounds import Bounds, Limits
from nf_timexer.data.table import Cutoffs, Table
from nf_timexer.data.windows import Windows
from nf_timexer.inference.blend import Blend
from nf_timexer.inference.longer_horizons import widened
from nf_timexer.outputs import paths
from nf_timexer.outputs.dependence import Dependence
from nf_timexer.outputs.point import PointReadout


class NotFiniteError(ValueError):
    pass


@dataclass(frozen=True)
class Forecast:
    """Of some windows of a table. Values are `B N h`, in the unit and the precision of the target.

    The members have run already, so asking for another quantile is cheap.
    """

    table: Table
    cutoffs: Cutoffs
    # One model has one term, and a search's average has more. Each has a blend for every batch.
    terms: Sequence[tuple[float, Sequence[Blend]]]
    # Past the model's own horizon, it gives the growth of the errors' variance at each step.
    growth: Callable[[], np.ndarray] | None
    bounds: Bounds
    dependence: Dependence | None

    @classmethod
    def average(cls, weighted: Sequence[tuple[float, Forecast]]) -> Forecast:
        terms = [(weight * own, blends) for weight, each in weighted for own, blends in each.terms]
        return replace(weighted[0][1], terms=terms)

    @property
    def blends(self) -> Sequence[Blend]:
        """Those of the first model."""
        return self.terms[0][1]

    @property
    def readout(self) -> PointReadout:
        return self.blends[0].readout

    @property
    def ids(self) -> pd.Index:
        """The series of each window, flattened."""
        ids = pd.RangeIndex(len(self.table)) if self.table.ids is None else self.table.ids
        return ids.take(self.cutoffs.series.ravel())

    @property
    def times(self) -> pd.Index:
        """The time of each value, flattened. The table must hold the horizons' rows."""
        assert self.table.times is not None
        return self.table.times.take((self.cutoffs.rows[..., None] + np.arange(self.h)).ravel())

    @property
    def h(self) -> int:
        return self.blends[0].h

    @property
    def floor(self) -> np.ndarray:
        """`B N`: what no value goes below."""
        return torch.cat([blend.floor for blend in self.blends]).numpy()

    @property
    def is_bounded(self) -> bool:
        """Bounds are in the data's own units, so whoever has scaled the table applies them."""
        return self.bounds != Bounds() and self.table.has_own_units

    @property
    def limits(self) -> Limits:
        """`B N h`: the user's bounds."""
        return (self.bounds if self.is_bounded else Bounds()).at(self.table, self.cutoffs, self.h)

    @property
    def point(self) -> np.ndarray:
        """What the loss aims at, which is the median by default."""
        return self._bounded(self._averaged([0.5]), [0.5])[..., 0]

    @property
    def median(self) -> np.ndarray:
        return self._bounded(self._averaged([0.5]), [0.5])[..., int(self.readout.gives_quantiles)]

    @property
    @torch.no_grad()
    def mean(self) -> np.ndarray:
        terms = (w * torch.cat([b.mean() for b in blends]).numpy() for w, blends in self.terms)
        mean = sum(terms, np.zeros((), self.point.dtype))
        if not self.is_bounded:
            return mean
        if not self.readout.gives_quantiles:
            return self.limits.clip(mean[..., None])[..., 0]
        free = replace(self, bounds=Bounds()).quantiles(paths.LEVELS)
        return paths.changed_mean(mean, free, np.asarray, self.limits)

    def quantiles(self, levels: Sequence[float]) -> np.ndarray:
        """`B N h Q`."""
        if not self.readout.gives_quantiles:
            raise ValueError(
                f"The loss {type(self.readout.loss).__name__} gives no distribution. Use the "
                "default loss, MQLoss or a DistributionLoss, or fit with prediction_intervals."
            )
        return self.columns(levels)[..., 1 : 1 + len(levels)]

    def paths(
        self, count: int, levels: Sequence[float], seed: int | None, method: str | None = None
    ) -> np.ndarray:
        """`series paths h`, through these quantiles, for one window of each series.

        They follow the model's errors, unless `method` names one of NeuralForecast's.
        """
        table, rng, series = self.table, np.random.default_rng(seed), np.arange(len(self.table))
        values = self.quantiles(levels).reshape(len(table), self.h, -1)
        rows = self.cutoffs.rows.reshape(-1, 1) - table.indptr[:-1, None]
        marginals = paths.Marginals.of(
            table,
            Windows(rows, np.ones(rows.shape, bool), self.h),
            paths.regridded(values, levels),
            Limits(*(x.reshape(len(table), -1) for x in self.limits)),
            0 * series,
            table.static,
        )
        if method is None:
            scores = marginals.copula(self.dependence or Dependence(), count, rng).scores(series)
            drawn = marginals.at(scores, series[:, None])
        else:
            drawn = paths.neuralforecast_paths(levels, values, table, count, seed, method)
        return marginals.finished(drawn, series[:, None], rng)

    def columns(self, quantiles: Sequence[float] | None = None) -> np.ndarray:
        """`B N h Q` as NeuralForecast lays them out.

        They are the loss's own or, with `quantiles`, the point forecast, those and any parameters.
        """
        if not all(0 < quantile < 1 for quantile in quantiles or []):
            raise ValueError(
                f"Quantiles must lie between 0 and 1, and levels below 100; got {quantiles}."
            )
        values, readout = self._averaged(quantiles), self.readout
        levels = readout.column_levels(quantiles)
        if self.growth and readout.gives_quantiles and len(levels) > 1:
            bounds = [index for index, level in enumerate(levels) if level]
            own_h = self.blends[0].own_h
            wider = widened(values[..., bounds], self.median, self.growth(), own_h)
            values[..., bounds] = wider.clip(self.floor[..., None, None])
        return self._bounded(values, quantiles)

    def _bounded(self, values: np.ndarray, quantiles: Sequence[float] | None) -> np.ndarray:
        if self.is_bounded:  # a distribution's parameters come last, and stay as they are
            count = len(self.readout.column_levels(quantiles))
            values[..., :count] = self.limits.clip(values[..., :count])
        return values

    @torch.no_grad()
    def _averaged(self, quantiles: Sequence[float] | None) -> np.ndarray:
        first, *others = (
            weight * torch.cat([blend.columns(quantiles) for blend in blends]).numpy()
            for weight, blends in self.terms
        )
        if not np.isfinite(values := sum(others, first)).all():
            raise NotFiniteError(
                "The model gave forecasts that are not finite. Look for extreme values in the "
                "data, or fit again with a lower learning_rate."
            )
        return values
