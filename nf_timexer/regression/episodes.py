"""Finds episodes that are over and do not recur, such as a lockdown or a one-off rush."""

import math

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
    deviations = _from_robust_line(history.target - effects, history.time[: history.rows])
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
            found &= ~_recurs(found, history, index, season)
    return found


def _from_robust_line(y: Tensor, time: Tensor) -> Tensor:
    """Deviations from the line of least absolute deviations, by reweighted least squares."""
    seen, deviations = (y == y).float(), y - y.nanmedian(1, keepdim=True).values
    for _ in range(8):
        left = deviations.nan_to_num()
        weights = seen / (left.abs() + average(left.abs(), seen) / 20 + 1e-6)
        x = time - average(time, weights)
        slope = average(x * left, weights) / (average(x**2, weights) + 1e-9)
        deviations = deviations - average(left, weights) - slope * x
    return deviations


def _recurs(found: Tensor, history: History, index: int, season: Season) -> Tensor:
    """Whether most rows at the same position of the season are flagged."""
    slots = math.ceil(season.slots)
    positions = history.positions[:, index, : history.rows].round().long() % slots
    votes = (2 * found - 1) * history.seen
    return votes.new_zeros(len(votes), slots).scatter_add(1, positions, votes).gather(1, positions) > 0
