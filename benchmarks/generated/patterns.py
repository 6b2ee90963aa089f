"""Ordinary series of the kinds that break forecasters."""

import holidays
import numpy as np
import pandas as pd
from scipy.signal import lfilter

from benchmarks.generated.shape import (
    STEPS_A_DAY,
    dates,
    level,
    mean_of_like_rows,
    noisy,
    pick,
    repeated,
    shape,
    wave,
    weekdays,
)


def idle(rng):
    """Solar power with a standby draw, or a machine that works on weekdays."""
    freq = pick(rng, "h", "30min", "15min")
    day = STEPS_A_DAY[freq]
    times = dates(rng, freq, day * rng.integers(22, 70))
    hour, rows = np.asarray(times.hour + times.minute / 60), len(times)
    busy = (hour - rng.integers(6, 10)) / rng.integers(6, 11)
    if rng.random() < 0.5:
        y = np.where((busy > 0) & (busy < 1), np.sin(np.pi * busy), -rng.uniform(2e-4, 1e-3, rows))
    else:
        y = np.where((busy >= 0) & (busy < 1) & (times.day_of_week < 5), 1, rng.uniform(1e-3, 0.01))
    y = level(rng) * y * noisy(rng, rows)
    return shape(times, y, repeated(y, day, 7 * day))


def code(rng):
    """A few readings, or an outage, are coded as -9999 or the like."""
    freq, period, h = pick(rng, ("h", 24, 24), ("D", 7, 14))
    times = dates(rng, freq, rng.integers(300, 900))
    y = (20 + 8 * wave(rng, np.arange(len(times)), period)) * noisy(rng, len(times))
    simple, first = repeated(y, h, period), len(y) - h - rng.integers(5, 40)
    y[np.r_[rng.integers(0, first, 2), first : first + rng.integers(1, 5)]] = pick(rng, -999, 99999)
    return shape(times, y, simple)


def smooth_dates(rng):
    freq, h = pick(rng, ("D", 14), ("W", 13), ("MS", 12), ("h", 24))
    return dates(rng, freq, rng.integers(60, 200 if freq == "MS" else 900) + h), h


def line(rng):
    times, h = smooth_dates(rng)
    truth = pick(rng, 1, -1) * np.arange(len(times))
    truth = level(rng) * (truth - truth.min() + rng.uniform(1, 500)) / 100
    y = truth + pick(rng, 0, 0.3) * abs(truth[1] - truth[0]) * rng.normal(size=len(times))
    return shape(times, y, truth[-h:], is_exact=True)


def seasonal_line(rng):
    """Simple method: a season earlier, plus the mean change over a season."""
    freq, period, h = pick(rng, ("D", 7, 28), ("MS", 12, 12), ("QS", 4, 8))
    time = np.arange(period * rng.integers(6, 16) + h)
    y = (
        100
        + pick(rng, 1, -0.4) * time
        + rng.uniform(2, 12) * rng.normal(size=period)[time % period]
    )
    y = level(rng) * (y + rng.uniform(0.3, 2) * rng.normal(size=len(y))) / 100
    change = np.mean(y[period:-h] - y[: -h - period]) * (np.arange(h) // period + 1)
    return shape(dates(rng, freq, len(y)), y, repeated(y, h, period) + change)


def running_total(rng):
    times, h = smooth_dates(rng)
    y = rng.poisson(10 ** rng.uniform(1, 3), len(times)).cumsum()
    simple = y[-h - 1] + np.diff(y[:-h]).mean() * np.arange(1, h + 1)
    return shape(times, y, simple, is_exact=True)


def exponential_growth(rng):
    freq, h = pick(rng, ("D", 14), ("W", 8), ("MS", 12))
    time = np.arange(rng.integers(40, 120) + h)
    y = level(rng) * rng.uniform(1.02, 1.1) ** time * noisy(rng, len(time), 0.005, 0.03)
    simple = np.exp(np.polyval(np.polyfit(time[:-h], np.log(y[:-h]), 1), time[-h:]))
    return shape(dates(rng, freq, len(y)), y, simple, is_exact=True)


def level_shift(rng):
    """Of 8 to 25 times the noise, between 3 and 40 rows ago."""
    freq, period, h, rows = pick(rng, ("D", 7, 14, 800), ("h", 24, 24, 1200), ("MS", 12, 12, 150))
    time = np.arange(rows := int(rows * rng.uniform(0.5, 1.2)) + h)
    shifted = time >= rows - h - int(np.exp(rng.uniform(np.log(3), np.log(40))))
    y = 100 + 10 * wave(rng, time, period) + 2 * rng.normal(size=rows)
    y = level(rng) * (y + shifted * pick(rng, 2, -2) * rng.uniform(8, 25)) / 100
    profile = pd.Series(y[:-h]).groupby(time[:-h] % period).median().to_numpy()[time % period]
    return shape(dates(rng, freq, rows), y, profile[-h:] + (y - profile)[-h - 3 : -h].mean())


def yearly(rng):
    """Times, the horizon, a year's steps, and a series with a yearly shape."""
    freq, h, year = pick(rng, ("MS", 12, 12), ("W", 13, 52), ("D", 28, 364))
    times = dates(rng, freq, year * rng.uniform(*{12: (7, 13), 52: (5, 8), 364: (4.2, 6)}[year]))
    y = level(rng) * (1 + rng.uniform(0.15, 0.4) * wave(rng, times.day_of_year, 365))
    y *= weekdays(rng, times) if freq == "D" else 1
    return times, h, year, y * noisy(rng, len(y), 0.02, 0.04)


def collapse(rng):
    """It began one to three years ago, and is over. Simple method: the year before it."""
    times, h, year, y = yearly(rng)
    simple, ago = y[-h - 4 * year : -4 * year].copy(), (len(y) - h - np.arange(len(y))) / year
    over = rng.uniform(0.3, 1.3)
    ages = over + np.cumsum([0, rng.uniform(0.1, 0.6), rng.uniform(0.2, 0.9), 0.08])
    depth = rng.uniform(0.02, 0.4)
    return shape(times, y * np.interp(ago, ages, [1, 1.5 * depth, depth, 1]), simple)


def rush(rng):
    """A year before the horizon. Simple method: two years before."""
    times, h, year, y = yearly(rng)
    first = len(y) - h - year + rng.integers(h // 2)
    y[first : first + max(h // rng.integers(2, 6), 1)] *= rng.uniform(2, 5)
    return shape(times, y, y[-h - 2 * year : -2 * year])


def closed_season(rng):
    """Its closed days are absent or zero. Simple method: the value 364 days earlier."""
    opens, days, h = rng.integers(10, 150), rng.integers(80, 200), 21
    times = pd.date_range(f"{rng.integers(2015, 2020)}-01-01", "2023-01-01")
    times = times.append(pd.date_range("2023-01-02", periods=opens + rng.integers(5, days - h) + h))
    day = np.asarray(times.day_of_year) - opens
    peaks = [np.exp(-(((day - rng.uniform(0, days)) / rng.uniform(8, 30)) ** 2)) for _ in range(2)]
    y = (
        level(rng)
        * (1 + rng.uniform(1, 5, 2) @ peaks)
        * weekdays(rng, times)
        * noisy(rng, len(day))
    )
    y *= (day >= 0) & (day <= days + 2)
    kept = (y > 0) | (rng.random() < 0.5)
    return shape(times[kept], y[kept], y[-h - 364 : -364], "D")


def closure(rng):
    """A store closed lately, or opened again after months. Simple method: its last value."""
    times = dates(rng, pick(rng, "D", "W"), rng.integers(80, 300))
    age, last = np.arange(len(times))[::-1] - 8, rng.integers(3, 9)
    is_open = age >= last if rng.random() < 0.5 else (age < last) | (age > last + 25)
    y = level(rng) * noisy(rng, len(times))
    return shape(times, y * is_open, np.full(8, (y * is_open)[-9]))._replace(
        least_error=y.mean() / 50
    )


def clock_change(rng):
    """The horizon spans it. Simple method: the mean of each local time."""
    zone, changes = pick(
        rng,
        ("Europe/Berlin", ("2024-03-31", "2024-10-27")),
        ("America/New_York", ("2023-03-12", "2023-11-05")),
    )
    freq = pick(rng, "h", "30min")
    end, day = pd.Timestamp(f"{pick(rng, *changes)} 20:00", tz=zone), STEPS_A_DAY[freq]
    times = pd.date_range(end=end, periods=day * rng.integers(25, 70), freq=freq)
    busy = (times.hour - rng.integers(6, 15)) % 24 < rng.integers(2, 6)
    y = level(rng) * (1 + rng.uniform(0.3, 1) * busy) * noisy(rng, len(times), 0.01, 0.03)
    return shape(times, y, mean_of_like_rows(y, day, times.hour))


def trading_days(rng):
    closed = holidays.country_holidays(pick(rng, "US", "DE", "JP"), years=range(2012, 2024))
    times = dates(rng, pd.offsets.CustomBusinessDay(holidays=list(closed)), rng.integers(200, 900))
    y = level(rng) * weekdays(rng, times) * noisy(rng, len(times), 0.01, 0.03)
    return shape(times, y, mean_of_like_rows(y, 10, times.day_of_week))


def business_hours(rng):
    opens, hours = int(rng.integers(7, 11)), int(rng.integers(6, 12))
    freq = pd.offsets.BusinessHour(start=f"{opens}:00", end=f"{opens + hours}:00")
    times = dates(rng, freq, rng.integers(300, 1200))
    y = level(rng) * rng.uniform(0.7, 1.3, 24)[times.hour] * noisy(rng, len(times), 0.01, 0.03)
    return shape(times, y, repeated(y, hours, hours))


def week_in_minutes(rng):
    """The horizon starts as the weekend begins or ends. Simple method: a week earlier."""
    freq = pick(rng, "10min", "5min", "min")
    day = STEPS_A_DAY[freq]
    h, start = min(day // 2, 240), pd.Timestamp("2024-01-01") + pd.Timedelta(days=pick(rng, 33, 35))
    start += pd.Timedelta(hours=5)
    times = pd.date_range(end=start, periods=day * rng.integers(16, 34), freq=freq)
    times = pd.date_range(times[0], periods=len(times) + h, freq=freq)
    daytime = np.sin(np.pi * (np.asarray(times.hour + times.minute / 60) - 5) / 16).clip(0)
    y = 1 + daytime * np.where(times.day_of_week < 5, 2, rng.uniform(0.2, 1))
    y = level(rng) * y * noisy(rng, len(y))
    return shape(times, y, repeated(y, h, 7 * day))


def year_in_half_hours(rng):
    """Four days ahead. Simple method: the value 364 days earlier."""
    times, h = dates(rng, "30min", 48 * rng.integers(760, 900)), 48 * 4
    time = np.arange(len(times))
    y = 1 + 0.5 * wave(rng, time, 48 * 365.25) + 0.15 * wave(rng, time, 48)
    y = level(rng) * (y + rng.uniform(0.01, 0.03) * rng.normal(size=len(y)))
    return shape(times, y, y[-h - 48 * 364 : -48 * 364])


def other_cycle(rng):
    """One that the calendar does not name. Simple method: the value a cycle earlier."""
    freq, period = pick(
        rng, ("D", 14), ("D", 10), ("D", 28), ("min", 60), ("min", 15), ("h", 10), ("W", 6)
    )
    time = np.arange(period * rng.integers(15, 50))
    peak = 1.5 * (time % period == rng.integers(period))
    y = 1 + (peak if rng.random() < 0.5 else 0.4 * wave(rng, time, period))
    y = level(rng) * (y + rng.uniform(0.02, 0.05) * rng.normal(size=len(y)))
    return shape(dates(rng, freq, len(y)), y, repeated(y, period, period))


def refund(rng):
    """In a shop that is closed one day a week. Simple method: last week."""
    times = dates(rng, "D", rng.integers(200, 900))
    y = level(rng) * (times.day_of_week != rng.integers(7)) * noisy(rng, len(times), 0.03, 0.1)
    simple = repeated(y, 14, 7)
    y[rng.integers(0, len(y) - 14, rng.integers(1, 4))] = -y.max() * rng.uniform(0.001, 0.5)
    return shape(times, y, simple)


def often_negative(rng):
    """A balance that is below zero on one day a week. Simple method: last week."""
    times = dates(rng, "D", rng.integers(100, 900))
    y = np.where(times.day_of_week == rng.integers(7), -rng.uniform(0.3, 3), 1)
    y = level(rng) * (y + 0.05 * rng.normal(size=len(y)))
    return shape(times, y, repeated(y, 14, 7))


def intermittent(rng):
    """Demand on some days, more often on some weekdays. Simple method: each weekday's median."""
    times = dates(rng, "D", rng.integers(200, 900))
    y = rng.poisson(10 ** rng.uniform(-0.7, 0.5) * weekdays(rng, times) ** 2)
    medians = pd.Series(y[:-28]).groupby(times.day_of_week[:-28]).median()
    return shape(times, y, medians[times.day_of_week[-28:]])


def first_cold_day(rng):
    """Heating after a summer of zeros or standby. Simple method: a line in heating degrees."""
    end = pd.Timestamp("2023-09-01") + pd.Timedelta(days=int(rng.integers(25)))
    times = pd.date_range(end=end, periods=24 * rng.integers(330, 500), freq="h")
    day = 2 * np.sin(2 * np.pi * (np.asarray(times.hour) - 9) / 24)
    degrees = 12 - 12 * np.cos(2 * np.pi * (np.asarray(times.day_of_year) - 20) / 365) + day
    degrees += lfilter([0.2], [1, -0.99], rng.normal(size=len(times)))
    degrees[-24:] = rng.uniform(0, 7) + day[-24:]
    cold = np.maximum(12 - degrees, 0)
    y = level(rng) * (cold + pick(rng, 0, 0.3)) * noisy(rng, len(cold))
    simple = np.polyval(np.polyfit(cold[:-24], y[:-24], 1), cold[-24:])
    return shape(times, y, simple, is_exact=True, temperature=degrees)


PATTERNS = (
    *(idle, code, line, seasonal_line, running_total, exponential_growth, level_shift, collapse),
    *(rush, closed_season, closure, clock_change, trading_days, business_hours, week_in_minutes),
    *(year_in_half_hours, other_cycle, refund, often_negative, intermittent, first_cold_day),
)
