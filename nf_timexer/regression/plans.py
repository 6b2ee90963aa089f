"""What-ifs: planned values outside a covariate's range, and effects with a declared direction."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional as F

from nf_timexer.regression.history import History

# In ranges of a covariate past the range seen: how far every effect continues, and a clear one.
MARGIN, FARTHEST = 0.25, 10.0
# An effect with a declared direction is straight over each of so many parts of the range.
PIECES = 4


def _seen_range(history: History) -> tuple[Tensor, Tensor]:
    """Each covariate's lowest value beside an observed target, and its range. Both are `B C 1`."""
    past = history.future[..., : history.rows].masked_fill(history.seen[:, None] == 0, torch.nan)
    low = past.nan_to_num(torch.inf).amin(2, keepdim=True)
    size = past.nan_to_num(-torch.inf).amax(2, keepdim=True) - low
    return low.nan_to_num(posinf=0.0), size.clamp(min=0)


def limited(history: History, ranges: float, also_constant: bool = True) -> History:
    """With no covariate further than so many of its ranges outside its range."""
    low, size = _seen_range(history)
    x = history.future.clamp(low - ranges * size, low + (1 + ranges) * size)
    return replace(history, future=x.where((size > 0) | also_constant, history.future))


def novelty(history: History) -> Tensor:
    """`B C h`: by how many ranges each covariate lies past the margin. Infinite if it has none."""
    (low, size), x = _seen_range(history), history.future[..., history.rows :]
    beyond = (x - low - size).maximum(low - x) - 1e-6 * low.abs()
    return (beyond / size).nan_to_num(0.0, torch.inf, 0.0).sub(MARGIN).relu()


def with_recent_values(history: History) -> History:
    """Over the horizon, each covariate with a declared direction keeps its recent value."""
    if history.recent is None:
        return history
    future, declared = history.future.clone(), torch.tensor(history.directions).nonzero()[:, 0]
    future[:, declared, history.rows :] = history.recent
    return replace(history, future=future)


def declared_effects(
    history: History, change: Callable[[History], Tensor], sign: int = 1
) -> Tensor:
    """`B h`: what the plan adds to the forecast at the recent values, in the declared directions.

    `change` gives the fitted effect of another plan, and `sign` says if that raises the target.
    """
    total, usual = torch.zeros(len(history.target), history.h), with_recent_values(history)
    lows, sizes = _seen_range(history)
    for index, direction in enumerate(history.directions):
        if not direction:
            continue
        low, piece = lows[:, index], sizes[:, index].where(sizes[:, index] > 0, 1.0) / PIECES
        effects = []
        for knot in range(PIECES + 1):
            future = usual.future.clone()
            future[:, index, history.rows :] = low + knot * piece
            effects.append(change(replace(usual, future=future)))
        slopes = (sign * direction * torch.stack(effects, 2).diff()).relu() * sign * direction
        planned, recent = (
            _along(slopes, (each.future[:, index, history.rows :] - low) / piece)
            for each in (history, usual)
        )
        total = total + (planned - recent).nan_to_num()
    return total


def _along(slopes: Tensor, x: Tensor) -> Tensor:
    """The broken line with these slopes from 0 on, and with their mean outside its pieces."""
    x = x.clamp(-FARTHEST * PIECES, (1 + FARTHEST) * PIECES).float()
    inside = F.hardtanh(x[..., None] - torch.arange(PIECES), 0, 1)
    return (slopes * inside).sum(2) + slopes.mean(2) * (x - x.clamp(0, PIECES))
