"""The seasons and the length of history for a frequency, or from the data if times are integers."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from nf_timexer.regression.scaling import mean

DAYS_A_YEAR = 365.25


class Season(NamedTuple):
    kind: str  # "main" (the shortest, listed first), "week", "month" or "year"
    period: float  # in steps
    harmonics: int


def main(period: float) -> Season:
    return Season("main", period, min(int(period // 2), 12))


def week(day: float, days: int = 7) -> Season:
    """Up to four and a half waves a day, which lets a weekend have a shape of its own."""
    return Season("week", day * days, int(4.5 * days))


def calendar_seasons(steps_a_day: float, days_a_week: int = 7) -> tuple[Season, ...]:
    """For business days, `steps_a_day` is 1 and `days_a_week` 5. For months it is 12 / 365.25."""
    year = steps_a_day * DAYS_A_YEAR * days_a_week / 7
    if steps_a_day > 1:
        return main(steps_a_day), week(steps_a_day, days_a_week)
    if steps_a_day == 1:
        return main(days_a_week), Season("year", year, 10), Season("month", year / 12, 3)
    if year > 24:
        return (Season("year", year, min(int(year // 2), 26)),)
    return (main(round(year)),) if year > 1.5 else ()


def history_size(seasons: tuple[Season, ...], h: int) -> int:
    """Six weeks of hours, two years of days, five of weeks, fifteen of months."""
    periods = {season.kind: season.period for season in seasons}
    cycles = {"week": 6, "year": 2.1 if "main" in periods else 5, "main": 15}
    rows = max((cycles[kind] * p for kind, p in periods.items() if kind in cycles), default=0)
    return round(max(min(rows, 2016), 180, 4 * h))


def find_seasons(y: Tensor) -> tuple[Season, ...]:
    """The period whose harmonics stand out most in the spectrum of the training rows `N T`."""
    changes = y[:256, -4096:].double().diff()
    changes = changes - mean(changes)
    length = int((changes == changes).sum(1).max())
    if length < 10:
        return ()
    changes = (changes / (3 * mean(changes.abs()))).tanh().nan_to_num()
    points = 16 * changes.shape[1]
    power = torch.fft.rfft(changes, points).abs().square().mean(0) + 1e-6
    reach = min(8 * points // length, len(power) // 2)
    around = F.pad(power[None], (reach, reach), "reflect")[0].unfold(0, 2 * reach + 1, 1)[:, ::8]
    # Pooling steadies the spectrum, so a lower peak will do. Each harmonic must pay for itself.
    evidence = len(changes) ** 0.25 * (power / around.median(1).values).log() - 1.4

    def score(period: int, orders: Tensor) -> float:
        return float(evidence[(orders * points / period).round().long()].cumsum(0).max())

    periods = range(2, min(length // 3, 400) + 1)
    scores = {p: score(p, torch.arange(1, min(p // 2, 12) + 1)) for p in periods}
    best = max(scores, key=scores.__getitem__)
    if scores[best] < 1.3:
        return ()
    # A multiple of the season has all its harmonics, and may win by chance.
    period = min(p for p in periods if best % p == 0 and scores[p] >= 0.75 * scores[best])
    if period in (52, 53):
        return calendar_seasons(1 / 7)
    # A long season may be a day, in a week of seven or five.
    for days in (7, 5):
        orders = torch.arange(1, 3 * days)
        if (
            12 < period <= length / (3 * days)
            and score(days * period, orders[orders % days > 0]) > 1.3
        ):
            return main(period), week(period, days)
    return (main(period),)
