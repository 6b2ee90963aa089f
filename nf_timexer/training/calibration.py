"""Widens intervals to match the errors that a model makes on held-out rows.

On little data a network overfits, and its intervals shrink to its training errors. So some rows are
held out for the first steps, and the errors on them are recorded. Such errors change little with
further training, so those rows can then train too, and the final intervals are widened to fit the
recorded errors.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from nf_timexer import runtime
from nf_timexer.data.batch import Batch
from nf_timexer.inference.predictor import Predictor
from nf_timexer.outputs.quantiles import normal_quantile
from nf_timexer.outputs.readouts import readout_for

# In standard deviations of a window.
WIDENINGS = [0.0, *np.geomspace(0.005, 5, 90)]
# On ample data, errors do fall a little after they are recorded. So a widening is dropped if it is
# under both of these: in the same unit, and as a fraction of the width.
SLIGHT, SLIGHT_SHARE = 0.05, 0.3


class Intervals(NamedTuple):
    """Forecasts of the held-out rows, each in its series' standard deviations."""

    levels: Tensor  # Q
    errors: Tensor  # rows 1, of the middle quantile
    offsets: Tensor  # rows Q, of each quantile from the middle one
    scales: Tensor  # rows 1, of the row's window
    weights: Tensor  # rows 1

    def widened(self, widening: float) -> Tensor:
        return self.offsets + widening * self.scales * normal_quantile(self.levels)

    def width(self, widening: float) -> float:
        return float((self.widened(widening).abs() * self.weights).sum())

    def pinball(self, widening: float) -> float:
        misses = self.errors - self.widened(widening)
        return float((misses * (self.levels - (misses < 0).float()) * self.weights).sum())


class Calibration:
    """Follows one fit. `batches` gives the same windows at each call."""

    def __init__(
        self, predictor: Predictor, batches: Callable[[], Iterable[Batch]], little_data: bool
    ) -> None:
        self.predictor, self.batches, self.little_data = predictor, batches, little_data
        self.errors: Tensor | None = None
        # An earlier fit has trained on the held-out rows, so its width is kept as a lower bound.
        widening = float(predictor.widening)
        self.least_width = self._forecast().width(widening) if widening else 0.0

    def note_errors(self) -> None:
        """Call this before training reaches the held-out rows."""
        self.errors = self._forecast().errors

    def widening(self) -> float:
        """The widening that best fits the present intervals to the recorded errors."""
        intervals = self._forecast()
        if self.errors is not None:  # or else the fit stopped early, and the holdout is still new
            intervals = intervals._replace(errors=self.errors)
        wide_enough = [w for w in WIDENINGS if intervals.width(w) >= self.least_width]
        best = min(wide_enough or WIDENINGS[-1:], key=intervals.pinball)
        slight = best < SLIGHT and intervals.width(best) < (1 + SLIGHT_SHARE) * intervals.width(0)
        return 0.0 if slight and not self.little_data else best

    @torch.no_grad()
    def _forecast(self) -> Intervals:
        predictor, parts = self.predictor, []
        with runtime.evaluation_mode(predictor):
            for batch in self.batches():
                batch = batch.to(predictor.device)
                levels, quantiles = readout_for(predictor.loss).quantiles(predictor(batch), batch)
                middle = quantiles[..., np.abs(np.array(levels) - 0.5).argmin(), None]
                errors = (batch.actual / batch.unit).unsqueeze(-1) - middle
                scales = (batch.scale / batch.unit).unsqueeze(-1).expand_as(errors)
                columns = errors, quantiles - middle, scales, batch.weight.unsqueeze(-1)
                parts.append([column[batch.weight > 0].cpu() for column in columns])
        return Intervals(torch.tensor(levels), *map(torch.cat, zip(*parts, strict=True)))
