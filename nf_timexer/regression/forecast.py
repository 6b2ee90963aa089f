"""Quantiles from each series' own history. Nothing is learnt beforehand, or kept afterwards."""

import torch
from torch import Tensor
from torch.nn import functional as F

from nf_timexer.regression.covariates import leading_covariate
from nf_timexer.regression.design import Design
from nf_timexer.regression.horizon import Horizon
from nf_timexer.regression.posterior import Posterior
from nf_timexer.regression.priors import PRIORS, Priors
from nf_timexer.regression.scaling import PowerScale, without_sentinels
from nf_timexer.regression.seasons import Season

# Errors are logistic, with this scale for a spread of 1.
LOGISTIC = 0.6
# Zeros are regressed as flags of this height, which is about as large as a scaled target's swings.
FLAG = 3.0


def quantiles(
    y: Tensor,
    x: Tensor,
    h: int,
    seasons: tuple[Season, ...],
    levels: Tensor,
    historic: Tensor,
    *,
    has_true_zero: bool = True,
    seasonal: bool = True,
) -> Tensor:
    """`B h Q` in the units and type of `y`, and NaN for a history with no observation.

    Args:
        y: `B T`, the histories. NaN marks gaps and padding, here and in the covariates.
        x: `B C T+h`, the future covariates, with categories one-hot.
        h: The horizon.
        seasons: The cycles to look for.
        levels: `Q`, each between 0 and 1.
        historic: `B C T`. If one of them leads `y`, it informs the steps that it reaches.
        has_true_zero: Whether zero has a meaning in a history that is never negative.
        seasonal: If False, the seasons are fitted but left out of the forecast.
    """

    def padded(values: Tensor) -> Tensor:  # so that even one row has a change
        return F.pad(values.double(), (1, 0), value=torch.nan)

    dtype, x, levels = y.dtype, padded(x), levels.float()
    y = without_sentinels(padded(y), x[..., :-h])
    positive = ~(y < 0).any(1, keepdim=True) & has_true_zero
    result = _quantiles(y, x, seasons, levels, positive, seasonal, PRIORS)
    if historic.shape[1]:
        leader, lead = leading_covariate(padded(historic), y, h)
        if (led := lead[:, 0] > 0).any():
            x = torch.cat([x, leader], 1)[led]
            informed = _quantiles(y[led], x, seasons, levels, positive[led], seasonal, PRIORS)
            result[led] = informed.where((torch.arange(h) < lead[led])[..., None], result[led])
    return result.masked_fill(y.isnan().all(1)[:, None, None], torch.nan).to(dtype)


def _quantiles(
    y: Tensor,
    x: Tensor,
    seasons: tuple[Season, ...],
    levels: Tensor,
    positive: Tensor,
    seasonal: bool,
    p: Priors,
) -> Tensor:
    """One regression gives the chance of a zero, and another the size of what is not zero."""
    is_zero = (y <= 0) & positive
    scale = PowerScale(y.masked_fill(is_zero, torch.nan), positive)
    horizon = Horizon(Posterior(Design(scale.scaled, x, seasons, p), p), seasonal)
    centre, spread = horizon.centre()[..., None], horizon.spread()[..., None]
    zero = torch.zeros_like(centre)
    if (some := is_zero.any(1)).any():
        flags = (FLAG * is_zero).masked_fill(y.isnan(), torch.nan)[some]
        posterior = Posterior(Design(flags, x[some], seasons, p), p, robust=False)
        share = Horizon(posterior, seasonal).columns() / FLAG
        # Stretched a little, so that nearly always and nearly never become certain.
        zero[some] = (1.1 * share[..., None] - 0.05).clamp(0, 1)
    levels = (levels - zero) / (1 - zero).clamp(min=1e-6)
    return scale.restore(centre + spread * LOGISTIC * levels.logit(1e-6)) * (levels > 0)
