"""The predictive distribution for each history. Nothing is learnt beforehand, or kept after."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from nf_timexer.regression.covariates import leading_covariate, novelty
from nf_timexer.regression.history import History, mean
from nf_timexer.regression.priors import PRIORS, Priors
from nf_timexer.regression.seasons import Season
from nf_timexer.regression.sizes import Regression
from nf_timexer.regression.transform import BoxCox, restore
from nf_timexer.regression.zeros import zero_probability

# Errors are logistic, with this scale for a spread of 1.
LOGISTIC = 0.6


class Predictive(NamedTuple):
    """Zero with some probability, and otherwise logistic in Box-Cox units."""

    zero: Tensor  # ... h
    centre: Tensor  # ... h
    spread: Tensor  # ... h
    doubt: Tensor  # ... h, a further spread in the target's unit, where the covariates are new
    power: Tensor  # ... 1
    unit: Tensor  # ... 1
    deviation: Tensor  # ... 1, the mean absolute one of the history
    is_known: Tensor  # ... 1, whether the history has any observation

    def quantiles(self, levels: Tensor) -> Tensor:
        """`... h Q`, in the target's unit."""
        zero, centre, spread, doubt, power, unit, *_ = (values.unsqueeze(-1) for values in self)
        above = (levels - zero) / (1 - zero).clamp(min=1e-6)
        sizes = restore(centre + spread * LOGISTIC * above.logit(1e-6), power, unit)
        return sizes * (above > 0) + doubt * LOGISTIC * levels.logit()

    def widened(self, factor: float) -> "Predictive":
        return self._replace(spread=factor * self.spread)


def forecast(
    history: History,
    seasons: tuple[Season, ...],
    usual_spread: float = 0.0,
    seasonal: bool = True,
    priors: Priors = PRIORS,
) -> Predictive:
    """`usual_spread` stands in for that of a constant history. Unless `seasonal`, the seasons are
    fitted but left out of the forecast.
    """
    result = _hurdle(history, seasons, usual_spread, seasonal, priors)
    if history.historic.shape[1]:
        leader, lead = leading_covariate(history)
        if (led := lead[:, 0] > 0).any():
            informed = history._replace(
                future=torch.cat([history.future, leader], 1),
                neighbours=F.pad(history.neighbours, (0, 0, 0, 0, 0, 1), value=torch.nan),
            ).select(led)
            better = _hurdle(informed, seasons, usual_spread, seasonal, priors)
            reached = torch.arange(history.h) < lead[led]
            pairs = zip(result[:4], better, strict=False)  # the fields that have a value a step
            steps = [own.index_put((led,), new.where(reached, own[led])) for own, new in pairs]
            result = Predictive._make([*steps, *result[4:]])
    return result


def _hurdle(
    history: History, seasons: tuple[Season, ...], usual_spread: float, seasonal: bool, p: Priors
) -> Predictive:
    """One regression gives the chance of a zero, and another the size of what is not zero."""
    y, is_consecutive = history.target, history.is_consecutive[: history.rows]
    is_zero = (y <= 0) & history.nonnegative
    units = BoxCox(y.masked_fill(is_zero, torch.nan), history.nonnegative, is_consecutive)
    sizes = Regression(history._replace(target=units.scaled), seasons, p)
    centre = units.loc + units.scale * sizes.centre(seasonal)
    zero = torch.zeros(centre.shape)
    if (some := is_zero.any(1)).any():
        flags = history._replace(target=is_zero.float().masked_fill(y.isnan(), torch.nan))
        chance = zero_probability(flags.select(some), seasons, seasonal, p)
        zero = zero.index_put((some,), chance)
    deviation = mean((y - mean(y)).abs())
    doubt = novelty(history) * deviation.where(deviation > 0, usual_spread)
    spread, is_known = units.scale * sizes.spread(), (y == y).any(1, keepdim=True)
    return Predictive(zero, centre, spread, doubt, units.power, units.unit, deviation, is_known)
