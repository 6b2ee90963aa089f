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

    def __init__(self, history: History, power: float | None = None) -> None:
        """The zeros of an amount become gaps. Its `power` is estimated unless it is given."""
        positive, is_consecutive = history.nonnegative, history.is_consecutive[: history.rows]
        self.is_zero = (history.target <= 0) & positive
        y = history.target.masked_fill(self.is_zero, torch.nan)
        count, level = (y == y).sum(-1, keepdim=True).clamp(min=1), mean(y)
        self.positive, self.unit = positive, torch.where(positive & (level > 0), level, 1.0)
        self.power = torch.where(
            positive, power or _stabilising_power(y, is_consecutive), 1.0
        ).double()
        y = self._powered(y)
        self.loc = mean(y)
        deviation, rounding = mean((y - self.loc).abs()), 1e-13 * self.loc.abs() + 1e-100
        # On a point or two, the level is the only hint at the size of a change.
        hint = torch.where(positive, 1.0, level.abs()) / count**2 * (count < 4)
        self.scale = torch.where(deviation > rounding, deviation, hint + rounding)
        self.scaled = ((y - self.loc) / self.scale).float()
        # A relative change of 1 for an amount, and otherwise a mean absolute deviation.
        self.unit_of_shared = torch.where(positive, 1 / self.scale.clamp(min=1e-3), 1.0)

    def _powered(self, y: Tensor) -> Tensor:
        return _raised(y / self.unit, self.power) / self.power

    def of(self, y: Tensor) -> Tensor:
        """Other `B ...` values in these units."""
        return ((self._powered(y) - self.loc) / self.scale).float()

    def of_shared(self, effect: Tensor) -> Tensor:
        """In these units, from `B 1 T+h` changes in an amount's logarithm, or in deviations."""
        power, unit = self.power.float()[..., None], self.unit_of_shared.float()[..., None]
        relative = (power * effect.clamp(max=5)).expm1() / power
        return unit * relative.where(self.positive[..., None], effect)

    def restored(self, scaled: Tensor) -> Tensor:
        return restore(self.loc + self.scale * scaled, self.power, self.unit)


def restore(y: Tensor, power: Tensor, unit: Tensor) -> Tensor:
    """Undoes the power, for values that are no longer centred or scaled."""
    return torch.where(power < 1, _raised((y * power).clamp(min=1e-12), 1 / power), y) * unit


def _raised(y: Tensor, power: Tensor) -> Tensor:
    """`y ** power`, in a third of the time."""
    return y if (power == 1).all() else torch.where(power == 1, y, (y.log() * power).exp())


def _stabilising_power(y: Tensor, is_consecutive: Tensor) -> Tensor:
    """One less the exponent with which changes grow with the level, from a gamma regression."""
    y = y[:, max(int(is_consecutive.int().argmax()) - 1, 0) :]
    logs, changes = (y[:, 1:] + y[:, :-1]).log(), y.diff().abs()
    count = (changes == changes).sum(1, keepdim=True).clamp(min=1)
    logs, changes = (logs - mean(logs)).nan_to_num(0, 0, 0), changes.nan_to_num()
    exponent, information = torch.zeros_like(count, dtype=y.dtype), (logs**2).sum(1, True) + 1
    for _ in range(3):  # Fisher scoring
        sizes = changes * (-exponent * logs).exp()
        sizes = sizes.minimum(5 * sizes.sum(1, True) / count)
        score = count * ((logs * sizes).sum(1, True) / sizes.sum(1, True)).nan_to_num()
        step = (score + 1 - USUAL_POWER - exponent) / information
        exponent = (exponent + step).clamp(0, 1 - LEAST_POWER)
    return 1 - exponent
