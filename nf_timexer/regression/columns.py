"""The columns for a trend and seasons, over `T` past steps and `h` future ones."""

import math
from functools import lru_cache
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from nf_timexer.regression.priors import Priors
from nf_timexer.regression.seasons import Season

# The harmonics of the main season whose shape may drift.
DRIFTING = 6


class Group(NamedTuple):
    """Columns whose prior variances rise and fall together."""

    name: str
    values: Tensor  # P T+h, or B P T+h
    variance: Tensor | float  # broadcasts to B P, in noise variances
    family: str  # says how firmly the variances are held


def ladder(first: int, last: float, ratio: float) -> Tensor:
    """Whole ages in about this ratio, as a column."""
    ages = [first]
    while ages[-1] < last:
        ages.append(max(ages[-1] + 1, round(ages[-1] * ratio)))
    return torch.tensor(ages, dtype=torch.float32)[:, None]


def clock(steps: int, h: int) -> tuple[Tensor, Tensor]:
    """How far each step lies before the cutoff, and after it."""
    time = torch.arange(1.0 - steps, h + 1)
    return (-time).clamp(min=0), time.clamp(min=0)


def trend_groups(z: Tensor, h: int, span: Tensor, p: Priors) -> list[Group]:
    """A level that wanders, slopes that fade, and at most one clean break."""
    steps = z.shape[1]
    age, lead = clock(steps, h)
    knots = ladder(0, steps, 1.5)
    widths = knots.diff(dim=0)
    ramps = -((age - knots[:-1]) / widths).clamp(0, 1)
    walk = p.level * widths.T * (knots[1:].T / 10) ** p.level_age * (100 / span) ** p.level_span

    lengths = ladder(4, 2.5 * steps, 2.5)[:-1]
    slopes = p.damping * (1 - (-lead / (p.damping * lengths)).exp()) - (age / lengths).clamp(max=1)
    bend = p.trend * (lengths.T / 30) ** p.trend_age * (100 / span) ** p.trend_span
    # A slope much longer than the history is left out, so that padding changes nothing.
    reached = ((2.5 * span / lengths.T - 1) / 1.5).clamp(0, 1)

    at, found = clean_break(z)
    before = (torch.arange(steps + h) < at[..., None]) * found[..., None]
    return [
        Group("constant", torch.ones(1, steps + h), 1e4, "fixed"),
        Group("break", before.float(), 1e3, "fixed"),
        Group("level", ramps, walk, "trend"),
        Group("trend", slopes, bend * reached + 1e-12, "trend"),
    ]


def clean_break(z: Tensor) -> tuple[Tensor, Tensor]:
    """The step from which all values lie well outside the earlier range, and whether one does."""
    seen = (z == z).cumsum(1)
    highs, lows = z.nan_to_num(-1e9), z.nan_to_num(1e9)
    top, bottom = highs.cummax(1).values, lows.cummin(1).values
    later_top = F.pad(highs.flip(1).cummax(1).values.flip(1), (-1, 1))
    later_bottom = F.pad(lows.flip(1).cummin(1).values.flip(1), (-1, 1))
    gap = (later_bottom - top).maximum(bottom - later_top) - (top - bottom) / 2
    gap, at = (gap * ((seen >= 8) & (seen <= seen[:, -1:] - 3))).max(1, keepdim=True)
    return at + 1, gap > 0


@lru_cache(maxsize=32)
def waves(season: Season, main: float, steps: int, h: int) -> tuple[Tensor, Tensor]:
    """Cosines and sines, and their orders. A week leaves out those that repeat every day."""
    orders = torch.arange(1, season.harmonics + 1)
    if season.kind == "week":
        orders = orders[orders % round(season.period / main) != 0]
    turns = orders[:, None] * torch.arange(1 - steps, h + 1, dtype=torch.float64) / season.period
    values = torch.cat([(2 * math.pi * turns).cos(), (2 * math.pi * turns).sin()]).float()
    kept = values.abs().amax(1) > 1e-6
    return values[kept], orders.repeat(2)[kept].float()


def season_groups(seasons: tuple[Season, ...], steps: int, h: int, p: Priors) -> list[Group]:
    """Each season's lasting shape, and for the main one also what is new in the last few cycles."""
    groups = []
    for season in seasons:
        kind = season.kind
        values, orders = waves(season, seasons[0].period, steps, h)
        variance = getattr(p, kind) * orders ** -getattr(p, f"{kind}_order")
        groups.append(Group(kind, values, variance, "year" if kind == "year" else "season"))
        if kind == "main":
            age, lead = clock(steps, h)
            fading = (-(age + lead / 2) / (p.recent_cycles * season.period)).exp()
            low = orders <= DRIFTING
            variance = p.recent * orders[low] ** -p.main_order
            groups.append(Group("recent", values[low] * fading, variance, "season"))
    return groups
