"""Widens a network's intervals to match the errors that it makes on held-out rows.

On little data a network overfits, and its intervals shrink to its training errors. Its errors on
new rows change little with further training, so they are recorded before the held-out rows train,
and the later intervals are widened to fit them.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from nf_timexer.outputs.quantiles import normal_quantile
from nf_timexer.outputs.readouts import readout_for
from nf_timexer.training.check import Check

LEVELS = torch.tensor([0.1, 0.5, 0.9], dtype=torch.float64)
# In standard deviations of a window.
WIDENINGS = [0.0, *np.geomspace(0.005, 5, 90)]
# On ample data, errors do fall a little after they are recorded. So a widening is dropped if it is
# under both of these: in the same unit, and as a fraction of the width.
SLIGHT, SLIGHT_SHARE = 0.05, 0.3


class Intervals(NamedTuple):
    """Forecasts of the held-out rows, each in its series' standard deviations."""

    errors: Tensor  # B N h 1, of the median
    offsets: Tensor  # B N h Q, of each quantile from the median
    scales: Tensor  # B N 1 1, of the window
    weights: Tensor  # B N h 1

    def widened(self, widening: float) -> Tensor:
        return self.offsets + widening * self.scales * normal_quantile(LEVELS)

    def width(self, widening: float) -> float:
        return float((self.widened(widening).abs() * self.weights).sum())

    def pinball(self, widening: float) -> float:
        misses = self.errors - self.widened(widening)
        return float((misses * (LEVELS - (misses < 0).float()) * self.weights).sum())


class Calibration:
    """Follows one fit, on the windows of its check."""

    def __init__(self, check: Check, little_data: bool) -> None:
        self.check, self.little_data = check, little_data
        self.errors = torch.zeros(())
        # An earlier fit has trained on the held-out rows, so its width is kept as a lower bound.
        widening = float(check.predictor.widening)
        self.least_width = self._intervals().width(widening) if widening else 0.0

    def widening(self, rows_are_new: bool) -> float:
        """What best fits the present intervals to the errors from when the rows were last new."""
        intervals = self._intervals()
        self.errors = intervals.errors if rows_are_new else self.errors
        intervals = intervals._replace(errors=self.errors)
        wide_enough = [w for w in WIDENINGS if intervals.width(w) >= self.least_width]
        best = min(wide_enough or WIDENINGS[-1:], key=intervals.pinball)
        slight = best < SLIGHT and intervals.width(best) < (1 + SLIGHT_SHARE) * intervals.width(0)
        return 0.0 if slight and not self.little_data else best

    @torch.no_grad()
    def _intervals(self) -> Intervals:
        backtest, plain = self.check.backtest, readout_for(self.check.predictor.loss)
        forecast = self.check.forecast()
        outputs = [replace(blend.network[0], readout=plain) for blend in forecast.blends]
        quantiles = torch.cat([output.columns(LEVELS.tolist())[..., 1:4] for output in outputs])
        scales = torch.cat([output.batch.scale.cpu() for output in outputs])
        errors = backtest.actual - torch.from_numpy(forecast.median)
        columns = errors[..., None], quantiles - quantiles[..., 1:2], scales[..., None]
        errors, offsets, scales = (values / backtest.unit[..., None] for values in columns)
        return Intervals(errors, offsets, scales, backtest.weight[..., None])
