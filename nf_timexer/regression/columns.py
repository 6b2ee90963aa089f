"""All the columns for a batch of histories, and the weights of their rows."""

import torch
from torch import Tensor

from nf_timexer.regression.covariates import Covariates, Terms
from nf_timexer.regression.design import Design, Group
from nf_timexer.regression.harmonics import season_groups
from nf_timexer.regression.history import History, average
from nf_timexer.regression.holidays import holiday_groups
from nf_timexer.regression.priors import Priors
from nf_timexer.regression.seasons import Season
from nf_timexer.regression.shared import shared_groups
from nf_timexer.regression.trend import trend_groups


def all_groups(covariates: Covariates, p: Priors) -> list[Group]:
    history, seasons = covariates.history, covariates.seasons
    return [
        *trend_groups(history, seasons, p),
        *season_groups(history, seasons, p),
        *holiday_groups(history, seasons, p),
        *covariates.groups(p),
        *shared_groups(history, seasons, p),
    ]


def changed_columns(
    design: Design, plan: History, seasons: tuple[Season, ...], p: Priors, terms: Terms | None
) -> Tensor:
    """`B P h`: how the covariates' columns would differ over the horizon, under another plan."""
    covariates = Covariates(plan, seasons)
    groups = [*covariates.groups(p), *shared_groups(plan, seasons, p)]
    groups += [covariates.term_group(terms, p)] if terms else []
    ahead = [x.values[..., plan.rows :] for x in groups if x.name == "covariate"]
    return torch.cat(ahead, 1) - design.values[:, design.named("covariate"), plan.rows :]


def user_weights(history: History) -> Tensor:
    """`B T`, with a mean of 1 over the observed rows, and 0 in the gaps."""
    if history.weights is None:
        return history.seen
    usual = average(history.weights, history.seen)
    return history.seen * (history.weights / usual).where(usual > 0, 1.0)


def row_weights(history: History, p: Priors) -> Tensor:
    """`B T`: older rows count for less."""
    newer = torch.arange(history.rows - 1.0, -1, -1)
    discount = (1 + newer / (p.discount_age * history.span)) ** -p.discount
    is_sampled = ~history.is_consecutive[1 : history.rows + 1]
    return user_weights(history) * discount * torch.where(is_sampled, p.sampled_weight, 1.0)
