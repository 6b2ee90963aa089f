"""The weighted average of a model's members, for one batch of windows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from nf_timexer.inference.head_output import HeadOutput
from nf_timexer.inference.network_output import NetworkOutput
from nf_timexer.outputs.point import PointReadout
from nf_timexer.regression.predictive import Predictive

# The members, in the order of every first axis `M`. The head's two forms come last.
NETWORK, REGRESSION, HEADS = 0, 1, slice(2, None)
# Without the regression, a mean is that of these quantiles.
GRID = [(i + 0.5) / 100 for i in range(100)]
DECILES = [0.1, 0.9]


@dataclass(frozen=True)
class Blend:
    """Each member's weight at a step is in proportion to its usual one, times its `odds`."""

    network: Sequence[NetworkOutput]  # one for each of the model's own horizons
    h: int
    floor: Tensor  # B N
    regression: Predictive | None = None
    weight: float = 0.0  # the regression's
    head: HeadOutput | None = None
    head_shares: tuple[float, ...] = ()  # of what the regression leaves
    odds: Tensor | float = 1.0  # M B N h

    @property
    def readout(self) -> PointReadout:
        return self.network[0].readout

    @property
    def own_h(self) -> int:
        """The horizon that the network was trained for."""
        return self.network[0].values.shape[2]

    def widened(self, factor: float) -> Blend:
        """With each member's spread times this."""
        return replace(
            self,
            network=[replace(block, width=factor * block.width) for block in self.network],
            regression=self.regression and self.regression.widened(factor),
            head=self.head and self.head.widened(factor),
        )

    def weights(self) -> Tensor:
        """`M B N h`. A member that has nothing to go by gets none."""
        ones = torch.ones(*self.floor.shape, self.h, dtype=torch.float64)
        if not (self.regression and self.weight):
            return ones[None]
        heads = [share * self.head.has_say for share in self.head_shares] if self.head else []
        rest = torch.stack([(1 - sum(self.head_shares)) * ones, 0 * ones, *heads])
        weights = max(1 - self.weight, 1e-30) * rest / rest.sum(0)
        weights[REGRESSION] = self.weight * self.regression.is_known
        weights = weights * self.odds
        return weights / weights.sum(0)

    def network_columns(self, quantiles: Sequence[float] | None) -> Tensor:
        return torch.cat([block.columns(quantiles) for block in self.network], 2)[:, :, : self.h]

    def members(self, quantiles: Sequence[float] | None) -> Tensor:
        """`M B N h Q`: each member's columns. A distribution's members differ only in centre."""
        network, readout = self.network_columns(quantiles), self.readout
        if not (self.regression and self.weight):
            return network[None]
        levels = [x for x in readout.column_levels(quantiles) if x]
        is_distribution = readout.loss.is_distribution_output
        others = self.others(levels) if levels and not is_distribution else self._means()[..., None]
        if is_distribution:
            is_located = torch.zeros(network.shape[-1])
            is_located[readout.located_columns(quantiles)] = 1
            others = network + is_located * (others - network[..., :1])
        return torch.cat([network[None], others.to(network)])

    def others(self, levels: Sequence[float]) -> Tensor:
        """`M-1 B N h Q`: the quantiles of all members but the network."""
        assert self.regression
        wanted = torch.tensor(levels)
        heads = [self.head.quantiles(wanted)] if self.head else []
        return torch.cat([self.regression.quantiles(wanted)[None], *heads])

    def _means(self, medians: Tensor | None = None) -> Tensor:
        """Only the regression knows of spikes and zeros, so its mean moves with each median."""
        assert self.regression
        medians = self.others([0.5])[..., 0] if medians is None else medians
        own = self.regression.quantiles(torch.tensor([0.5]))[..., 0]
        return self.regression.mean() + (medians - own) * (1 - self.regression.zero) ** 2

    def mean(self) -> Tensor:
        """`B N h`, if the loss aims at it or gives quantiles."""
        if self.readout.column_levels([0.5])[0] is None:
            return self.columns([0.5])[..., 0]
        if not (self.regression and self.weight):
            return self.columns(GRID)[..., 1:].mean(-1)
        median = self.combined(self.members([0.5]), [0.5], planned=False)[..., 0]
        mean = self._means(median) + self._declared([None])[..., 0]
        return mean.to(median).clamp(min=self.floor[..., None].to(median))

    def columns(self, quantiles: Sequence[float] | None) -> Tensor:
        """`B N h Q`, as the readout describes them."""
        return self.combined(self.members(quantiles), quantiles)

    def combined(
        self, members: Tensor, quantiles: Sequence[float] | None, planned: bool = True
    ) -> Tensor:
        """The members' columns in one, so that other weights can be tried on the same columns."""
        levels = self.readout.column_levels(quantiles)
        columns = self._average(members)
        forecasts = columns[..., : len(levels)]
        if len(members) > 1 and self.readout.gives_quantiles and None not in levels:
            forecasts += self._longer_tails(
                forecasts, members[REGRESSION], [x for x in levels if x]
            )
        if planned and self.regression and self._has_declared_effects:
            forecasts += self._declared(levels)
        forecasts.clamp_(min=self.floor[..., None, None].to(columns))
        return columns

    def _average(self, members: Tensor) -> Tensor:
        """Taken around one member, so that a large level costs no precision."""
        weights = self.weights()[..., None].to(members)
        centre = members[REGRESSION if self.weight == 1 else NETWORK]
        return centre + (weights * (members - centre)).sum(0)

    def _longer_tails(self, columns: Tensor, regression: Tensor, levels: Sequence[float]) -> Tensor:
        """Past the deciles, the tails reach at least as far as the regression's measured ones."""
        wanted = torch.tensor(levels)
        side = (wanted > DECILES[1] + 1e-6).int() - (wanted < DECILES[0] - 1e-6).int()
        if not side.any():
            return torch.zeros(())
        members, nearest = self.members(DECILES), (3 + side.sign()) // 2
        own, theirs = (x[..., nearest] for x in (self._average(members), members[REGRESSION]))
        return side * (side * (regression - theirs - (columns - own))).relu()

    @property
    def _has_declared_effects(self) -> bool:
        assert self.regression
        return bool(self.regression.declared.any() or self.regression.declared_zero.any())

    def _declared(self, levels: Sequence[float | None]) -> Tensor:
        """`B N h Q`: what the covariates with a declared direction add. None is the mean."""
        assert self.regression
        wanted, is_mean = (
            torch.tensor(x) for x in zip(*((x or 0.5, not x) for x in levels), strict=True)
        )
        planned, usual = (
            each.mean()[..., None].where(is_mean, each.quantiles(wanted))
            for each in (self.regression.planned(), self.regression)
        )
        return planned - usual

    def negative_log_likelihood(self, actual: Tensor, weight: Tensor) -> Tensor:
        """Of `B N h` targets under a distribution loss, over the model's own horizon."""
        output, members = self.network[0], self.members([0.5])
        batch = output.batch
        # Moving the target down is moving the distribution up.
        actual = actual - (self._average(members) - members[NETWORK])[..., 0]
        actual, weight = ((actual - batch.origin) * (weight > 0)).float(), weight.float()
        scored = batch._replace(actual=actual.to(batch.loc), weight=weight.to(batch.loc))
        return self.readout.training_loss(output.values, scored)
