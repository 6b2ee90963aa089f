"""The regression's predictive distribution."""

from typing import NamedTuple

from torch import Tensor

from nf_timexer.regression.errors import TAIL_ODDS, tail_at
from nf_timexer.regression.transform import restore

# Errors are logistic, with this scale for a spread of 1.
LOGISTIC = 0.6


class Predictive(NamedTuple):
    """Zero with some probability, and otherwise logistic in Box-Cox units, with longer tails."""

    zero: Tensor  # ... h
    centre: Tensor  # ... h
    spread: Tensor  # ... h
    doubt: Tensor  # ... h, a further spread in the target's unit, where the covariates are new
    rarity: Tensor  # ... h, in spreads: the size of the effects that a network has hardly met
    # ... h, what the covariates with a declared direction add to `centre` and the zero's log odds
    declared: Tensor
    declared_zero: Tensor
    is_limited: Tensor  # ... h, whether a covariate lies too far out to be followed
    power: Tensor  # ... 1
    unit: Tensor  # ... 1
    tails: Tensor  # ... 2 knots
    skew: Tensor  # ... 1, the mean less the median, as a share of the median for an amount
    deviation: Tensor  # ... 1, the mean absolute one of the history
    is_known: Tensor  # ... 1, whether the history has any observation

    def quantiles(self, levels: Tensor) -> Tensor:
        """`... h Q`, in the target's unit."""
        zero, centre, spread, doubt, power, unit = (
            values.unsqueeze(-1) for values in (*self[:4], self.power, self.unit)
        )
        above = (levels - zero) / (1 - zero).clamp(min=1e-6)
        odds = above.logit(1e-6)
        scaled = centre + spread * LOGISTIC * odds
        if (odds.abs() > TAIL_ODDS[0] + 1e-3).any():
            scaled = scaled + tail_at(self.tails, odds)
        sizes = _beside_zeros(restore(scaled, power, unit), zero)
        return sizes * (above > 0) + doubt * LOGISTIC * levels.logit()

    def mean(self) -> Tensor:
        """`... h`."""
        median = restore(self.centre, self.power, self.unit)
        size = median + self.skew * median.where(self.power < 1, 1.0)
        return (1 - self.zero) * _beside_zeros(size, self.zero)

    def widened(self, factor: float) -> Predictive:
        return self._replace(spread=factor * self.spread)

    def planned(self) -> Predictive:
        """With the declared effects. Without them, those covariates keep their recent values."""
        zero = (self.zero.logit() + self.declared_zero).sigmoid()
        return self._replace(zero=zero, centre=self.centre + self.declared)


def _beside_zeros(sizes: Tensor, zero: Tensor) -> Tensor:
    """They are not negative, or a higher chance of zero would raise the forecast."""
    return sizes.where(zero == 0, sizes.relu())


BY_STEP = Predictive._fields.index("power")  # the fields before this have a value for each step
