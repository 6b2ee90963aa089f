"""The readout of a distribution, and the choice of a readout for a loss."""

from collections.abc import Sequence

import torch
from neuralforecast.losses import pytorch as losses
from torch import Tensor

from nf_timexer.data.batch import Batch
from nf_timexer.outputs.distributions import AnyLoss, Family, family_of
from nf_timexer.outputs.point import (
    MULTI_QUANTILE,
    PointReadout,
    fold,
)
from nf_timexer.outputs.quantiles import (
    DefaultLoss,
    DefaultReadout,
    ImplicitReadout,
    QuantileReadout,
)

IMPLICIT = (losses.IQLoss, losses.HuberIQLoss)


class DistributionReadout(PointReadout):
    """The parameters of a distribution. Its mean and quantiles are computed, not sampled."""

    gives_quantiles = True

    def __init__(self, loss: AnyLoss, widening: float) -> None:
        super().__init__(loss, widening)
        self.family: Family = family_of(loss)
        self.widens = self.family.widens

    @property
    def mixes(self) -> bool:
        return self.family.shifts

    def column_levels(self, quantiles: Sequence[float] | None) -> list[float | None]:
        return [None, *(quantiles or self.loss.quantiles.tolist())]

    def _parameters(self, output: Tensor, batch: Batch) -> tuple[Tensor, ...]:
        loc, scale = fold(batch.loc / batch.unit), fold(batch.scale / batch.unit)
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
        count = len(self.column_levels(quantiles))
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
            y=fold(batch.actual / batch.unit), distr_args=parameters, mask=fold(batch.weight)
        )


def readout_for(loss: AnyLoss, widening: float = 0.0) -> PointReadout:
    """`widening` is added to a forecast's standard deviation, in those of its window."""
    if loss.is_distribution_output:
        return DistributionReadout(loss, widening)
    if isinstance(loss, DefaultLoss):
        return DefaultReadout(loss, widening)
    if isinstance(loss, IMPLICIT):
        return ImplicitReadout(loss, widening)
    return (QuantileReadout if isinstance(loss, MULTI_QUANTILE) else PointReadout)(loss, widening)
