"""The seasons of a frequency, and the rows that it takes to learn them."""

from typing import NamedTuple

DAYS_A_YEAR = 365.25
# A calendar has this many dates in a month and a year, however many steps the data has in them.
DATES = {"month": 31, "year": 366}
MOST_CONSECUTIVE_ROWS, MOST_SLOTS = 2016, 7 * 24 * 60
YEARS_AS_MAIN = [("main", None, 4), ("main", None, 12)]


class Season(NamedTuple):
    kind: str  # "main" (the shortest, listed first), "week", "month", "year" or "detected"
    period: float  # in steps
    harmonics: int
    clock: str | None = None  # the "day", "week", "month" or "year" it keeps to; else rows count

    @property
    def slots(self) -> float:
        """The number of distinct positions in one cycle."""
        return DATES.get(self.clock or "", min(self.period, MOST_SLOTS))


def main(period: float, clock: str | None = None) -> Season:
    return Season("main", period, min(int(period // 2), 12), clock)


def week(day: float, days: float, clock: str | None = None) -> Season:
    """Up to four and a half waves a day, which lets a weekend have a shape of its own."""
    return Season("week", day * days, int(min(4.5, day / 2) * days), clock)


def calendar_seasons(steps_a_day: float, days_a_week: float = 7) -> tuple[Season, ...]:
    """For business days, `steps_a_day` is 1 and `days_a_week` 5. For months it is 12 / 365.25."""
    year = steps_a_day * DAYS_A_YEAR * days_a_week / 7
    if steps_a_day > 1:
        weekly = week(steps_a_day, days_a_week, "week")
        return main(steps_a_day, "day"), weekly, Season("year", year, 4, "year")
    if steps_a_day == 1:
        yearly, monthly = Season("year", year, 10, "year"), Season("month", year / 12, 3, "month")
        return main(days_a_week, "week"), yearly, monthly
    if year > 24:
        return (Season("year", year, min(int(year // 2), 26)),)
    return (main(round(year)),) if year > 1.5 else ()


def is_yearly(season: Season) -> bool:
    """For dated rows. Months and quarters have the year as their main season."""
    return season.kind == "year" or (season.kind, season.clock, season.period) in YEARS_AS_MAIN


def shared_harmonics(seasons: tuple[Season, ...]) -> int:
    """Of the yearly shape that series share. Together they show a finer one than each alone."""
    is_within_days = any(season.kind == "week" for season in seasons)
    periods = [season.period for season in seasons if is_yearly(season)]
    return min(int(periods[0] // 2), 4 if is_within_days else 26) if periods else 0


def averaged_steps(seasons: tuple[Season, ...]) -> int:
    """The length of a covariate's moving average."""
    return max(round(seasons[0].period), 3) if seasons and seasons[0].kind == "main" else 4


def history_size(seasons: tuple[Season, ...], h: int) -> int:
    """Rows that are all read: six weeks of hours, two years of days, five of weeks, 180 months."""
    periods = {season.kind: season.period for season in seasons}
    cycles = {"week": 6, "year": 2.1 if "main" in periods else 5, "main": 15, "detected": 6}
    cycles["year"] *= "week" not in periods
    rows = max((cycles.get(kind, 0) * period for kind, period in periods.items()), default=0)
    return round(max(min(rows, MOST_CONSECUTIVE_ROWS), 180, 4 * h))


def sampled_history_size(seasons: tuple[Season, ...]) -> int:
    """How far back the older rows are sampled: two years within a day's steps, and else five."""
    periods = {season.kind: season.period for season in seasons}
    if "year" not in periods:
        return round(6 * periods.get("week", 0))
    return round((2.1 if "week" in periods else 5) * periods["year"])
