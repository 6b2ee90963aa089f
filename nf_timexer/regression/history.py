"""What the regression is given."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from nf_timexer.regression.seasons import Season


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

    def position_sums(self, values: Tensor, index: int, season: Season) -> Tensor:
        """`B T+h`: for each row, the sum of `B T` over the rows at its position in a season."""
        slots = math.ceil(season.slots)
        nearest = self.positions[:, index].round().long() % slots
        sums = values.new_zeros(len(values), slots).scatter_add(1, nearest[:, : self.rows], values)
        return sums.gather(1, nearest)

    def without_first_season(
        self, values: Tensor, weights: Tensor, seasons: tuple[Season, ...]
    ) -> Tensor:
        """`B T` less its weighted mean at each position that has been seen at least four times."""
        if not seasons:
            return values
        total, weight, count = (
            self.position_sums(x, 0, seasons[0])[:, : self.rows]
            for x in (weights * values.nan_to_num(), weights, self.seen)
        )
        return values - total / (weight + 1e-9) * (count >= 4)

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
