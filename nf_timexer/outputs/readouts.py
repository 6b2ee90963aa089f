"""What a network's outputs mean under each family of the host's losses.

The host's losses always see one series a window here, `(B N) h 1`. With one series the orders in
which they expect their outputs coincide, so joint models cannot mix up series and quantiles.
"""

from collections.abc import Sequence
from copy import copy
from functools import cached_property

import numpy as np
import torch
from neuralforecast.losses import pytorch as losses
from scipy.special import ndtri
from torch import Tensor
from torch.nn import functional as F

from nf_timexer.data.batch import Batch
from nf_timexer.outputs.distributions import Family, HostLoss, family_of

IMPLICIT = (losses.IQLoss, losses.HuberIQLoss)
MULTI_QUANTILE = (losses.MQLoss, losses.HuberMQLoss)
# Point losses that aim at the middle of what may happen, as the linear path does.
CENTRAL = (
    *(losses.MAE, losses.MSE, losses.RMSE, losses.MAPE, losses.SMAPE, losses.MASE),
    *(losses.HuberLoss, losses.TukeyLoss, losses.FreDF),
)
# Losses that give any quantile are calibrated on these.
CALIBRATED_LEVELS = [0.1, 0.5, 0.9]


def _fold(values: Tensor) -> Tensor:
    """`B N time` to `(B N) time 1`."""
    return values.flatten(0, 1).unsqueeze(-1)


def _added(output: Tensor, shift: Tensor, index: int) -> Tensor:
    return output.select_scatter(output[..., index] + shift, -1, index)


def _unscaled(values: Tensor, batch: Batch) -> Tensor:
    loc, scale = batch.loc / batch.unit, batch.scale / batch.unit
    return torch.addcmul(loc.unsqueeze(-1), scale.unsqueeze(-1), values)


def _uncrossed(values: Tensor, levels: Sequence[float]) -> Tensor:
    """Sort the last axis into the order that `levels` have."""
    return values.sort(-1).values[..., np.argsort(np.argsort(levels)).tolist()]


def _interpolated(values: Tensor, known: Sequence[float], wanted: Sequence[float]) -> Tensor:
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


def point_score(loss: HostLoss, forecast: Tensor, batch: Batch) -> Tensor:
    """Score a `B N h Q` forecast, given in `batch.unit`, with a point or quantile loss."""
    forecast, actual, weight = (
        forecast.flatten(0, 1),
        _fold(batch.actual / batch.unit),
        _fold(batch.weight),
    )
    if isinstance(loss, losses.TukeyLoss):
        # The host's version falls as the error grows towards c, so it rewards being wrong.
        closeness = (1 - ((actual - forecast) / loss.c) ** 2).clamp(min=0)
        return losses.weighted_average(loss.c**2 / 6 * (1 - closeness**3), weight)
    if isinstance(loss, losses.FreDF):
        actual = torch.where(weight > 0, actual, forecast.detach())  # its spectrum ignores the mask
    if isinstance(loss, (*MULTI_QUANTILE, losses.sCRPS)):
        forecast = forecast.unsqueeze(2)
    past = (batch.window.target * batch.scale + batch.loc) / batch.unit
    # MASE keeps each window's scale to itself only when the look-back has two axes.
    past = past.flatten(0, 1) if isinstance(loss, losses.MASE) else _fold(past)
    return loss(y=actual, y_hat=forecast, y_insample=past, mask=weight)


class PointReadout:
    """One value a step, in the window's scale."""

    widens = gives_quantiles = False

    def __init__(self, loss: HostLoss, widening: float) -> None:
        self.loss, self.widening = loss, widening
        self.outputs: int = loss.outputsize_multiplier

    def scaled(self, output: Tensor) -> Tensor:
        return output

    def forecast(
        self, output: Tensor, batch: Batch, quantiles: Sequence[float] | None = None
    ) -> Tensor:
        """`B N h K` outputs to `B N h Q` columns of the forecast frame, in `batch.unit`.

        The columns are the loss's own. If the readout `gives_quantiles` and some are asked for,
        they are the point forecast and then those.
        """
        return _unscaled(self.scaled(output), batch)

    def located_columns(self, quantiles: Sequence[float] | None) -> list[int] | slice:
        """The columns of `forecast` that move with the level of the target."""
        return slice(None)

    def training_loss(self, output: Tensor, batch: Batch) -> Tensor:
        return point_score(self.loss, self.forecast(output, batch), batch)

    def validation_loss(self, output: Tensor, batch: Batch, valid_loss: HostLoss) -> Tensor:
        return point_score(valid_loss, self.forecast(output, batch), batch)

    def median(self, output: Tensor, batch: Batch) -> Tensor:
        """`B N h`: what a longer horizon feeds back as history."""
        return self.forecast(output, batch)[..., 0]

    def quantiles(self, output: Tensor, batch: Batch) -> tuple[list[float], Tensor]:
        """Levels and their `B N h Q` forecasts, if the readout `widens`."""
        raise NotImplementedError

    def centre_loss(self) -> HostLoss | None:
        """What scores `centre`, or None if the outputs have none for a linear path to move."""
        return self.loss if isinstance(self.loss, CENTRAL) else None

    def centre(self, output: Tensor) -> Tensor:
        """`B N h`: the middle of the forecast, in the window's scale."""
        return output[..., 0]

    def moved(self, output: Tensor, shift: Tensor) -> Tensor:
        """The outputs whose whole forecast is higher by `shift`."""
        return output + shift.unsqueeze(-1)


class QuantileReadout(PointReadout):
    """Several quantiles a step, sorted so that they never cross."""

    widens = True

    def __init__(self, loss: HostLoss, widening: float) -> None:
        super().__init__(loss, widening)
        self.gives_quantiles = self.outputs > 1

    @cached_property
    def levels(self) -> list[float]:
        # Rounded, since the loss holds 0.1 as float32 and a user asks for it as float64.
        return [round(level, 6) for level in self.loss.quantiles.tolist()]

    def scaled(self, output: Tensor) -> Tensor:
        quantiles = output.sort(-1).values[..., self.loss.quantiles.argsort().argsort()]
        return quantiles + self.widening * normal_quantile(self.loss.quantiles)

    def forecast(
        self, output: Tensor, batch: Batch, quantiles: Sequence[float] | None = None
    ) -> Tensor:
        scaled = self.scaled(output)
        if quantiles and self.gives_quantiles:
            scaled = _interpolated(scaled, self.levels, [0.5, *quantiles])
        return _unscaled(scaled, batch)

    def quantiles(self, output: Tensor, batch: Batch) -> tuple[list[float], Tensor]:
        return self.levels, self.forecast(output, batch)

    def validation_loss(self, output: Tensor, batch: Batch, valid_loss: HostLoss) -> Tensor:
        forecast = _uncrossed(self.forecast(output, batch), valid_loss.quantiles.tolist())
        return point_score(valid_loss, forecast, batch)

    def median(self, output: Tensor, batch: Batch) -> Tensor:
        if 0.5 not in self.levels:
            raise ValueError(
                f"A longer h feeds back the median, but the loss has the quantiles {self.levels}. "
                "Add 0.5 to them, or train with the longer h."
            )
        return self.forecast(output, batch)[..., self.levels.index(0.5)]

    def centre_loss(self) -> HostLoss | None:
        return losses.MAE() if 0.5 in self.levels else None

    def centre(self, output: Tensor) -> Tensor:
        return self.scaled(output)[..., self.levels.index(0.5)]


class ImplicitReadout(PointReadout):
    """A centre and a spread; the loss's own small network shapes the quantile function.

    That network only multiplies its input, so given the forecast itself it could not widen an
    interval around a value near the window's mean.
    """

    widens = gives_quantiles = True

    def __init__(self, loss: HostLoss, widening: float) -> None:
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
        return _unscaled(_uncrossed(self._at(output, output.new_tensor(levels)), levels), batch)

    def _score(self, loss: HostLoss, output: Tensor, batch: Batch, levels: Tensor) -> Tensor:
        at_levels = copy(loss)
        at_levels.q = levels.flatten(0, 1)
        return point_score(at_levels, _unscaled(self._at(output, levels), batch), batch)

    def training_loss(self, output: Tensor, batch: Batch) -> Tensor:
        # Drawn on the CPU, since MPS has no beta distribution.
        beta = torch.distributions.Beta(self.loss.concentration1, self.loss.concentration0)
        levels = beta.sample((*output.shape[:3], 1)).to(output.device)
        return self._score(self.loss, output, batch, levels)

    def validation_loss(self, output: Tensor, batch: Batch, valid_loss: HostLoss) -> Tensor:
        levels = output.new_tensor([0.1, 0.3, 0.5, 0.7, 0.9]).view(-1, 1, 1, 1, 1)
        return torch.stack([self._score(valid_loss, output, batch, x) for x in levels]).mean()

    def quantiles(self, output: Tensor, batch: Batch) -> tuple[list[float], Tensor]:
        return CALIBRATED_LEVELS, self.forecast(output, batch, CALIBRATED_LEVELS)[..., 1:]

    def centre_loss(self) -> HostLoss | None:
        return losses.MAE()

    def centre(self, output: Tensor) -> Tensor:
        return self.scaled(output)[..., 0]

    def moved(self, output: Tensor, shift: Tensor) -> Tensor:
        return _added(output, shift, 0)


class DistributionReadout(PointReadout):
    """The parameters of a distribution. Its mean and quantiles are computed, not sampled."""

    gives_quantiles = True

    def __init__(self, loss: HostLoss, widening: float) -> None:
        super().__init__(loss, widening)
        self.family: Family = family_of(loss)
        self.widens = self.family.widens

    def _parameters(self, output: Tensor, batch: Batch) -> tuple[Tensor, ...]:
        loc, scale = _fold(batch.loc / batch.unit), _fold(batch.scale / batch.unit)
        parameters = self.family.parameters(self.loss.domain_map(output.flatten(0, 1)), loc, scale)
        return (
            self.family.widened(parameters, self.widening * scale) if self.widening else parameters
        )

    def forecast(
        self, output: Tensor, batch: Batch, quantiles: Sequence[float] | None = None
    ) -> Tensor:
        parameters = self._parameters(output, batch)
        columns = [self.family.summary(parameters, quantiles or self.loss.quantiles.tolist())]
        if self.loss.return_params:
            columns.append(torch.stack(parameters, -1).flatten(2))
        return torch.cat(columns, -1).unflatten(0, output.shape[:2])

    def located_columns(self, quantiles: Sequence[float] | None) -> list[int] | slice:
        count = 1 + len(quantiles or self.loss.quantiles)
        names = self.loss.param_names if self.loss.return_params else []
        means = [i for i, name in enumerate(names, count) if name.startswith(("-loc", "-mu"))]
        return [*range(count), *means]

    def training_loss(self, output: Tensor, batch: Batch) -> Tensor:
        if self.family.counts:
            batch = batch._replace(unit=torch.ones_like(batch.unit))
        else:
            # A history that has been constant so far has no density to score.
            varies = batch.scale > 0
            batch = batch._replace(
                weight=batch.weight * varies, scale=torch.where(varies, batch.scale, batch.unit)
            )
        parameters = self._parameters(output, batch)
        return self.loss(
            y=_fold(batch.actual / batch.unit), distr_args=parameters, mask=_fold(batch.weight)
        )

    def validation_loss(self, output: Tensor, batch: Batch, valid_loss: HostLoss) -> Tensor:
        if valid_loss.is_distribution_output:
            return self.training_loss(output, batch)
        if isinstance(valid_loss, (*MULTI_QUANTILE, losses.sCRPS)):
            scorer = valid_loss.mql if isinstance(valid_loss, losses.sCRPS) else valid_loss
            quantiles = scorer.quantiles.tolist()
            forecast = self.forecast(output, batch, quantiles)[..., 1 : 1 + len(quantiles)]
        else:
            forecast = self.forecast(output, batch, [0.5])[..., :1]
        return point_score(valid_loss, forecast, batch)

    def median(self, output: Tensor, batch: Batch) -> Tensor:
        return self.forecast(output, batch, [0.5])[..., 1]

    def quantiles(self, output: Tensor, batch: Batch) -> tuple[list[float], Tensor]:
        unscaled = batch._replace(unit=torch.ones_like(batch.unit))  # counts have only one unit
        forecast = self.forecast(output, unscaled, CALIBRATED_LEVELS) / batch.unit.unsqueeze(-1)
        return CALIBRATED_LEVELS, forecast[..., 1 : 1 + len(CALIBRATED_LEVELS)]

    def centre_loss(self) -> HostLoss | None:
        return self.family.centre_loss and self.family.centre_loss()

    def centre(self, output: Tensor) -> Tensor:
        return output[..., self.family.centre]

    def moved(self, output: Tensor, shift: Tensor) -> Tensor:
        return _added(output, shift, self.family.centre)


def readout_for(loss: HostLoss, widening: float = 0.0) -> PointReadout:
    """`widening` is added to a forecast's standard deviation, in those of its window."""
    if loss.is_distribution_output:
        return DistributionReadout(loss, widening)
    if isinstance(loss, IMPLICIT):
        return ImplicitReadout(loss, widening)
    return (QuantileReadout if isinstance(loss, MULTI_QUANTILE) else PointReadout)(loss, widening)
