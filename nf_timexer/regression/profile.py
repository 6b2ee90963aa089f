"""What comes back at the same point of a season, and is too sharp for its harmonics."""

import torch
from torch import Tensor

from nf_timexer.regression.history import History, Slots, average, magnitude
from nf_timexer.regression.priors import Priors
from nf_timexer.regression.seasons import Season

# An error counts for less the older it is, and fades over this many cycles.
CYCLES = 3


def seasonal_profile(
    errors: Tensor, usable: Tensor, history: History, seasons: tuple[Season, ...], p: Priors
) -> Tensor:
    """`B T+h`: a random effect for each position of each season, from the usable errors `B T`."""
    profile, age = torch.zeros(len(errors), len(history.time)), history.age[: history.rows]
    for index, season in sorted(enumerate(seasons), key=lambda each: each[1].period):
        if season.period <= season.slots:  # a date has a single row
            weights = usable * (-(age / (CYCLES * season.period)).clamp(max=20)).exp()
            left = errors - profile[:, : history.rows]
            profile = profile + _effects(left, weights, history.slots(index, season), p)
    return profile


def category_effects(errors: Tensor, usable: Tensor, history: History, p: Priors) -> Tensor:
    """`B T+h`: the same for each covariate that has too many categories for columns."""
    total = torch.zeros(len(errors), len(history.time))
    for codes in () if history.categories is None else history.categories.unbind(1):
        slots, weights = Slots(codes, int(codes.max()) + 1), usable * (codes[:, : history.rows] > 0)
        total = total + _effects(errors - total[:, : history.rows], weights, slots, p)
    return total


def _effects(errors: Tensor, weights: Tensor, slots: Slots, p: Priors) -> Tensor:
    """`B T+h`: each position's mean error, shrunk by how well the cycles agree on it."""
    count, total = slots.sums(weights) + 1e-6, slots.sums(weights * errors)
    means = total / count
    scatter = (slots.sums(weights * errors**2) - total * means).clamp(min=0)
    noise = 2 * average(magnitude(errors).sqrt(), weights) ** 4 + 1e-12
    # The covariance of errors that share a position, which no outlier may decide.
    limit = 4 * noise.sqrt()
    tamed = weights * limit * (errors / limit).tanh()
    pairs, products = (
        (slots.sums(x) ** 2).sum(1, keepdim=True) - (x**2).sum(1, keepdim=True)
        for x in (weights, tamed)
    )
    shared = (products / (pairs + 1)).relu()
    signal = shared + p.profile_peak * means**2
    # A large error may be an outlier, but hardly if it comes again.
    chance = p.profile_outlier * means**2 / (count + 0.1) ** 3
    doubt = (noise - shared).maximum(noise / 50) + chance + scatter / (count + 1)
    return slots.spread(means * signal / (signal + doubt / count))
