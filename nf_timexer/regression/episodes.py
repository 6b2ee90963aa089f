"""Finds episodes that are over and do not recur, such as a lockdown or a one-off rush."""

import torch
from torch import Tensor
from torch.nn import functional as F

from nf_timexer.regression.history import History, average, median
from nf_timexer.regression.seasons import Season

# An episode lasts this many rows, and somewhere lies this many median deviations from the trend.
ROWS, DEVIATIONS = 3, 10.0
# It begins and ends where the series is within this many.
USUAL = 3.0


def past_episodes(history: History, effects: Tensor, seasons: tuple[Season, ...]) -> Tensor:
    """`B T` flags. `effects` are those of the seasons and the covariates."""
    deviations = _from_robust_line(history.target - effects, history, seasons)
    sizes = deviations.abs() / (median(deviations.abs()) + 1e-3)
    is_usual, is_far = sizes < USUAL, (sizes > DEVIATIONS).float()
    if (is_far.sum(1) < ROWS).all():
        return torch.zeros_like(is_usual)
    stretch = is_usual.cumsum(1)  # the same from one usual row up to the next

    def in_stretch(flags: Tensor) -> Tensor:
        totals = F.pad(torch.zeros_like(is_far), (0, 1)).scatter_add(1, stretch, flags)
        return totals.gather(1, stretch)

    found = (in_stretch(is_far) >= ROWS) & (sizes >= USUAL)
    found &= (stretch > 0) & (stretch < stretch[:, -1:])
    if found.any():
        for index, season in enumerate(seasons):
            # What most rows at a position of the season share is no episode.
            slots = history.slots(index, season)
            votes = slots.spread(slots.sums((2 * found - 1) * history.seen))
            found &= votes[:, : history.rows] <= 0
    return found


def _from_robust_line(y: Tensor, history: History, seasons: tuple[Season, ...]) -> Tensor:
    """Deviations from the line of least absolute deviations, by reweighted least squares.

    An episode has bent the fitted season, so that is corrected in the same way.
    """
    time, without_season = history.time[: history.rows], history.season_remover(seasons)
    seen, left = history.seen, (y - median(y)).nan_to_num()
    for _ in range(8):
        sizes = left.abs()
        weights = seen / (sizes + (average(sizes, seen) / 20 + 1e-6))
        shares = weights / (weights.sum(1, keepdim=True) + 1e-9)
        x = time - (shares @ time)[:, None]
        level, moment, square = ((shares * v).sum(1, True) for v in (left, x * left, x * x))
        left = without_season(left - level - moment / (square + 1e-9) * x, weights)
    return left + 0 * y
