"""Codes for a missing value, such as -9999, that a file has left among the targets."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from nf_timexer.regression.history import mean, median, previous

# A code is this many median deviations from the median and, if positive, this many medians.
DEVIATIONS, MEDIANS = 150, 50
# It is this many times as far out as the next value, and starts in at most this share of the rows.
APART, RARE = 5, 0.02
# A far value is real if a covariate has this correlation with when it occurs.
EXPLAINED = 0.7
MOST_CODES = 3


def without_codes(y: Tensor, periods: Sequence[float], x: Tensor | None = None) -> Tensor:
    """`... T` with gaps in place of its codes. `x` holds covariates, `... C T`.

    A code is one exact value, far from all others. Real peaks differ from each other, are frequent,
    come back with one of the `periods`, or go with a covariate.
    """
    suspect = _has_lone_extreme(y)
    if not suspect.any():
        return y
    kept = y.clone()
    kept[suspect] = _cleaned(y[suspect], periods, x if x is None else x[suspect])
    return kept


def _has_lone_extreme(y: Tensor) -> Tensor:
    """A code leaves the third of the range beside it empty. That shows sooner than a median."""
    values = y.detach().numpy()
    low, high = (x.reduce(values, -1, keepdims=True) for x in (np.fmin, np.fmax))
    third = (high - low) / 3
    upper, lower = (
        (values < high) & (values > high - third),
        (values > low) & (values < low + third),
    )
    return torch.as_tensor(~(upper.any(-1) & lower.any(-1)))


def _cleaned(y: Tensor, periods: Sequence[float], x: Tensor | None) -> Tensor:
    middle = median(y)
    usual = median((y - middle).abs())
    for _ in range(MOST_CODES):
        distance = (y - middle).abs().nan_to_num()
        farthest, row = distance.max(-1, keepdim=True)
        if not (farthest > DEVIATIONS * usual).any():
            break
        found = distance == farthest
        others = distance.masked_fill(found, 0).amax(-1, keepdim=True)
        deviation = usual.where(usual > 0, others)
        is_code = (
            (farthest > DEVIATIONS * deviation) & (deviation > 0) & (farthest > APART * others)
        )
        is_code &= (y.gather(-1, row) < 0) | (farthest > MEDIANS * middle.abs())
        if not is_code.any():
            break
        is_code &= _is_rare(found, y == y, periods)
        if x is not None:
            is_code &= ~_is_explained(found, y, x)
        y = y.masked_fill(found & is_code, torch.nan)
    return y


def _is_rare(found: Tensor, observed: Tensor, periods: Sequence[float]) -> Tensor:
    """Consecutive rows, as in an outage, count once."""
    starts = found & ~previous(found)
    count = starts.sum(-1, keepdim=True)
    is_rare = count <= 1 + RARE * observed.sum(-1, keepdim=True)
    for period in periods:
        slack = 0 if period == round(period) else 2  # months and years differ in length
        lags = range(max(round(period) - slack, 1), min(round(period) + slack + 1, found.shape[-1]))
        earlier = sum((F.pad(starts, (lag, -lag)) for lag in lags), torch.zeros_like(starts))
        is_rare &= 2 * (starts & earlier).sum(-1, keepdim=True) < count
    return is_rare


def _is_explained(found: Tensor, y: Tensor, x: Tensor) -> Tensor:
    both = torch.cat([found.unsqueeze(-2), x], -2).masked_fill(y.isnan().unsqueeze(-2), torch.nan)
    both = F.normalize((both - mean(both)).nan_to_num(), dim=-1, eps=1e-30)
    return ((both[..., 1:, :] @ both[..., :1, :].mT).abs() > EXPLAINED).any(-2)
