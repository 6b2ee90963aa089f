"""The hour, the weekday, the day of the month, the time of year and holidays, in local time."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from nf_timexer.data.holiday_dates import Holidays

# Each cycle's length in days, and the longest step that it tells apart from the next.
CYCLES = {
    "hour": (1, 0.5),
    "weekday": (7, 2),
    "day of the month": (30.4, 16),
    "year": (365.25, 200),
}
# A cycle that the data does not repeat this often would only tell the network the date.
LEAST_REPEATS = 1.5
HOLIDAY_COLUMNS = ["before a holiday", "holiday", "after a holiday"]
DAYS_A_MONTH = 365.25 / 12
# A date from this weekday on (Friday), or this day of the month, is the end of its period.
ENDS_A_WEEK, ENDS_A_MONTH = 4, 21


@lru_cache(maxsize=64)
def days_a_step(step: Any) -> float:
    """The mean length of a step. Whole numbers have none, and get 0."""
    if not isinstance(step, pd.offsets.BaseOffset):
        return 0.0
    start = pd.Timestamp(2001, 1, step.kwds.get("day", 1))
    times = pd.date_range(start, periods=61, freq=step, unit="us")
    return (times[-1] - times[0]) / pd.Timedelta(days=60)


@dataclass(frozen=True)
class Calendar:
    """Which columns are made from the times of the rows."""

    step_days: float = 0.0
    cycles: tuple[str, ...] = ()
    holidays: Holidays | None = None
    whole_periods: bool = True  # weights of format 5 took every date for the start of its period

    @staticmethod
    def cycles_for(step_days: float, rows: int) -> tuple[str, ...]:
        """Those that series of so many rows can teach. Hours are too fine for a month's cycle."""
        return tuple(
            name
            for name, (days, longest_step) in CYCLES.items()
            if step_days <= longest_step
            and rows * step_days >= LEAST_REPEATS * days
            and (name != "day of the month" or step_days >= 1)
        )

    @property
    def names(self) -> list[str]:
        waves = [f"{cycle} ({wave})" for cycle in self.cycles for wave in ("sine", "cosine")]
        return waves + HOLIDAY_COLUMNS * bool(self.holidays)

    def columns(self, times: pd.DatetimeIndex, place: str | None = None) -> np.ndarray:
        """A column for each time. Its rows are `names`, and then the numbers of the holidays."""
        local = times.tz_localize(None)
        turns = [2 * np.pi * _share_of_cycle(local, cycle) for cycle in self.cycles]
        columns = [wave(turn) for turn in turns for wave in (np.sin, np.cos)]
        if self.holidays:
            years = local.min().year, local.max().year
            found = self.holidays.around(place, *years) if place else np.empty((2, 0), int)
            columns += self._holidays_beside(local, *found)
        return np.array(columns, np.float32).reshape(-1, len(times))

    def _holidays_beside(
        self, local: pd.DatetimeIndex, days: np.ndarray, numbers: np.ndarray
    ) -> list[np.ndarray]:
        """For the next period, this one and the last: their holidays' count, and the first one's
        number. A period is at least a day.
        """
        starts = [self._starts(local, later).astype(int) for later in (2, 1, 0, -1)]
        before = days.searchsorted(starts)
        counts = -np.diff(before, axis=0)
        return [*counts, *np.append(numbers, 0)[before[1:]] * (counts > 0)]

    def _starts(self, local: pd.DatetimeIndex, later: int) -> np.ndarray:
        """The first day of the period that comes so much `later` than each row's own."""
        dates, months = local.to_numpy().astype("M8[D]"), round(self.step_days / DAYS_A_MONTH)
        by_months = self.step_days % 1 and abs(self.step_days - months * DAYS_A_MONTH) < months / 10
        if self.whole_periods and by_months:
            back = (months - 1) * np.asarray(local.day >= ENDS_A_MONTH)
            return (dates.astype("M8[M]") + (later * months - back).astype("m8[M]")).astype("M8[D]")
        days = round(self.step_days) if self.step_days > 2 else 1
        is_weeks = self.whole_periods and days % 7 == 0
        back = is_weeks * (days - 1) * np.asarray(local.day_of_week >= ENDS_A_WEEK)
        return dates + (later * days - back).astype("m8[D]")


def _share_of_cycle(local: pd.DatetimeIndex, cycle: str) -> np.ndarray:
    if cycle == "hour":
        return np.asarray((local - local.normalize()) / pd.Timedelta(days=1))
    if cycle == "weekday":
        return np.asarray(local.day_of_week / 7)
    if cycle == "year":
        return np.asarray(local.day_of_year / 366)
    return np.asarray(local.day / local.days_in_month)
