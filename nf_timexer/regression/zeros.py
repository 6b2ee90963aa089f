"""The probability of a zero: a logistic regression on the same columns."""

from torch import Tensor

from nf_timexer.regression.columns import all_groups
from nf_timexer.regression.design import Design
from nf_timexer.regression.history import History
from nf_timexer.regression.priors import Priors
from nf_timexer.regression.ridge import evidence_updates
from nf_timexer.regression.seasons import Season
from nf_timexer.regression.shifts import shift_group

NEWTON_STEPS = 4
# Of a shift in log odds, as when a store closes or opens again. A covariate can still outweigh it.
SHIFT_VARIANCE = 100.0


def zero_probability(
    history: History, seasons: tuple[Season, ...], seasonal: bool, p: Priors
) -> Tensor:
    """`B h`, for a history whose target is 1 at each zero, and otherwise 0."""
    groups = [
        group._replace(variance=p.zero_variance * group.variance)
        for group in all_groups(history, seasons, p)
    ]
    design = Design(groups, len(history.target))
    coefficients = _logistic(history, design, p)
    lasting = design.combined(coefficients * design.named("constant", "season", "covariate"))
    shifts = shift_group(history, lasting[:, : history.rows].sigmoid().detach(), seasons)
    if shifts.values.any():
        design = Design([*groups, shifts._replace(variance=SHIFT_VARIANCE)], len(history.target))
        coefficients = _logistic(history, design, p)
    columns = ~design.named("season") | seasonal
    return design.combined(coefficients * columns)[:, history.rows :].sigmoid()


def _logistic(history: History, design: Design, p: Priors) -> Tensor:
    """The coefficients, by iteratively reweighted least squares."""
    flags, seen = history.target.nan_to_num(), history.seen
    past, rows = design.values[..., : history.rows], seen.sum(1, keepdim=True)
    logits, variances = (0.1 + 0.8 * flags).logit(), design.variances
    for _ in range(NEWTON_STEPS):
        chance = logits.sigmoid()
        curvature = (chance * (1 - chance)).clamp(min=0.01)
        root = (seen * curvature + 1e-20).sqrt()[:, None]
        working = (logits + (flags - chance) / curvature)[:, None]
        fit = evidence_updates(past * root, working * root, rows, design, variances, 1, p, False)
        variances, logits = fit.variances, design.combined(fit.coefficients)[:, : history.rows]
    return fit.coefficients
