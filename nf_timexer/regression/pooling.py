"""Estimates what the series of a panel share, from one history of each."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from nf_timexer.regression.design import Group
from nf_timexer.regression.harmonics import season_groups
from nf_timexer.regression.history import History, mean
from nf_timexer.regression.priors import PRIORS, Priors
from nf_timexer.regression.seasons import Season
from nf_timexer.regression.shared import shared_columns
from nf_timexer.regression.sizes import Regression
from nf_timexer.regression.transform import LEAST_POWER, BoxCox
from nf_timexer.regression.trend import trend_groups

LEAST_SERIES = 3
# The part of a series' variance that one shared column may be expected to explain.
# The second needs so many series, since a few that move together agree on their noise too.
VARIANCES, SERIES_FOR_A_WIDE_PRIOR = (0.003, 0.03), 10


class Evidence(NamedTuple):
    """Each series' normal equations for the shared coefficients, with its own integrated out."""

    gram: Tensor  # B Q Q
    moments: Tensor  # B Q
    sizes: Tensor  # B Q, the mean square of each column, over its prior variance
    kinds: Tensor  # B Q, the number of each column's group
    is_amount: Tensor  # B


def evidence(history: History, seasons: tuple[Season, ...], p: Priors = PRIORS) -> Evidence:
    """The rows are weighted as in the series' own regression."""
    units = BoxCox(history, LEAST_POWER)
    history = replace(history, target=units.scaled)
    fit, groups = Regression(history, seasons, p), shared_columns(history, seasons, p)
    own = [
        *trend_groups(history, seasons, p),
        *season_groups(history, seasons, p, yearly=history.year is None),
        Group("shift", fit.design.values[:, fit.design.named("shift")], 1e4),
    ]
    shared = torch.cat([x.values for x in groups], 1) * units.unit_of_shared[..., None].float()
    columns = torch.cat([shared, *(x.values.expand(len(shared), -1, -1) for x in own)], 1)
    x = torch.cat([fit.z[:, None], columns[..., : history.rows]], 1)
    x = fit.whitening(fit.robust_weights)(x).double()
    gram, count = x @ x.mT, 1 + shared.shape[1]
    prior = (1 / _variances(own, len(x))).diag_embed()
    across = gram[:, count:, :count]
    left = gram[:, :count, :count] - across.mT @ torch.linalg.solve(
        gram[:, count:, count:] + prior, across
    )
    # The noise includes the shared effects, so a series that hardly varies cannot take over.
    left = left * fit.robust_weights.sum(1)[:, None, None] / (left[:, :1, :1] + 0.1)
    kinds = torch.repeat_interleave(torch.tensor([x.values.shape[1] for x in groups]))
    sizes = mean(shared[..., : history.rows] ** 2)[..., 0] / _variances(groups, len(x))
    return Evidence(
        left[:, 1:, 1:],
        left[:, 0, 1:],
        sizes.double(),
        kinds.expand(len(x), -1),
        history.nonnegative[:, 0],
    )


def _variances(groups: list[Group], batch: int) -> Tensor:
    return torch.cat([x.variance * torch.ones(batch, x.values.shape[-2]) for x in groups], 1)


def pooled(found: Evidence) -> Tensor:
    """`Q` coefficients, under the prior with which half the series best foretell the others.

    Each group is then scaled by how well they do. That undoes the prior's shrinkage of a clear
    effect, though no further than all series agree.
    """
    if len(found.gram) < LEAST_SERIES:
        return found.moments.new_zeros(found.moments.shape[1])
    kinds = torch.nn.functional.one_hot(found.kinds[0]).double()

    def factors(variance: float, *pairs: Sequence[Evidence]) -> tuple[Tensor, float]:
        """Each group's, and by how much they lower the squared errors."""
        gram, moments = 1e-9 * torch.eye(kinds.shape[1]), torch.zeros(kinds.shape[1])
        for fitted, scored in pairs:
            effects = _solved(fitted, variance)[:, None] * kinds
            gram = gram + effects.T @ scored.gram.sum(0) @ effects
            moments = moments + scored.moments.sum(0) @ effects
        best = torch.linalg.solve(gram, moments).relu()
        return best, float(best @ (2 * moments - gram @ best))

    halves = [Evidence(*(x[first::2] for x in found)) for first in (0, 1)]
    variances = VARIANCES[: 1 + (len(found.gram) >= SERIES_FOR_A_WIDE_PRIOR)]
    tried = {variance: factors(variance, halves, halves[::-1]) for variance in variances}
    variance = max(tried, key=lambda each: tried[each][1])
    scales = tried[variance][0].minimum(factors(variance, [found] * 2)[0])
    return _solved(found, variance) * (kinds @ scales)


def _solved(found: Evidence, variance: float) -> Tensor:
    gram, moments = found.gram.sum(0), found.moments.sum(0)
    sizes = found.sizes.mean(0)
    root = torch.where(sizes > 0, variance / sizes, 0.0).sqrt()
    precision = root[:, None] * gram * root + torch.eye(len(gram))
    return root * torch.linalg.solve(precision, root * moments)
