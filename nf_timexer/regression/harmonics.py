"""The columns for the seasons: cosines and sines of each row's position in the cycle."""

import math

import torch
from torch import Tensor

from nf_timexer.regression.design import Group
from nf_timexer.regression.history import History
from nf_timexer.regression.priors import Priors
from nf_timexer.regression.seasons import Season, is_yearly

# The harmonics of the main season whose shape may change.
CHANGING = 6


def waves(
    history: History, seasons: tuple[Season, ...], index: int, harmonics: int | None = None
) -> tuple[Tensor, Tensor]:
    """`B P T+h` for one season, and each column's order. Their phase is 0 at the last past row."""
    season, positions = seasons[index], history.positions[:, index]
    orders = torch.arange(1.0, (harmonics or season.harmonics) + 1)
    if season.kind == "week":  # the main season has those that repeat every day
        orders = orders[orders % round(season.period / seasons[0].period) != 0]
    turns = (positions - positions[:, history.rows - 1, None]) / season.slots
    turns = turns - turns.floor()
    if (turns - turns[:1]).abs().max() < 1e-6:
        turns = turns[:1]
    angles = 2 * math.pi * orders[:, None] * turns[:, None]
    has_sine = 2 * orders != season.slots
    values = torch.cat([angles.cos(), angles[:, : int(has_sine.sum())].sin()], 1)
    return values, torch.cat([orders, orders[has_sine]])


def season_groups(
    history: History, seasons: tuple[Season, ...], p: Priors, yearly: bool = True
) -> list[Group]:
    """Each season's lasting shape, and for the main one also what is new in the last few cycles."""
    priors = {"main": p.main, "detected": p.main, "week": p.week, "month": p.month, "year": p.year}
    groups = []
    for index, season in enumerate(seasons):
        if is_yearly(season) and not yearly:
            continue
        (values, orders), prior = waves(history, seasons, index), priors[season.kind]
        # In less than a cycle, a season cannot be told from a trend.
        covered = (history.length / season.period).clamp(max=1)
        variance = prior.variance * orders**-prior.decay * covered**2 + 1e-12
        dof = p.year_dof if season.kind == "year" else p.season_dof
        groups.append(Group("season", values, variance, dof))
        if season.kind == "main":
            distance = (history.age + history.lead / 2) / (p.season_change_cycles * season.period)
            low = orders <= CHANGING
            variance = p.season_change * orders[low] ** -prior.decay
            fading = (-distance.clamp(max=20)).exp()
            groups.append(Group("season", values[:, low] * fading, variance, dof))
    return groups
