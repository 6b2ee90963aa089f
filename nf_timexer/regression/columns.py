"""All the columns for a batch of histories, and the weights of their rows."""

import torch
from torch import Tensor

from nf_timexer.regression.covariates import covariate_groups
from nf_timexer.regression.design import Group
from nf_timexer.regression.harmonics import season_groups
from nf_timexer.regression.history import History
from nf_timexer.regression.priors import Priors
from nf_timexer.regression.seasons import Season
from nf_timexer.regression.trend import trend_groups


def all_groups(history: History, seasons: tuple[Season, ...], p: Priors) -> list[Group]:
    return [
        *trend_groups(history, seasons, p),
        *season_groups(history, seasons, p),
        *covariate_groups(history, seasons, p),
    ]


def row_weights(history: History, p: Priors) -> Tensor:
    """`B T`: older rows count for less, and gaps for nothing."""
    newer = torch.arange(history.rows - 1.0, -1, -1)
    discount = (1 + newer / (p.discount_age * history.span)) ** -p.discount
    is_sampled = ~history.is_consecutive[1 : history.rows + 1]
    return history.seen * discount * torch.where(is_sampled, p.sampled_weight, 1.0)
