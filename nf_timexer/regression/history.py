"""What the regression is given."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F


class History(NamedTuple):
    """NaN marks gaps and padding. The newest rows are consecutive, and older ones are a sample."""

    target: Tensor  # B T
    future: Tensor  # B C T+h, the future covariates, with categories one-hot
    # B C 2 sampled: at each sampled row, a future covariate's next value and its moving average.
    neighbours: Tensor
    historic: Tensor  # B C T
    positions: Tensor  # B S T+h, where each row lies in each season, from 0 to its `slots`
    nonnegative: Tensor  # B 1, whether the target is an amount, for which zero means none
    time: Tensor  # T+h, in steps after the last past row

    @property
    def rows(self) -> int:
        return self.target.shape[1]

    @property
    def h(self) -> int:
        return len(self.time) - self.rows

    @property
    def seen(self) -> Tensor:
        return (self.target == self.target).float()

    @property
    def span(self) -> Tensor:
        """`B 1`: the number of rows since the first observed one."""
        return (self.rows - self.seen.argmax(1, keepdim=True)).clamp(min=1)

    @property
    def length(self) -> Tensor:
        """`B 1`: the number of steps since the first observed row."""
        return self.age[self.rows - self.span] + 1

    @property
    def age(self) -> Tensor:
        """`T+h`: the steps before the last past row."""
        return (-self.time).clamp(min=0)

    @property
    def lead(self) -> Tensor:
        """`T+h`: the steps after the last past row."""
        return self.time.clamp(min=0)

    @property
    def is_consecutive(self) -> Tensor:
        """`T+h`: whether each row comes one step after the row before it."""
        return F.pad(self.time.diff() == 1, (1, 0))

    def select(self, chosen: Tensor) -> "History":
        return History(*(values[chosen] for values in self[:-1]), self.time)  # type: ignore[call-arg]


def mean(values: Tensor) -> Tensor:
    """Of the observed values on the last axis, which is kept. It is 0 if there are none."""
    return values.nanmean(-1, keepdim=True).nan_to_num(0.0, 0.0, 0.0)


def average(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum(-1, keepdim=True) / (weights.sum(-1, keepdim=True) + 1e-9)


def previous(values: Tensor) -> Tensor:
    return F.pad(values, (1, -1))


def magnitude(values: Tensor) -> Tensor:
    """The absolute value, kept off zero."""
    return torch.sqrt(values**2 + 1e-8)
