"""The hour, the weekday, the day of the month, the time of year and holidays, in local time."""

import warnings
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, NamedTuple

import holidays
import numpy as np
import pandas as pd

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


class SavedHolidays(NamedTuple):
    """All that the `holidays` package knew of a place. Days are counted from 1970."""

    place: str
    first_year: int
    last_year: int
    days: tuple[int, ...]


@dataclass(frozen=True)
class Calendar:
    """Which columns are made from the times of the rows."""

    step_days: float = 0.0
    cycles: tuple[str, ...] = ()
    holidays: str | None = None
    whole_periods: bool = True  # weights of format 5 took every date for the start of its period
    saved: SavedHolidays | None = field(default=None, compare=False, repr=False)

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

    def columns(self, times: pd.DatetimeIndex) -> np.ndarray:
        """One row for each of `names`, and one column for each time."""
        local = times.tz_localize(None)
        turns = [2 * np.pi * _share_of_cycle(local, cycle) for cycle in self.cycles]
        columns = [wave(turn) for turn in turns for wave in (np.sin, np.cos)]
        if self.holidays:
            columns += self._holiday_counts(local, self.holidays)
        return np.array(columns, np.float32).reshape(-1, len(times))

    def with_saved_holidays(self) -> "Calendar":
        """The weights rely on these dates, and the package changes them from release to release."""
        if not self.holidays:
            return replace(self, saved=None)
        if self.saved and self.saved.place == self.holidays:
            return self
        years = _covered_years(self.holidays)
        with warnings.catch_warnings(action="ignore"):  # about years that no row may ever have
            days = _holiday_dates(self.holidays, *years).astype(int).tolist()
        return replace(self, saved=SavedHolidays(self.holidays, *years, tuple(days)))

    def _holiday_counts(self, local: pd.DatetimeIndex, place: str) -> list[np.ndarray]:
        """The holidays in the next period, this one and the last. A period is at least a day."""
        days = self._holidays_around(place, local.min().year, local.max().year)
        before = [days.searchsorted(self._starts(local, later)) for later in (2, 1, 0, -1)]
        return list(-np.diff(before, axis=0))

    def _starts(self, local: pd.DatetimeIndex, later: int) -> np.ndarray:
        """The first day of the period that comes so much `later` than each row's own."""
        dates, months = local.to_numpy().astype("M8[D]"), round(self.step_days / DAYS_A_MONTH)
        by_months = self.step_days % 1 and abs(self.step_days - months * DAYS_A_MONTH) < months / 10
        if self.whole_periods and by_months:
            first = dates.astype("M8[M]") - (months - 1) * np.asarray(local.day >= ENDS_A_MONTH)
            return (first + later * months).astype("M8[D]")
        days = round(self.step_days) if self.step_days > 2 else 1
        if self.whole_periods and days % 7 == 0:
            dates = dates - (days - 1) * np.asarray(local.day_of_week >= ENDS_A_WEEK)
        return dates + later * days

    def _holidays_around(self, place: str, first: int, last: int) -> np.ndarray:
        days, (low, high) = _holiday_dates(place, first - 2, last + 2), _covered_years(place)
        if (saved := self.saved) and saved.place == place:
            years = days.astype("M8[Y]").astype(int) + 1970
            others = days[(years < saved.first_year) | (years > saved.last_year)]
            days = np.union1d(np.array(saved.days, "M8[D]"), others)
            low, high = min(low, saved.first_year), max(high, saved.last_year)
        if first < low or last > high:
            warnings.warn(
                f"The holidays package covers {place!r} only from {low} to {high}, and these rows "
                f"run from {first} to {last}. The other years count as having no holidays. Upgrade "
                "the package, or mark the holidays in a future covariate instead.",
                stacklevel=2,
            )
        return days


def _share_of_cycle(local: pd.DatetimeIndex, cycle: str) -> np.ndarray:
    if cycle == "hour":
        return np.asarray((local - local.normalize()) / pd.Timedelta(days=1))
    if cycle == "weekday":
        return np.asarray(local.day_of_week / 7)
    if cycle == "year":
        return np.asarray(local.day_of_year / 366)
    return np.asarray(local.day / local.days_in_month)


@lru_cache(maxsize=16)
def _holiday_dates(place: str, first_year: int, last_year: int) -> np.ndarray:
    country, _, region = place.partition("-")
    years = range(first_year, last_year + 1)
    return np.array(sorted(holidays.country_holidays(country, region or None, years)), "M8[D]")


@lru_cache(maxsize=16)
def _covered_years(place: str) -> tuple[int, int]:
    country, _, region = place.partition("-")
    known = holidays.country_holidays(country, region or None)
    return known.start_year, known.end_year


def check_place(place: Any) -> None:
    country, _, region = str(place).partition("-")
    try:
        holidays.country_holidays(country, region or None)
    except NotImplementedError as error:
        raise ValueError(
            f"holidays={place!r} is not known ({error}). Give a country's ISO code, such as 'DE', "
            "or a region's, such as 'DE-BY'."
        ) from None
