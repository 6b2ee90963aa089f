"""What is done to a history before it is read. Time is the last axis, and NaN marks a gap."""

import torch
from torch import Tensor
from torch.nn import functional as F

# A sentinel is this many median deviations from the median and, if positive, this many medians.
SENTINEL_DEVIATIONS, SENTINEL_MEDIANS = 150, 50
# Far values are real if a covariate has this correlation with when they occur.
EXPLAINED = 0.7


def mean(values: Tensor) -> Tensor:
    """Over the last axis, which is kept. 0 if nothing was observed."""
    return values.nanmean(-1, keepdim=True).nan_to_num(0.0, 0.0, 0.0)


def without_sentinels(y: Tensor, x: Tensor | None = None) -> Tensor:
    """Codes such as -9999 in `... T` become gaps, unless the covariates `... C T` explain them."""
    median = y.nanmedian(-1, keepdim=True).values
    distance = (y - median).abs()
    usual = distance.nanmedian(-1, keepdim=True).values
    far = (distance > SENTINEL_DEVIATIONS * usual) & (usual > 0)
    far &= (y < 0) | (distance > SENTINEL_MEDIANS * median.abs())
    if not far.any():
        return y
    # A series that has jumped goes on varying out there, where a code repeats itself.
    newest = (torch.arange(y.shape[-1], device=y.device) * (y == y)).topk(2).indices
    real = far.gather(-1, newest).all(-1, keepdim=True) & (y.gather(-1, newest).diff() != 0)
    if x is not None:
        both = torch.cat([far.unsqueeze(-2), x], -2).masked_fill(y.isnan().unsqueeze(-2), torch.nan)
        both = F.normalize((both - mean(both)).nan_to_num(), dim=-1, eps=1e-30)
        real |= ((both[..., 1:, :] @ both[..., :1, :].mT).abs() > EXPLAINED).any(-2)
    return y.masked_fill(far & ~real, torch.nan)


class PowerScale:
    """The regression's units: a power of a positive series, centred and over its mean deviation.

    The power is near 1 where changes keep their size as the level moves, and near 0 where they
    grow in proportion. Effects that add up in these units then multiply in the data's.
    """

    def __init__(self, y: Tensor, positive: Tensor) -> None:
        """`y` is `B T` in float64, and above zero where `positive`."""
        count, level = (y == y).sum(-1, keepdim=True).clamp(min=1), mean(y)
        self.positive, self.unit = positive, torch.where(positive & (level > 0), level, 1.0)
        self.power = torch.where(positive, _steadying_power(y, count), 1.0)
        y = (y / self.unit) ** self.power / self.power
        self.loc = mean(y)
        deviation, rounding = mean((y - self.loc).abs()), 1e-13 * self.loc.abs() + 1e-100
        # On a point or two, the level is the only hint at the size of a change.
        hint = torch.where(positive, 1.0, level.abs()) / count**2 * (count < 4)
        self.scale = torch.where(deviation > rounding, deviation, hint + rounding)
        self.scaled = ((y - self.loc) / self.scale).float()

    def restore(self, scaled: Tensor) -> Tensor:
        """`B ...` in the data's units."""
        y = scaled.flatten(1) * self.scale + self.loc
        grown = (y * self.power).clamp(min=1e-12) ** (1 / self.power) * self.unit
        return torch.where(self.positive, grown, y).view_as(scaled)


def _steadying_power(y: Tensor, count: Tensor) -> Tensor:
    """From the slope of the changes' relative size on the log level, shrunk towards 0.7."""
    logs, changes = (y[:, 1:] + y[:, :-1]).log(), y.diff().abs()
    logs, changes = logs - mean(logs), changes.minimum(5 * mean(changes))
    slope = (mean(logs * changes / mean(changes)) + 0.7 / count) / (mean(logs**2) + 1 / count)
    return (0.9 * (1 - slope)).clamp(0.1, 1)
