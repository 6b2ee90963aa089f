"""The seasons and the length of history for a frequency."""

from typing import NamedTuple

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
