"""Columns for clear shifts of the level, such as a new customer or the start of a closure."""

from functools import reduce

import torch
from torch import Tensor
from torch.nn import functional as F

from nf_timexer.regression.design import Group
from nf_timexer.regression.history import History, mean, median
from nf_timexer.regression.seasons import Season

MOST_SHIFTS, VARIANCE = 4, 1e4
# A shift lasts at least this many rows, and is this many times the size of the usual change.
ROWS, SIZE = 3, 6.0


def shift_group(history: History, effects: Tensor, seasons: tuple[Season, ...]) -> Group:
    """A step at each shift. `effects` are those of the seasons and the covariates, `B T`.

    A large shift bends the fitted seasons, so it is looked for both with and without them.
    """
    y = history.target.masked_fill(~history.is_consecutive[1 : history.rows + 1], torch.nan)
    plain, adjusted = _jumps(torch.cat([y, y - effects]).detach()).chunk(2)
    jumps = plain.where(plain.abs() > adjusted.abs(), adjusted)
    sizes, rows = jumps.abs().topk(min(MOST_SHIFTS, history.rows))
    signed, is_clear = jumps.gather(1, rows), sizes > SIZE
    if not is_clear.any():
        return Group("shift", torch.zeros(len(y), 0, len(history.time)), VARIANCE)
    for season in seasons:
        is_clear &= ~_recurs(jumps, rows, round(season.period))
    # The newest row or two are an outlier, unless they undo an earlier shift.
    later = history.seen.sum(1, keepdim=True) - history.seen.cumsum(1).gather(1, rows)
    has_lasted = is_clear & (later >= ROWS - 1)
    undoes = ((signed[..., None] * signed[:, None] < 0) & has_lasted[:, None]).any(2)
    is_before = torch.arange(len(history.time)) < rows[..., None]
    steps = is_before & (has_lasted | (is_clear & undoes))[..., None]
    return Group("shift", steps[:, is_clear.any(0)].float(), VARIANCE)


def _jumps(y: Tensor) -> Tensor:
    """The gap between the few rows from each row on and the few before it, so a spike has none.

    It is signed, and in units of the series' other changes over as many rows.
    """
    order = torch.from_numpy((y == y).numpy().argsort(kind="stable"))  # gaps first
    values = F.pad(y.gather(1, order), (ROWS, 0), value=torch.nan)
    runs = torch.cat([values, values[:, -1:].expand(-1, ROWS - 1)], 1).unfold(1, ROWS, 1).unbind(2)
    low, high, total = (reduce(x, runs) for x in (torch.minimum, torch.maximum, torch.add))
    gaps = (low[:, ROWS:] - high[:, :-ROWS]).relu() - (low[:, :-ROWS] - high[:, ROWS:]).relu()
    gaps, changes = gaps.nan_to_num(), ((total[:, ROWS:] - total[:, :-ROWS]) / ROWS).square()
    largest = gaps.abs().topk(min(MOST_SHIFTS, y.shape[1])).indices
    near = (largest[..., None] + torch.arange(1 - ROWS, ROWS)).flatten(1).clamp(0, y.shape[1] - 1)
    nearby = changes.gather(1, near)
    others = changes.scatter(1, near, nearby.masked_fill(nearby > 16 * median(changes), torch.nan))
    is_known = (others == others).sum(1, keepdim=True) > ROWS
    return torch.zeros_like(y).scatter(1, order, is_known * gaps / (mean(others).sqrt() + 1e-4))


def _recurs(jumps: Tensor, rows: Tensor, period: int) -> Tensor:
    """Whether a like jump lies about one period before or after each of these rows."""
    slack = 2 * (period > 50)
    lags = torch.cat([lag + torch.arange(-slack, slack + 1) for lag in (-period, period)])
    others = (rows[..., None] + lags + 1).clamp(0, jumps.shape[1] + 1)
    found = F.pad(jumps, (1, 1)).gather(1, others.flatten(1)).view_as(others)
    return (found / jumps.gather(1, rows)[..., None] > 0.4).any(2)
