"""Frequencies, and arithmetic on times in steps of one."""

import re
import warnings
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api import types
from pandas.tseries.frequencies import to_offset

POLARS_DURATION = re.compile(r"(\d+)([num]?s|[mhdwqy]|mo)")
POLARS_UNITS = {"m": "min", "d": "D"}
POLARS_MONTHS = {"mo": 1, "q": 3, "y": 12}
MONTH = pd.DateOffset(months=1)
OFF_CALENDAR = np.iinfo(np.int64).min


def read_step(freq: Any, polars: bool) -> Any:
    """A whole number or a pandas offset, from `freq` as NeuralForecast takes it."""
    spelt = polars and POLARS_DURATION.fullmatch(str(freq))
    try:
        if types.is_integer(freq):
            step = int(freq)
        else:
            step = _polars_offset(int(spelt[1]), spelt[2]) if spelt else to_offset(freq)
    except (TypeError, ValueError) as error:
        library = "polars or pandas" if polars else "pandas"
        raise ValueError(
            f"freq={freq!r} is not a {library} frequency ({error}). Use one such as 'h', 'D', "
            "'W-MON' or 'MS', or a whole number."
        ) from None
    if step is None or getattr(step, "n", step) < 1:
        raise ValueError(f"freq must step forwards, got {freq!r}.")
    return step


def _polars_offset(count: int, unit: str) -> Any:
    if unit in POLARS_MONTHS:
        return MONTH * (count * POLARS_MONTHS[unit])
    if unit == "w":
        return pd.offsets.Day(7 * count)
    return to_offset(f"{count}{POLARS_UNITS.get(unit, unit)}")


def anchored(step: Any, times: pd.Index) -> Any:
    """A step of whole months keeps to the data's day, which a short month would pull back."""
    if type(step) is not pd.DateOffset or step.base != MONTH:
        return step
    if times.is_month_end.all():
        return pd.offsets.MonthEnd(step.n)
    day = times.day.max()
    if day > 28 and (times.day == np.minimum(times.days_in_month, day)).all():
        return pd.DateOffset(step.n, months=1, day=int(day))
    return step


def follows_wall_clock(step: Any) -> bool:
    """Days and calendars keep their hour when the clocks change. Hours keep their length."""
    return isinstance(step, pd.offsets.Day) or not isinstance(step, int | pd.offsets.Tick)


class Ticks(NamedTuple):
    """Times as whole numbers, in which every step has the size `unit`."""

    values: np.ndarray
    unit: int
    to_times: Callable[[np.ndarray], pd.Index]


def as_ticks(times: pd.Index, step: Any, back: int = 0, ahead: int = 0) -> Ticks:
    """`to_times` reaches `back` steps before these times, and `ahead` steps past them."""
    if isinstance(step, int):
        return Ticks(times.to_numpy(), step, pd.Index)
    zone, on_wall = times.tz, follows_wall_clock(step)
    naive = times if zone is None else _wall_clock(times) if on_wall else times.tz_convert(None)

    def in_zone(naive: pd.DatetimeIndex) -> pd.DatetimeIndex:
        if zone is None or not on_wall:
            return naive if zone is None else naive.tz_localize("UTC").tz_convert(zone)
        earlier = np.ones(len(naive), bool)
        return naive.tz_localize(zone, ambiguous=earlier, nonexistent="shift_forward")

    if isinstance(step, pd.offsets.Day | pd.offsets.Tick):
        if step.nanos % pd.Timedelta(1, naive.unit).value:
            naive = naive.as_unit("ns")
        unit = step.nanos // pd.Timedelta(1, naive.unit).value
        return Ticks(naive.asi8, unit, lambda t: in_zone(pd.DatetimeIndex(t.view(naive.dtype))))
    first = naive.min() - back * step if back else naive.min()
    last = naive.max() + ahead * step if ahead else naive.max()
    calendar = pd.date_range(first, last, freq=step.base, unit=naive.unit)
    positions = calendar.get_indexer(naive)
    return Ticks(np.where(positions < 0, OFF_CALENDAR, positions), step.n, in_zone(calendar).take)


def _wall_clock(times: pd.DatetimeIndex) -> pd.DatetimeIndex:
    wall = times.tz_localize(None)
    # Where the clocks jump at midnight, that day begins at one o'clock.
    late = wall.asi8 % (pd.Timedelta(days=1) // pd.Timedelta(1, wall.unit)) > 0
    if late.any():
        just_before = (times - pd.Timedelta(1, wall.unit)).tz_localize(None)
        wall = wall.where(just_before.normalize() == wall.normalize(), wall.normalize())
    return wall


def advance(times: pd.Index, step: Any, which: np.ndarray, steps: np.ndarray) -> pd.Index:
    """The times that lie `steps` after `times[which]`."""
    ticks = as_ticks(times, step, -steps.min(initial=0), steps.max(initial=0))
    return ticks.to_times(ticks.values[which] + steps * ticks.unit)


def steps_from(
    origins: pd.Index, step: Any, which: np.ndarray, times: pd.Index
) -> tuple[np.ndarray, np.ndarray]:
    """How many steps `times` lie after `origins[which]`, and which of them fall between steps."""
    ticks = as_ticks(origins.append(times), step)
    later = ticks.values[len(origins) :]
    steps, rest = np.divmod(later - ticks.values[which], ticks.unit)
    return steps, (rest > 0) | (later == OFF_CALENDAR)


def regularity(times: pd.Index, step: Any) -> float:
    """The fraction of sorted times that follow one step after another, or -1 if some do not fit."""
    steps, between = steps_from(times[:1], step, np.zeros(len(times), int), times)
    return -1.0 if between.any() else (np.diff(steps) == 1).sum() / max(len(times) - 1, 1)


def fitting_freq(times: pd.Index) -> Any:
    """The frequency that best fits the sorted times of one series, or None."""
    times = times[-1000:]
    if len(times) < 3:
        return None
    if not isinstance(times, pd.DatetimeIndex):
        return int(np.gcd.reduce(np.diff(times)))
    # A gap defeats `infer_freq`, so short stretches vote too.
    stretches = [times, *(times[i : i + 3] for i in range(min(len(times) - 2, 100)))]
    with warnings.catch_warnings(action="ignore"):  # it will give an offset in place of its name
        guesses = [getattr(guess, "freqstr", guess) for guess in map(pd.infer_freq, stretches)]
    names = [guesses[0], *(name for name, _ in Counter(guesses).most_common(5)), "B", "24h"]
    if times.tz is not None:  # every few hours of the local clock
        hours = (times[1:] - times[:-1]).median() // pd.Timedelta(hours=1)
        names += [pd.DateOffset(hours=hours)] * (1 < hours < 24)
    shares = {name: regularity(times, to_offset(name)) for name in names if name}
    best = max(shares, key=shares.__getitem__)
    return best if shares[best] > 0.3 else None
