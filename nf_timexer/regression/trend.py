"""The columns for the level: a random walk, damped slopes and a straight line."""

import torch
from torch import Tensor

from nf_timexer.regression.design import Group
from nf_timexer.regression.history import History, mean
from nf_timexer.regression.priors import Priors
from nf_timexer.regression.seasons import Season


def trend_groups(history: History, seasons: tuple[Season, ...], p: Priors) -> list[Group]:
    age, lead, span = history.age, history.lead, history.span
    knots = _ladder(0, float(age[0]) + 1, 1.5)
    widths = knots.diff(dim=0)
    ramps = -((age - knots[:-1]) / widths).clamp(0, 1)
    walk = p.level * widths.T * (100 / span) ** p.level_span

    lengths = _ladder(4, 2.5 * (float(age[0]) + 1), 2.5)[:-1]
    slopes = 1 - (-lead / lengths).exp() - (age / lengths).clamp(max=1)
    bend = p.slope * (lengths.T / span) ** 2
    # A slope much longer than the history is left out, so that padding changes nothing.
    reached = ((2.5 * history.length / lengths.T - 1) / 1.5).clamp(0, 1)
    line = (history.time / history.length)[:, None]
    return [
        Group("constant", torch.ones(1, len(age)), 1e4),
        Group("level", ramps, walk, p.trend_dof),
        Group("slope", slopes, bend * reached + 1e-12, p.trend_dof),
        Group("line", line, (p.line * _straightness(history, seasons) ** 3).clamp(1e-9, 1e9)),
    ]


def _ladder(first: int, last: float, ratio: float) -> Tensor:
    """Whole ages in about this ratio, as a column."""
    ages = [first]
    while ages[-1] < last:
        ages.append(max(ages[-1] + 1, round(ages[-1] * ratio)))
    return torch.tensor(ages, dtype=torch.float32)[:, None]


def _straightness(history: History, seasons: tuple[Season, ...]) -> Tensor:
    """`B 1`: the variance that a straight line explains, over what it and the season leave."""
    time = history.time[: history.rows] + 0 * history.target
    x, y = time - mean(time), history.target - mean(history.target)
    line = x * mean(x * y) / (mean(x**2) + 1e-9)
    left = history.season_remover(seasons)(y - line, history.seen)
    # A random walk often looks straight. What gives it away is that it stays to one side for long.
    independence = (mean(left.diff() ** 2) / (2 * mean(left**2) + 1e-12)).clamp(0.02, 1)
    # A few rows often look straight too.
    trust = ((history.seen.sum(1, keepdim=True) - 2) / 60).clamp(0, 1) ** 2
    return trust * mean(line**2) / (mean(left**2) / independence + 1e-6)
