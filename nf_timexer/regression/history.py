"""What the regression is given."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from nf_timexer.regression.seasons import Season

MOST_COVARIATES = 48  # that get a column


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
    directions: tuple[int, ...] = ()  # each future covariate's declared one, or 0
    recent: Tensor | None = None  # B declared 1, the recent values of those that have one
    weights: Tensor | None = None  # B T, the user's
    categories: Tensor | None = None  # B K T+h, future covariates with many categories
    # B 6 T+h: the holidays in the next, this and the last period, and then the first one's number.
    holidays: Tensor | None = None
    holiday_names: int = 0
    dates: Tensor | None = None  # B T+h, each day's kind of date
    year: Tensor | None = None  # B T+h, the day of the year
    year_harmonics: int = 0  # of the shared yearly shape
    shared: Tensor | None = None  # B Q, the panel's coefficients in the target's present unit

    @property
    def rows(self) -> int:
        return self.target.shape[1]

    @property
    def h(self) -> int:
        return len(self.time) - self.rows

    @property
    def shared_columns(self) -> int:
        holidays = 0 if self.holidays is None else 4 * (1 + self.holiday_names)
        return 2 * self.year_harmonics + holidays + 2 * min(len(self.directions), MOST_COVARIATES)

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
        return self.sums_by(values, self.positions[:, index].round().long() % slots, slots)

    def sums_by(self, values: Tensor, keys: Tensor, count: int) -> Tensor:
        """`B T+h`: for each row, the sum of `B T` over the rows with its key."""
        sums = values.new_zeros(len(values), count).scatter_add(1, keys[:, : self.rows], values)
        return sums.gather(1, keys)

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
        return History._make(
            x[chosen] if isinstance(x, Tensor) and x is not self.time else x for x in self
        )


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
