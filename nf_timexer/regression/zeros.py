"""The probability of a zero: a logistic regression on the same columns."""

from torch import Tensor

from nf_timexer.regression.columns import all_groups
from nf_timexer.regression.design import Design
from nf_timexer.regression.history import History
from nf_timexer.regression.priors import Priors
from nf_timexer.regression.ridge import evidence_updates
from nf_timexer.regression.seasons import Season

NEWTON_STEPS = 4


def zero_probability(
    history: History, seasons: tuple[Season, ...], seasonal: bool, p: Priors
) -> Tensor:
    """`B h`, for a history whose target is 1 at each zero, and otherwise 0."""
    flags, weights = history.target.nan_to_num(), history.seen
    groups = all_groups(history, seasons, p)
    design = Design([g._replace(variance=p.zero_variance * g.variance) for g in groups], len(flags))
    past, rows = design.values[..., : history.rows], weights.sum(1, keepdim=True)
    logits, variances = (0.1 + 0.8 * flags).logit(), design.variances
    for _ in range(NEWTON_STEPS):  # as iteratively reweighted least squares
        chance = logits.sigmoid()
        curvature = (chance * (1 - chance)).clamp(min=0.01)
        root = (weights * curvature + 1e-20).sqrt()[:, None]
        working = (logits + (flags - chance) / curvature)[:, None]
        fit = evidence_updates(past * root, working * root, rows, design, variances, 1, p, False)
        variances, logits = fit.variances, design.combined(fit.coefficients)[:, : history.rows]
    columns = ~design.named("season") | seasonal
    return design.combined(fit.coefficients * columns)[:, history.rows :].sigmoid()
