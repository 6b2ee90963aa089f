"""From histories to their predictive distributions."""

from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from nf_timexer.regression import plans
from nf_timexer.regression.errors import Errors
from nf_timexer.regression.history import History, average, mean
from nf_timexer.regression.leaders import with_leaders
from nf_timexer.regression.predictive import BY_STEP, Predictive
from nf_timexer.regression.priors import PRIORS, Priors
from nf_timexer.regression.seasons import Season
from nf_timexer.regression.sizes import Regression
from nf_timexer.regression.transform import BoxCox
from nf_timexer.regression.zeros import Zeros

# A change of 1 in the chance of a zero counts as an effect of so many spreads.
SPREADS_OF_A_ZERO = 10.0
MOST_DOUBT = 8.0  # in mean absolute deviations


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
    result = hurdle(history, seasons, usual_spread, seasonal, priors).predictive
    if history.historic.shape[1]:
        informed, lead = with_leaders(history)
        if (led := lead[:, 0] > 0).any():
            better = hurdle(informed.select(led), seasons, usual_spread, seasonal, priors)
            reached = torch.arange(history.h) < lead[led]
            pairs = zip(result[:BY_STEP], better.predictive, strict=False)
            steps = [own.index_put((led,), new.where(reached, own[led])) for own, new in pairs]
            result = Predictive._make([*steps, *result[BY_STEP:]])
    return result


class Hurdle(NamedTuple):
    predictive: Predictive
    units: BoxCox
    errors: Errors


def hurdle(
    planned: History, seasons: tuple[Season, ...], usual_spread: float, seasonal: bool, p: Priors
) -> Hurdle:
    """One regression gives the chance of a zero, and another the size of what is not zero."""
    units, y = BoxCox(planned), planned.target
    scaled = replace(planned, target=units.scaled, shared_in_units=units.of_shared)
    usual = plans.with_recent_values(scaled)
    sizes = Regression(plans.limited(usual, plans.MARGIN), seasons, p)
    centre, rare, errors = sizes.centre(seasonal), sizes.rare_effects(), Errors(sizes)

    novelty = F.pad(plans.novelty(replace(usual, target=y)), (0, 0, 0, 1)).amax(1)
    if (is_new := (novelty > 0).any(1, keepdim=True)).any():
        effect = is_new * sizes.effect_of(plans.limited(usual, plans.FARTHEST, False), True)
        effect = _without_compounding(effect, centre, units)
        centre, rare = centre + effect, rare + effect
    declared = torch.zeros_like(centre)
    if planned.recent is not None:
        declared = plans.declared_effects(scaled, sizes.effect_of)
        declared = _without_compounding(declared, centre, units)

    zero, rare_zero, declared_zero = _zeros(planned, units.is_zero, seasons, seasonal, p)
    spread, deviation = errors.spread(), mean((y - mean(y)).abs())
    beyond = plans.novelty(planned).nan_to_num(posinf=0.0) + plans.MARGIN
    predictive = Predictive(
        zero,
        units.loc + units.scale * centre,
        units.scale * spread,
        novelty.clamp(max=MOST_DOUBT) * deviation.where(deviation > 0, usual_spread),
        rare.abs() / spread + SPREADS_OF_A_ZERO * rare_zero,
        units.scale * declared,
        declared_zero,
        (beyond > plans.FARTHEST).any(1),
        units.power,
        units.unit,
        units.scale[..., None] * errors.tails(),
        _skew(units, sizes, errors.usable),
        deviation,
        (y == y).any(1, keepdim=True),
    )
    return Hurdle(predictive, units, errors)


def _zeros(
    history: History, is_zero: Tensor, seasons: tuple[Season, ...], seasonal: bool, p: Priors
) -> list[Tensor]:
    """`B h` each: the chance of a zero, the part of it that is rare, and the declared effects."""
    found = [torch.zeros(len(is_zero), history.h)] * 3
    if not (some := is_zero.any(1)).any():
        return found
    flags = is_zero.float().masked_fill(history.target.isnan(), torch.nan)
    history = replace(history, target=flags, shared=None).select(some)
    zeros = Zeros(plans.limited(plans.with_recent_values(history), plans.MARGIN), seasons, p)
    own = [
        zeros.chance() if seasonal else zeros.chance("season", "month day"),
        (zeros.chance() - zeros.chance("holiday", "month day")).abs(),
        plans.declared_effects(history, zeros.effect_of, -1),
    ]
    return [whole.index_put((some,), part) for whole, part in zip(found, own, strict=True)]


def _without_compounding(effect: Tensor, centre: Tensor, units: BoxCox) -> Tensor:
    """Once a continued effect has doubled an amount, it goes on in a straight line."""
    base = (units.loc / units.scale + centre).clamp(min=1e-6)  # in proportion to amount ** power
    doubling = base * (2**units.power - 1)
    further = (effect - doubling).relu() / (units.power * (base + doubling))
    straight = (base + doubling) * (1 + further) ** units.power - base
    return straight.float().where((effect > doubling) & (units.power < 1), effect)


def _skew(units: BoxCox, sizes: Regression, usable: Tensor) -> Tensor:
    """`B 1`: by how much the values exceeded their fitted medians, on average."""
    residuals, weights = sizes.unexplained * usable, sizes.weights * usable
    fitted = sizes.history.target.nan_to_num() - residuals
    # The most extreme on each side counts as the next, since it may be one odd value.
    low, high = (sign * (sign * residuals).topk(2).values[:, 1:] for sign in (-1, 1))
    medians = units.restored(fitted)
    excess = average(units.restored(fitted + residuals.clamp(low, high)) - medians, weights)
    return excess / average(medians, weights).where(units.power < 1, 1.0).clamp(min=1e-300)
