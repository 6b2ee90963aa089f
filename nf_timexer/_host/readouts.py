"""What a network's outputs mean under each family of the host's losses.

The host's losses always see one series a window here, `(B N) h 1`. With one series the orders in
which they expect their outputs coincide, so joint models cannot mix up series and quantiles.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from neuralforecast.losses import pytorch as losses
from torch import Tensor
from torch.nn import functional as F

from nf_timexer._host.distributions import Family, HostLoss, family_of
from nf_timexer._host.scaling import Batch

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


def normal_quantile(levels: Tensor | float) -> Tensor:
    return torch.special.ndtri(torch.as_tensor(levels).clamp(1e-4, 1 - 1e-4))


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

    widens = False

    def __init__(self, loss: HostLoss, widening: float) -> None:
        self.loss, self.widening = loss, widening
        self.outputs: int = loss.outputsize_multiplier

    def scaled(self, output: Tensor) -> Tensor:
        return output

    def forecast(
        self, output: Tensor, batch: Batch, quantiles: Sequence[float] | None = None
    ) -> Tensor:
        """`B N h K` outputs to `B N h Q` columns of the forecast frame, in `batch.unit`."""
        loc, scale = batch.loc / batch.unit, batch.scale / batch.unit
        return torch.addcmul(loc.unsqueeze(-1), scale.unsqueeze(-1), self.scaled(output))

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

    def scaled(self, output: Tensor) -> Tensor:
        quantiles = output.sort(-1).values[..., self.loss.quantiles.argsort().argsort()]
        return quantiles + self.widening * normal_quantile(self.loss.quantiles)

    def quantiles(self, output: Tensor, batch: Batch) -> tuple[list[float], Tensor]:
        return self.loss.quantiles.tolist(), self.forecast(output, batch)

    def validation_loss(self, output: Tensor, batch: Batch, valid_loss: HostLoss) -> Tensor:
        ranks = valid_loss.quantiles.argsort().argsort()
        return point_score(
            valid_loss, self.forecast(output, batch).sort(-1).values[..., ranks], batch
        )

    def median(self, output: Tensor, batch: Batch) -> Tensor:
        if 0.5 not in (quantiles := self.loss.quantiles.tolist()):
            raise ValueError(
                f"A longer h feeds back the median, but the loss has the quantiles {quantiles}. "
                "Add 0.5 to them, or train with the longer h."
            )
        return self.forecast(output, batch)[..., quantiles.index(0.5)]

    def centre_loss(self) -> HostLoss | None:
        return losses.MAE() if 0.5 in self.loss.quantiles.tolist() else None

    def centre(self, output: Tensor) -> Tensor:
        return self.scaled(output)[..., self.loss.quantiles.tolist().index(0.5)]


class ImplicitReadout(PointReadout):
    """A centre and a spread; the loss's own small network shapes the quantile function.

    That network only multiplies its input, so given the forecast itself it could not widen an
    interval around a value near the window's mean.
    """

    widens = True

    def __init__(self, loss: HostLoss, widening: float) -> None:
        super().__init__(loss, widening)
        self.outputs = 2

    @contextmanager
    def _at(self, level: float) -> Iterator[None]:
        asked = self.loss.q, self.loss.output_names
        self.loss.update_quantile([level])
        yield
        self.loss.q, self.loss.output_names = asked

    def scaled(self, output: Tensor) -> Tensor:
        centre, spread = output.flatten(0, 1).split(1, -1)
        learnt = self.loss.domain_map(torch.ones_like(centre))
        normal = normal_quantile(self.loss.q)
        quantile = centre + F.softplus(spread) * (normal + learnt) + self.widening * normal
        return quantile.unflatten(0, output.shape[:2])

    def training_loss(self, output: Tensor, batch: Batch) -> Tensor:
        self.loss.has_predicted = self.loss.has_sampled = False  # draw levels, on today's device
        return super().training_loss(output, batch)

    def validation_loss(self, output: Tensor, batch: Batch, valid_loss: HostLoss) -> Tensor:
        scores = []
        for level in (0.1, 0.3, 0.5, 0.7, 0.9):
            self.loss.update_quantile([level])
            valid_loss.update_quantile([level])
            scores.append(super().validation_loss(output, batch, valid_loss))
        return torch.stack(scores).mean()

    def median(self, output: Tensor, batch: Batch) -> Tensor:
        with self._at(0.5):
            return super().median(output, batch)

    def quantiles(self, output: Tensor, batch: Batch) -> tuple[list[float], Tensor]:
        columns = []
        for level in CALIBRATED_LEVELS:
            with self._at(level):
                columns.append(self.forecast(output, batch))
        return CALIBRATED_LEVELS, torch.cat(columns, -1)

    def centre_loss(self) -> HostLoss | None:
        return losses.MAE()

    def centre(self, output: Tensor) -> Tensor:
        with self._at(0.5):
            return self.scaled(output)[..., 0]

    def moved(self, output: Tensor, shift: Tensor) -> Tensor:
        return _added(output, shift, 0)


class DistributionReadout(PointReadout):
    """The parameters of a distribution. Its mean and quantiles are computed, not sampled."""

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
