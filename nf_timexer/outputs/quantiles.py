"""The readouts of losses that give quantiles: those of NeuralForecast, and the default."""

from collections.abc import Sequence
from copy import copy
from functools import cached_property

import numpy as np
import torch
from scipy.special import ndtri
from torch import Tensor, nn
from torch.nn import functional as F

from nf_timexer.data.batch import Batch
from nf_timexer.data.normalisation import softened, standardise, unsoftened
from nf_timexer.outputs.distributions import AnyLoss
from nf_timexer.outputs.point import (
    PointReadout,
    point_score,
    unscaled,
)


def uncrossed(values: Tensor, levels: Sequence[float]) -> Tensor:
    """Sort the last axis into the order that `levels` have."""
    return values.sort(-1).values[..., np.argsort(np.argsort(levels)).tolist()]


def interpolated(values: Tensor, known: Sequence[float], wanted: Sequence[float]) -> Tensor:
    """Quantiles at other levels, on lines that are straight for a normal distribution.

    Past the outermost level, the line runs through that level and the middle one.
    """
    order = np.argsort(known)
    scores, asked, last = ndtri(np.asarray(known)[order]), ndtri(wanted), len(known) - 1
    upper = np.searchsorted(scores, asked).clip(1, last)
    lower = np.where(asked > scores[-1], last // 2, upper - 1)
    upper = np.where(asked < scores[0], (last + 1) // 2, upper)
    share = values.new_tensor((asked - scores[lower]) / (scores[upper] - scores[lower]))
    return values[..., order[lower].tolist()].lerp(values[..., order[upper].tolist()], share)


def normal_quantile(levels: Tensor) -> Tensor:
    """Through `erfinv`, since MPS has no `ndtri`."""
    return 2**0.5 * (2 * levels.clamp(1e-4, 1 - 1e-4) - 1).erfinv()


class QuantileReadout(PointReadout):
    """Several quantiles a step, sorted so that they never cross."""

    widens = True

    def __init__(self, loss: AnyLoss, widening: float) -> None:
        super().__init__(loss, widening)
        self.gives_quantiles = self.outputs > 1

    @cached_property
    def levels(self) -> list[float]:
        # Rounded, since the loss holds 0.1 as float32 and a user asks for it as float64.
        return [round(level, 6) for level in self.loss.quantiles.tolist()]

    def column_levels(self, quantiles: Sequence[float] | None) -> list[float | None]:
        return [0.5, *quantiles] if quantiles and self.gives_quantiles else [*self.levels]

    def scaled(self, output: Tensor) -> Tensor:
        quantiles = output.sort(-1).values[..., self.loss.quantiles.argsort().argsort()]
        return quantiles + self.widening * normal_quantile(self.loss.quantiles)

    def forecast(
        self, output: Tensor, batch: Batch, quantiles: Sequence[float] | None = None
    ) -> Tensor:
        scaled = self.scaled(output)
        if quantiles and self.gives_quantiles:
            scaled = interpolated(scaled, self.levels, [0.5, *quantiles])
        return unscaled(scaled, batch)


class ImplicitReadout(PointReadout):
    """A centre and a spread; the loss's own small network shapes the quantile function.

    That network only multiplies its input, so given the forecast itself it could not widen an
    interval around a value near the window's mean.
    """

    widens = gives_quantiles = True

    def __init__(self, loss: AnyLoss, widening: float) -> None:
        super().__init__(loss, widening)
        self.outputs = 2

    def _at(self, output: Tensor, levels: Tensor) -> Tensor:
        """`B N h Q`, for `levels` of that shape or of `Q` alone."""
        centre, spread = output.split(1, -1)
        learnt = self.loss.output_layer(1 + self.loss.quantile_layer(levels.unsqueeze(-1)))
        normal = normal_quantile(levels)
        return centre + F.softplus(spread) * (normal + learnt.squeeze(-1)) + self.widening * normal

    def scaled(self, output: Tensor) -> Tensor:
        return self._at(output, output.new_full([1], 0.5))

    def forecast(
        self, output: Tensor, batch: Batch, quantiles: Sequence[float] | None = None
    ) -> Tensor:
        levels = [0.5, *(quantiles or [])]
        return unscaled(uncrossed(self._at(output, output.new_tensor(levels)), levels), batch)

    def training_loss(self, output: Tensor, batch: Batch) -> Tensor:
        # Drawn on the CPU, since MPS has no beta distribution.
        beta = torch.distributions.Beta(self.loss.concentration1, self.loss.concentration0)
        levels = beta.sample((*output.shape[:3], 1)).to(output.device)
        at_levels = copy(self.loss)
        at_levels.q = levels.flatten(0, 1)
        return point_score(at_levels, unscaled(self._at(output, levels), batch), batch)


class DefaultLoss(nn.Module):
    """The pinball loss at these levels, which trains a model that was given no loss."""

    outputsize_multiplier = 3
    is_distribution_output = False

    def __init__(self) -> None:
        super().__init__()
        self.levels = nn.Buffer(torch.arange(1, 10) / 10, persistent=False)


class DefaultReadout(PointReadout):
    """A median and a logistic spread on each side, on a scale that compresses spikes."""

    widens = gives_quantiles = True

    def _at(self, output: Tensor, levels: Tensor) -> Tensor:
        median, below, above = output.split(1, -1)
        spread = F.softplus(torch.where(levels < 0.5, below, above))
        return median + 0.55 * (levels / (1 - levels)).log() * spread

    def forecast(
        self, output: Tensor, batch: Batch, quantiles: Sequence[float] | None = None
    ) -> Tensor:
        levels = output.new_tensor([0.5, *(quantiles or [])])
        scaled = unsoftened(self._at(output, levels)) + self.widening * normal_quantile(levels)
        return unscaled(scaled, batch)

    def training_loss(self, output: Tensor, batch: Batch) -> Tensor:
        """Softened, so that a spike cannot take over; and weighted back to the series' own unit."""
        actual, levels = (
            softened(standardise(batch.actual, batch.loc, batch.scale)),
            self.loss.levels,
        )
        errors = actual.unsqueeze(-1) - self._at(output, levels)
        pinball = 2 * torch.maximum(levels * errors, (levels - 1) * errors).mean(-1)
        weight = batch.weight * (batch.scale / batch.unit).clamp(max=3)
        return (pinball * weight).sum() / batch.weight.sum().clamp(min=1e-12)
