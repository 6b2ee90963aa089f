"""Finds episodes that are over and do not recur, such as a lockdown or a one-off rush."""

import torch
from torch import Tensor
from torch.nn import functional as F

from nf_timexer.regression.history import History, average
from nf_timexer.regression.seasons import Season

# An episode lasts this many rows, and somewhere lies this many median deviations from the trend.
ROWS, DEVIATIONS = 3, 10.0
# It begins and ends where the series is within this many.
USUAL = 3.0


def past_episodes(history: History, effects: Tensor, seasons: tuple[Season, ...]) -> Tensor:
    """`B T` flags. `effects` are those of the seasons and the covariates."""
    deviations = _from_robust_line(history.target - effects, history, seasons)
    sizes = deviations.abs() / (deviations.abs().nanmedian(1, keepdim=True).values + 1e-3)
    is_usual, is_far = sizes < USUAL, (sizes > DEVIATIONS).float()
    stretch = is_usual.cumsum(1)  # the same from one usual row up to the next

    def in_stretch(flags: Tensor) -> Tensor:
        totals = F.pad(torch.zeros_like(is_far), (0, 1)).scatter_add(1, stretch, flags)
        return totals.gather(1, stretch)

    found = (in_stretch(is_far) >= ROWS) & (sizes >= USUAL)
    found &= (stretch > 0) & (stretch < stretch[:, -1:])
    if found.any():
        for index, season in enumerate(seasons):
            # What most rows at a position of the season share is no episode.
            votes = history.position_sums((2 * found - 1) * history.seen, index, season)
            found &= votes[:, : history.rows] <= 0
    return found


def _from_robust_line(y: Tensor, history: History, seasons: tuple[Season, ...]) -> Tensor:
    """Deviations from the line of least absolute deviations, by reweighted least squares.

    An episode has bent the fitted season, so that is corrected in the same way.
    """
    time = history.time[: history.rows]
    seen, deviations = history.seen, y - y.nanmedian(1, keepdim=True).values
    for _ in range(8):
        left = deviations.nan_to_num()
        weights = seen / (left.abs() + average(left.abs(), seen) / 20 + 1e-6)
        x = time - average(time, weights)
        slope = average(x * left, weights) / (average(x**2, weights) + 1e-9)
        deviations = deviations - average(left, weights) - slope * x
        deviations = history.without_first_season(deviations, weights, seasons)
    return deviations
