"""Where local times lie in the day, the week, the month and the year."""

from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from nf_timexer.data.calendar import days_a_step
from nf_timexer.regression.month_days import DATE_KINDS
from nf_timexer.regression.seasons import DATES, Season, calendar_seasons

DAY = np.timedelta64(1, "D")


def seasons_of(step: Any) -> tuple[Season, ...]:
    """Those that the calendar implies. Business hours have a day of eight steps, for example."""
    if (opening := _opening(step)) is None:
        return calendar_seasons(round(1 / days_a_step(step), 9))
    weekdays, times = opening
    return calendar_seasons(len(times), len(weekdays))


@lru_cache(maxsize=64)
def _opening(step: Any) -> tuple[np.ndarray, np.ndarray] | None:
    """The weekdays and times of day of business days or hours. Other steps are never closed."""
    if not isinstance(step, pd.offsets.BusinessDay | pd.offsets.BusinessHour):
        return None
    if isinstance(step, pd.offsets.BusinessDay) and step.n > 1:
        return None
    times = pd.date_range("2001-01-01", periods=1000, freq=step, unit="us")
    return np.unique(times.day_of_week), np.unique(_time_of_day(times))


def _time_of_day(local: pd.DatetimeIndex) -> np.ndarray:
    times = local.to_numpy()
    return (times - times.astype("M8[D]")) / DAY


def _day_of_year(local: pd.DatetimeIndex) -> np.ndarray:
    """From 0. A date keeps its position in a leap year."""
    return (local.day_of_year - 1 + ((local.month > 2) & ~local.is_leap_year)).to_numpy()


def dates(times: pd.DatetimeIndex) -> np.ndarray:
    """Each time's kind of date, and its day of the year (rows)."""
    local = times.tz_localize(None)
    kind = local.day - 1, local.days_in_month - 28, local.day_of_week
    return np.stack([np.ravel_multi_index(kind, DATE_KINDS), _day_of_year(local)])


def positions(times: pd.DatetimeIndex, step: Any, season: Season) -> np.ndarray:
    """From 0 up to the `slots` of a season that has a clock."""
    local = times.tz_localize(None)
    within_day = _time_of_day(local)
    if season.clock == "month":  # the first and the last day each keep a position of their own
        return np.round(
            (local.day - 1) * (DATES["month"] - 1) / (local.days_in_month - 1)
        ).to_numpy()
    if season.clock == "year":
        return _day_of_year(local) + within_day * (season.period > DATES["year"])
    weekday, days_a_week = local.day_of_week.to_numpy(), 7
    if (opening := _opening(step)) is not None:
        weekdays, hours = opening
        weekday, days_a_week = weekdays.searchsorted(weekday), len(weekdays)
        within_day = (hours.searchsorted(within_day + 1e-9) - 1) / len(hours)
    turns = within_day if season.clock == "day" else (weekday + within_day) / days_a_week
    # Rows that are labelled at half past, or days at noon, still fall on whole positions.
    return np.floor(turns * season.slots + 1e-6) if season.slots % 1 == 0 else turns * season.slots
