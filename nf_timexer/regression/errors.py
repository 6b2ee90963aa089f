"""What a fitted regression's errors say of its forecast's spread, its tails and its mean."""

from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional as F

from nf_timexer.regression.history import History, Slots, average, magnitude, ordered
from nf_timexer.regression.seasons import Season
from nf_timexer.regression.sizes import Regression

# The tails are measured at these log odds. The first is that of the last decile.
TAIL_ODDS = torch.tensor([2.197, 2.6, 3.0, 3.5, 4.0, 5.0, 6.5])
# The noise has a size of its own in at most so many parts of the day or year, and of the week.
PARTS, PARTS_OF_A_WEEK = 12, 7
# The latest rows, over which the noise may have changed its size.
LATELY = 20


class Errors:
    """In the units of the scaled target."""

    def __init__(self, fit: Regression) -> None:
        self.fit, self.history = fit, fit.history
        self.usable = fit.history.seen * fit.is_ordinary
        self.sizes = magnitude(fit.innovations(fit.residuals))
        self.pattern = _seasonal_sizes(self.sizes, self.usable, fit.history, fit.seasons)
        self._measure_latest()

    def _measure_latest(self) -> None:
        fit, history, p = self.fit, self.history, self.fit.p
        sizes, count = self.sizes / self.pattern[:, : history.rows], fit.weights.sum(1, True)
        usual = ((sizes * fit.weights).sum(1, keepdim=True) + p.least_errors) / (count + 0.5)
        age = (history.time[fit.last] - history.time[: history.rows]).clamp(min=0)
        self.memory = p.volatility_age * (history.h - history.spare)
        newest, lately = (
            history.seen * (-(age / rows).clamp(max=40)).exp() for rows in (self.memory, LATELY)
        )
        # A change counts by how far it exceeds chance. It is measured on roots, to spare spikes.
        roots = sizes.sqrt()
        change = (average(roots, lately) / (average(roots, fit.weights) + 1e-9) + 0.3) / 1.3
        change, chance = change.log(), p.noise_change / (lately.sum(1, keepdim=True) + 1e-3)
        growth = (2.6 * change * (1 - chance / (change**2 + 1e-9)).relu()).exp()
        self.usual_size = usual * growth
        self.volatility = average(sizes, newest) / self.usual_size
        self.unit = (fit.posterior.noise.sqrt() * usual).sqrt() * growth
        self.unit = self.unit * (1 + p.few_rows / (count + 1))

    def spread(self) -> Tensor:
        """`B h`, about a standard deviation: the model's own, adjusted to its latest errors."""
        return self.unit * self.variance.sqrt() * self.widening(self.volatility)

    def widening(self, volatility: Tensor) -> Tensor:
        return (volatility + 0.02) ** self.fit.p.volatility

    @cached_property
    def variance(self) -> Tensor:
        """`B h`: from the coefficients, the innovations and the level's walk, over the noise's."""
        fit, p = self.fit, self.fit.p
        ahead, noise, walk = self._parts
        uncertain = (fit.posterior.covariance @ ahead * ahead).sum(1).clamp(min=0)
        return p.of_coefficients * uncertain + noise * (1 - fit.carry**2) + walk * fit.lead

    def covariance(self, steps: int) -> Tensor:
        """`B h steps`: likewise, of each step with each of the first."""
        fit, (ahead, noise, walk) = self.fit, self._parts
        lead, carry, size = fit.lead[..., None], fit.carry[..., None], noise.sqrt()[..., None]
        lasting = fit.ar[..., None] ** (lead - lead.mT[..., :steps]).abs()
        return (
            fit.p.of_coefficients * ahead.mT @ (fit.posterior.covariance @ ahead[..., :steps])
            + size * size.mT[..., :steps] * (lasting - carry * carry.mT[..., :steps])
            + walk[..., None] * lead.minimum(lead.mT[..., :steps])
        )

    @cached_property
    def _parts(self) -> tuple[Tensor, Tensor, Tensor]:
        """The columns over the horizon, the errors' variance there, and the level's for a step."""
        fit, rows, p = self.fit, self.history.rows, self.fit.p
        newest = fit.design.values.take_along_dim(fit.last[:, None], 2)
        walk = fit.posterior.group_variances[:, fit.design.named("level")][:, :1]
        # Where errors last, each holds the innovations of many steps.
        pattern = self.pattern[:, rows:] ** (2 - 2 * fit.ar**2)
        ahead = fit.design.values[..., rows:] - fit.carry[:, None] * newest
        return ahead, p.of_noise * pattern / (1 - fit.ar**2), p.of_level * walk

    def tails(self) -> Tensor:
        """`B 2 knots`: by how much the residuals reach past a logistic tail, below and above."""
        residuals = self.fit.unexplained / self.pattern[:, : self.history.rows]
        rising = ordered(residuals.masked_fill(self.usable == 0, torch.inf))
        last = (self.usable.sum(1, keepdim=True) - 1).relu()
        # The most extreme is left out, since one odd value must not shape every forecast.
        ranks = (last * (-TAIL_ODDS).sigmoid()).round().clamp(min=1).minimum(last).long()
        low, high = (rising.gather(1, x).nan_to_num(0, 0) for x in (ranks, last.long() - ranks))
        logistic = (high - low)[:, :1].relu() * (TAIL_ODDS / TAIL_ODDS[0] - 1) / 2
        sides = torch.stack([low[:, :1] - low, high - high[:, :1]], 1)
        return (sides - logistic[:, None]).cummax(2).values


def tail_at(tails: Tensor, odds: Tensor) -> Tensor:
    """`... h Q`: what `... 2 knots` tails add to the quantiles with these log odds."""
    total = torch.zeros(odds.shape)
    for sign, side in zip((-1, 1), tails.diff().unbind(-2), strict=True):
        reached = F.hardtanh((sign * odds[..., None] - TAIL_ODDS[:-1]) / TAIL_ODDS.diff(), 0, 1)
        total = total + sign * (reached * side[..., None, None, :]).sum(-1)
    return total


def _seasonal_sizes(
    sizes: Tensor, usable: Tensor, history: History, seasons: tuple[Season, ...]
) -> Tensor:
    """`B T+h`: the noise's size at each row's part of each season, over its usual size."""
    pattern, past = torch.ones(len(sizes), len(history.time)), slice(history.rows)
    for index, season in enumerate(seasons):
        if season.kind in ("month", "detected"):
            continue
        parts = min(round(season.slots), PARTS_OF_A_WEEK if season.kind == "week" else PARTS)
        part = history.positions[:, index] * (parts / season.slots) + 1e-3
        slots = Slots((part * (part < parts)).long(), parts)
        roots = (sizes / pattern[:, past]).sqrt()
        roots = roots / (average(roots, usable) + 1e-9) - 1
        total, count = slots.sums(roots * usable), slots.sums(usable)
        # Each part is a random effect, whose variance is what chance does not explain.
        doubt = average(roots**2, usable) / (count + 1e-3)
        means = total / (count + 1e-3)
        signal = average(means**2 - 2 * doubt, count).relu()
        factors = (1 + means * signal / (signal + doubt + 1e-9)).clamp(min=0.3) ** 2
        # One year cannot tell a season from a passing spell.
        trust = (history.length / season.period - 1).clamp(0, 1)
        pattern = pattern * slots.spread((factors / average(factors, count + 1e-3)) ** trust)
    return pattern
