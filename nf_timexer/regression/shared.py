"""What the series of a panel share: a yearly shape, and the effects of holidays and covariates.

Its coefficients act on the logarithm of an amount, and otherwise in mean absolute deviations.
"""

import math
from functools import cache

import torch
from torch import Tensor

from nf_timexer.regression.covariates import centred
from nf_timexer.regression.design import Group
from nf_timexer.regression.history import MOST_COVARIATES, History, mean
from nf_timexer.regression.holidays import holiday_groups
from nf_timexer.regression.priors import Priors
from nf_timexer.regression.seasons import DATES, Season


def shared_columns(history: History, seasons: tuple[Season, ...], p: Priors) -> list[Group]:
    """Columns that mean the same in every series."""
    groups = []
    if history.year is not None:
        orders, table = _yearly_waves(history.year_harmonics)
        groups.append(Group("season", table[history.year].mT, orders**-1.0))
    return groups + _effects(history, seasons, p)


def _effects(history: History, seasons: tuple[Season, ...], p: Priors) -> list[Group]:
    groups = []
    if holidays := holiday_groups(history, seasons, p):
        groups.append(Group("holiday", torch.cat([x.values for x in holidays], 1), 1.0))
    if count := min(len(history.directions), MOST_COVARIATES):
        # A flag acts by its value, and a price by its ratio to the usual one.
        x = history.future[:, :count]
        is_positive = ~(x[..., : history.rows] <= 0).any(2, keepdim=True)
        logs = x.clamp(min=1e-3 * mean(x[..., : history.rows])).log() * is_positive
        values = centred(torch.cat([x, logs], 1), history.target)[0]
        groups.append(Group("covariate", values.nan_to_num(0.0, 0.0, 0.0).float(), 1.0))
    return groups


def shared_groups(history: History, seasons: tuple[Season, ...], p: Priors) -> list[Group]:
    """A column for each kind of shared effect. A series is expected to follow it in full."""
    if history.shared is None or history.shared_in_units is None:
        return []
    groups = _effects(history, seasons, p)
    sizes = [2 * history.year_harmonics, *(group.values.shape[1] for group in groups)]
    yearly, *parts = history.shared.split(sizes, 1)
    columns = {x.name: part[:, None] @ x.values for x, part in zip(groups, parts, strict=True)}
    if history.year is not None:
        shape = yearly @ _yearly_waves(history.year_harmonics)[1].T
        columns["season"] = shape.gather(1, history.year)[:, None]
    variance = p.shared / (mean(history.target.diff() ** 2) / 2 + 1e-4)
    return [
        Group(name, history.shared_in_units(x), variance, p.shared_dof, 1.0)
        for name, x in columns.items()
    ]


@cache
def _yearly_waves(harmonics: int) -> tuple[Tensor, Tensor]:
    """Each column's order, and its value on each date."""
    orders = torch.arange(1.0, harmonics + 1)
    angles = 2 * math.pi * orders * torch.arange(DATES["year"])[:, None] / DATES["year"]
    return orders.repeat(2), torch.cat([angles.cos(), angles.sin()], 1)
