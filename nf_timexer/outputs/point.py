"""The readout of a point loss. A readout turns network outputs into forecasts and a loss.

NeuralForecast's losses always see one series a window here, `(B N) h 1`. With one series the orders
in which they expect their outputs coincide, so joint models cannot mix up series and quantiles.
"""

from collections.abc import Sequence

import torch
from neuralforecast.losses import pytorch as losses
from torch import Tensor

from nf_timexer.data.batch import Batch
from nf_timexer.outputs.distributions import AnyLoss

MULTI_QUANTILE = (losses.MQLoss, losses.HuberMQLoss)
AIM_AT_MEAN = (losses.MSE, losses.RMSE, losses.FreDF)
AIM_AT_MEDIAN = (
    *(losses.MAE, losses.MAPE, losses.SMAPE, losses.MASE),
    *(losses.HuberLoss, losses.TukeyLoss),
)
AIM_AT_QUANTILE = (losses.QuantileLoss, losses.HuberQLoss)


def fold(values: Tensor) -> Tensor:
    """`B N time` to `(B N) time 1`."""
    return values.flatten(0, 1).unsqueeze(-1)


def unscaled(values: Tensor, batch: Batch) -> Tensor:
    loc, scale = batch.loc / batch.unit, batch.scale / batch.unit
    return torch.addcmul(loc.unsqueeze(-1), scale.unsqueeze(-1), values)


def point_score(loss: AnyLoss, forecast: Tensor, batch: Batch) -> Tensor:
    """Score a `B N h Q` forecast, given in `batch.unit`, with a point or quantile loss."""
    past = (batch.window.target * batch.scale + batch.loc) / batch.unit
    return plain_score(loss, forecast, batch.actual / batch.unit, batch.weight, past)


def plain_score(
    loss: AnyLoss, forecast: Tensor, actual: Tensor, weight: Tensor, past: Tensor
) -> Tensor:
    """The same for `B N h` targets and their weights, and the `B N L` look-back, in one unit."""
    forecast, actual, weight = forecast.flatten(0, 1), fold(actual), fold(weight)
    if isinstance(loss, losses.FreDF):
        actual = torch.where(weight > 0, actual, forecast.detach())  # its spectrum ignores the mask
    if isinstance(loss, (*MULTI_QUANTILE, losses.sCRPS)):
        forecast = forecast.unsqueeze(2)
    return loss(y=actual, y_hat=forecast, y_insample=fold(past), mask=weight)


class PointReadout:
    """One value a step, in the window's scale."""

    widens = gives_quantiles = False

    def __init__(self, loss: AnyLoss, widening: float) -> None:
        self.loss, self.widening = loss, widening
        self.outputs: int = loss.outputsize_multiplier

    @property
    def mixes(self) -> bool:
        """Whether the meaning of the columns is known, so that another forecast can join them."""
        known = (*AIM_AT_MEAN, *AIM_AT_MEDIAN, *AIM_AT_QUANTILE, *MULTI_QUANTILE)
        return self.gives_quantiles or isinstance(self.loss, known)

    def column_levels(self, quantiles: Sequence[float] | None) -> list[float | None]:
        """The quantile that each column of `forecast` aims at, or None for the mean.

        A distribution's parameters follow these columns, and are not listed.
        """
        if self.gives_quantiles:
            return [0.5, *(quantiles or [])]
        if isinstance(self.loss, AIM_AT_MEAN):
            return [None]
        return [getattr(self.loss, "q", 0.5)] * self.outputs

    def scaled(self, output: Tensor) -> Tensor:
        return output

    def forecast(
        self, output: Tensor, batch: Batch, quantiles: Sequence[float] | None = None
    ) -> Tensor:
        """`B N h K` outputs to `B N h Q` columns of the forecast frame, in `batch.unit`.

        The columns are the loss's own. If the readout `gives_quantiles` and some are asked for,
        they are the point forecast and then those.
        """
        return unscaled(self.scaled(output), batch)

    def located_columns(self, quantiles: Sequence[float] | None) -> list[int] | slice:
        """The columns of `forecast` that move with the level of the target."""
        return slice(None)

    def training_loss(self, output: Tensor, batch: Batch) -> Tensor:
        return point_score(self.loss, self.forecast(output, batch), batch)
