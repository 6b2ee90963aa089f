"""What the regression is given."""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from nf_timexer.regression.seasons import Season

MOST_COVARIATES = 48  # that get a column


@dataclass(frozen=True, eq=False)
class History:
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
    shared: Tensor | None = None  # B Q, the panel's coefficients
    shared_in_units: Callable[[Tensor], Tensor] | None = (
        None  # turns their effect into the target's
    )
    spare: int = 0  # the last of the `h` steps, which only later cutoffs forecast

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

    @cached_property
    def seen(self) -> Tensor:
        return (self.target == self.target).float()

    @cached_property
    def span(self) -> Tensor:
        """`B 1`: the number of rows since the first observed one."""
        return (self.rows - self.seen.argmax(1, keepdim=True)).clamp(min=1)

    @cached_property
    def length(self) -> Tensor:
        """`B 1`: the number of steps since the first observed row."""
        return self.age[self.rows - self.span] + 1

    @cached_property
    def age(self) -> Tensor:
        """`T+h`: the steps before the last past row."""
        return (-self.time).clamp(min=0)

    @property
    def lead(self) -> Tensor:
        """`T+h`: the steps after the last past row."""
        return self.time.clamp(min=0)

    @cached_property
    def is_consecutive(self) -> Tensor:
        """`T+h`: whether each row comes one step after the row before it."""
        return F.pad(self.time.diff() == 1, (1, 0))

    def slots(self, index: int, season: Season) -> Slots:
        """The rows by their position in a season."""
        count, nearest = math.ceil(season.slots), self.positions[:, index].round()
        return Slots((nearest * (nearest < count)).long(), count)

    def season_remover(self, seasons: tuple[Season, ...]) -> Callable[[Tensor, Tensor], Tensor]:
        """It takes `B T` values and weights, and subtracts the mean at each position of the first
        season that has been seen at least four times.
        """
        if not seasons:
            return lambda values, _: values
        slots = self.slots(0, seasons[0])
        is_known = slots.sums(self.seen) >= 4

        def removed(values: Tensor, weights: Tensor) -> Tensor:
            means = slots.sums(weights * values.nan_to_num()) / (slots.sums(weights) + 1e-9)
            return values - slots.spread(means * is_known)[:, : self.rows]

        return removed

    def select(self, chosen: Tensor) -> History:
        own = {x.name: getattr(self, x.name) for x in fields(self) if x.name != "time"}
        taken: dict[str, Any] = {k: x[chosen] for k, x in own.items() if isinstance(x, Tensor)}
        return replace(self, **taken)


class Slots(NamedTuple):
    """Each row of `B T+h` belongs to one of `size` slots."""

    keys: Tensor
    size: int

    def sums(self, values: Tensor) -> Tensor:
        """`B size`, of `B T`."""
        keys = self.keys[:, : values.shape[1]]
        return values.new_zeros(len(values), self.size).scatter_add(1, keys, values)

    def spread(self, values: Tensor) -> Tensor:
        """`B T+h`, from `B size`."""
        return values.gather(1, self.keys)


def mean(values: Tensor) -> Tensor:
    """Of the observed values on the last axis, which is kept. It is 0 if there are none."""
    return values.nanmean(-1, keepdim=True).nan_to_num(0.0, 0.0, 0.0)


def average(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum(-1, keepdim=True) / (weights.sum(-1, keepdim=True) + 1e-9)


def median(values: Tensor) -> Tensor:
    """Of the observed values on the last axis, which is kept. NumPy sorts far faster than torch."""
    middle = ((values == values).sum(-1, keepdim=True) - 1).relu() // 2
    return ordered(values).gather(-1, middle)


def ordered(values: Tensor) -> Tensor:
    """Along the last axis, with NaN last. It passes no gradient."""
    return torch.from_numpy(np.sort(values.detach().numpy()))


def previous(values: Tensor) -> Tensor:
    return F.pad(values, (1, -1))


def magnitude(values: Tensor) -> Tensor:
    """The absolute value, kept off zero."""
    return torch.sqrt(values**2 + 1e-8)
