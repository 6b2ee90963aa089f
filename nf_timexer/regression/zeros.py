"""The probability of a zero: a logistic regression on the same columns."""

import torch
from torch import Tensor

from nf_timexer.regression.columns import all_groups, changed_columns, user_weights
from nf_timexer.regression.covariates import Covariates
from nf_timexer.regression.design import Design
from nf_timexer.regression.history import History
from nf_timexer.regression.month_days import month_day_group
from nf_timexer.regression.priors import Priors
from nf_timexer.regression.ridge import Whitening, evidence_updates
from nf_timexer.regression.seasons import Season
from nf_timexer.regression.shifts import shift_group

NEWTON_STEPS = 4
# Of a shift in log odds, as when a store closes or opens again. A covariate can still outweigh it.
SHIFT_VARIANCE = 100.0


class Zeros:
    """Of a history whose target is 1 at each zero, and otherwise 0."""

    def __init__(self, history: History, seasons: tuple[Season, ...], p: Priors) -> None:
        self.history, self.seasons, self.p, batch = history, seasons, p, len(history.target)
        groups = [
            group._replace(variance=p.zero_variance * group.variance)
            for group in all_groups(Covariates(history, seasons), p)
        ]
        self.design = Design(groups, batch)
        self.coefficients = _logistic(history, self.design, p)
        lasting, fitted = (
            self._log_odds(columns)[:, : history.rows].sigmoid().detach()
            for columns in (self.design.named("constant", "season", "holiday", "covariate"), True)
        )
        found = [
            shift_group(history, lasting, seasons)._replace(variance=SHIFT_VARIANCE),
            month_day_group(history, (history.target - fitted).nan_to_num()),
        ]
        if any(group.values.any() for group in found):
            self.design = Design([*groups, *found], batch)
            self.coefficients = _logistic(history, self.design, p)

    def _log_odds(self, columns: Tensor | bool) -> Tensor:
        return self.design.combined(self.coefficients * columns)

    def chance(self, *without: str) -> Tensor:
        """`B h`, with these groups of columns left out."""
        return self._log_odds(~self.design.named(*without))[:, self.history.rows :].sigmoid()

    def effect_of(self, plan: History) -> Tensor:
        """`B h`: of other future covariates, on the log odds."""
        columns = changed_columns(self.design, plan, self.seasons, self.p, None)
        return (self.coefficients[:, None, self.design.named("covariate")] @ columns)[:, 0]


def _logistic(history: History, design: Design, p: Priors) -> Tensor:
    """The coefficients, by iteratively reweighted least squares."""
    flags, seen = history.target.nan_to_num(), user_weights(history)
    rows, none = seen.sum(1, keepdim=True), torch.zeros(len(flags), 1)
    logits, variances = (0.1 + 0.8 * flags).logit(), design.variances
    for _ in range(NEWTON_STEPS):
        chance = logits.sigmoid()
        curvature = (chance * (1 - chance)).clamp(min=0.01)
        working, weighting = (
            logits + (flags - chance) / curvature,
            Whitening.of(seen * curvature, none, none),
        )
        fit = evidence_updates(design, working, weighting, rows, variances, 1, p, False)
        variances, logits = fit.variances, design.combined(fit.coefficients)[:, : history.rows]
    return fit.coefficients
