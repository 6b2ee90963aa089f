"""The weighted average of the network and the regression, for one batch of windows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from nf_timexer.inference.network_output import NetworkOutput
from nf_timexer.outputs.point import PointReadout
from nf_timexer.regression.forecast import Predictive

# A mean is that of these quantiles.
GRID = [(i + 0.5) / 40 for i in range(40)]


@dataclass(frozen=True)
class Blend:
    """The regression's weight at each step has the odds of `weight`, times `odds`."""

    network: Sequence[NetworkOutput]  # one for each of the model's own horizons
    h: int
    floor: Tensor  # B N
    regression: Predictive | None = None
    weight: float = 0.0
    odds: Tensor | float = 1.0  # B N h

    @property
    def readout(self) -> PointReadout:
        return self.network[0].readout

    @property
    def own_h(self) -> int:
        """The horizon that the network was trained for."""
        return self.network[0].values.shape[2]

    def widened(self, factor: float) -> "Blend":
        """With each member's spread times this."""
        network = [replace(block, width=factor * block.width) for block in self.network]
        regression = self.regression and self.regression.widened(factor)
        return replace(self, network=network, regression=regression)

    def weights(self) -> Tensor:
        """`B N h`: the regression's. Where a history has no observation, it has nothing to say."""
        if self.regression is None:
            return torch.zeros(*self.floor.shape, self.h)
        share = self.weight * self.odds
        return (self.regression.is_known * share / (share + (1 - self.weight))).expand(
            -1, -1, self.h
        )

    def network_columns(self, quantiles: Sequence[float] | None) -> Tensor:
        return torch.cat([block.columns(quantiles) for block in self.network], 2)[:, :, : self.h]

    def regression_columns(self, quantiles: Sequence[float] | None) -> Tensor:
        """At the levels of the network's columns. For a distribution, it is only a new centre."""
        assert self.regression
        is_distribution = self.readout.loss.is_distribution_output
        levels = (
            [0.5] if is_distribution else [x for x in self.readout.column_levels(quantiles) if x]
        )
        columns = self.regression.quantiles(torch.tensor(levels or GRID))
        return columns if levels else columns.mean(-1, keepdim=True)

    def columns(self, quantiles: Sequence[float] | None) -> Tensor:
        """`B N h Q`, as the readout describes them."""
        regression = self.regression and self.regression_columns(quantiles)
        return self.combined(self.network_columns(quantiles), regression, quantiles)

    def mean(self) -> Tensor:
        """`B N h`, if the loss aims at it or gives quantiles."""
        if self.readout.column_levels([0.5])[0] is None:
            return self.columns([0.5])[..., 0]
        return self.columns(GRID)[..., 1:].mean(-1)

    def combined(
        self, network: Tensor, regression: Tensor | None, quantiles: Sequence[float] | None
    ) -> Tensor:
        """The members' columns in one, so that other weights can be tried on the same columns."""
        columns, readout = network.clone(), self.readout
        if regression is not None:
            weights, regression = self.weights()[..., None].to(network), regression.to(network)
            if readout.loss.is_distribution_output:  # it moves, and keeps its shape
                shift = weights * (regression - network[..., :1])
                columns[..., readout.located_columns(quantiles)] += shift
            else:
                columns = network.lerp(regression, weights)
        floor = self.floor[..., None, None].to(columns)
        columns[..., : len(readout.column_levels(quantiles))].clamp_(min=floor)
        return columns

    def negative_log_likelihood(self, actual: Tensor, weight: Tensor) -> Tensor:
        """Of `B N h` targets under a distribution loss, over the model's own horizon."""
        output = self.network[0]
        batch = output.batch
        if self.regression is not None:  # moving the target down is moving the distribution up
            gaps = self.regression_columns(None)[..., 0] - self.network_columns([0.5])[..., 0]
            actual = actual - self.weights() * gaps
        actual, weight = ((actual - batch.origin) * (weight > 0)).float(), weight.float()
        scored = batch._replace(actual=actual.to(batch.loc), weight=weight.to(batch.loc))
        return self.readout.training_loss(output.values, scored)
