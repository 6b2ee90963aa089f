"""The hour, the weekday, the day of the month, the time of year and holidays, in local time."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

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


@lru_cache(maxsize=64)
def days_a_step(step: Any) -> float:
    """The mean length of a step. Whole numbers have none, and get 0."""
    if not isinstance(step, pd.offsets.BaseOffset):
        return 0.0
    times = pd.date_range("2001-01-01", periods=61, freq=step, unit="us")
    return (times[-1] - times[0]) / pd.Timedelta(days=60)


@dataclass(frozen=True)
class Calendar:
    """Which columns are made from the times of the rows."""

    step_days: float = 0.0
    cycles: tuple[str, ...] = ()
    holidays: str | None = None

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

    def _holiday_counts(self, local: pd.DatetimeIndex, place: str) -> list[np.ndarray]:
        """The holidays in the next period, this one and the last. A period is at least a day."""
        days = _holiday_dates(place, local.min().year - 2, local.max().year + 2)
        period = max(round(self.step_days), 1) if self.step_days > 2 else 1
        start = local.to_numpy().astype("datetime64[D]")
        before = [days.searchsorted(start + periods * period) for periods in (2, 1, 0, -1)]
        return list(-np.diff(before, axis=0))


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


def check_place(place: Any) -> None:
    country, _, region = str(place).partition("-")
    try:
        holidays.country_holidays(country, region or None)
    except NotImplementedError as error:
        raise ValueError(
            f"holidays={place!r} is not known ({error}). Give a country's ISO code, such as 'DE', "
            "or a region's, such as 'DE-BY'."
        ) from None
