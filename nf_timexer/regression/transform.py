"""The units in which the regression works."""

import torch
from torch import Tensor

from nf_timexer.regression.history import History, mean

# The power is shrunk towards the first, and stays above the second, which is close to a logarithm.
USUAL_POWER, LEAST_POWER = 0.3, 0.02


class BoxCox:
    """A power of a positive series, centred and divided by its mean absolute deviation.

    The power is near 1 where changes keep their size as the level moves, and near 0 where they
    grow in proportion. Effects that add up in these units then multiply in the data's.
    """

    def __init__(self, history: History) -> None:
        """The zeros of an amount become gaps."""
        positive, is_consecutive = history.nonnegative, history.is_consecutive[: history.rows]
        self.is_zero = (history.target <= 0) & positive
        y = history.target.masked_fill(self.is_zero, torch.nan)
        count, level = (y == y).sum(-1, keepdim=True).clamp(min=1), mean(y)
        self.positive, self.unit = positive, torch.where(positive & (level > 0), level, 1.0)
        self.power = torch.where(positive, _stabilising_power(y, is_consecutive), 1.0)
        y = (y / self.unit) ** self.power / self.power
        self.loc = mean(y)
        deviation, rounding = mean((y - self.loc).abs()), 1e-13 * self.loc.abs() + 1e-100
        # On a point or two, the level is the only hint at the size of a change.
        hint = torch.where(positive, 1.0, level.abs()) / count**2 * (count < 4)
        self.scale = torch.where(deviation > rounding, deviation, hint + rounding)
        self.scaled = ((y - self.loc) / self.scale).float()
        # A relative change of 1 for an amount, and otherwise a mean absolute deviation.
        self.unit_of_shared = torch.where(positive, 1 / self.scale.clamp(min=1e-3), 1.0)

    def restored(self, scaled: Tensor) -> Tensor:
        return restore(self.loc + self.scale * scaled, self.power, self.unit)


def restore(y: Tensor, power: Tensor, unit: Tensor) -> Tensor:
    """Undoes the power, for values that are no longer centred or scaled."""
    return torch.where(power < 1, (y * power).clamp(min=1e-12) ** (1 / power), y) * unit


def _stabilising_power(y: Tensor, is_consecutive: Tensor) -> Tensor:
    """One less the exponent with which changes grow with the level, from a gamma regression."""
    y = y[:, max(int(is_consecutive.int().argmax()) - 1, 0) :]
    logs, changes = (y[:, 1:] + y[:, :-1]).log(), y.diff().abs()
    logs, count = logs - mean(logs), (changes == changes).sum(1, keepdim=True).clamp(min=1)
    exponent = torch.zeros_like(count, dtype=y.dtype)
    for _ in range(3):  # Fisher scoring
        sizes = changes * (-exponent * logs).exp()
        sizes = sizes.minimum(5 * mean(sizes))
        score = mean(logs * sizes / mean(sizes)) + (1 - USUAL_POWER - exponent) / count
        exponent = (exponent + score / (mean(logs**2) + 1 / count)).clamp(0, 1 - LEAST_POWER)
    return 1 - exponent
