"""Effects of the calendar, of holidays and of covariates. Only the steps that show one count."""

import holidays
import numpy as np
import pandas as pd

from benchmarks.generated.shape import (
    STEPS_A_DAY,
    dates,
    level,
    mean_of_like_rows,
    noisy,
    pick,
    shape,
    wave,
    weekdays,
)


def effect(times, y, simple, scored, arguments=None, **covariates):
    """On a step or two the simple method can be lucky, so its error is at least about the noise."""
    made = shape(times, y, simple, is_exact=True, **covariates)
    scored = np.asarray(scored)[-made.h :]
    return made._replace(scored=scored, arguments=arguments or {}, least_error=0.03 * np.median(y))


def least_squares(y, h, *columns):
    x = np.column_stack([np.ones(len(y)), *columns])
    return x[-h:] @ np.linalg.lstsq(x[:-h], y[:-h], rcond=None)[0]


def flags(rng, rows, h, share):
    """One or more fall within the horizon."""
    x = 1.0 * (rng.random(rows) < share)
    x[-rng.integers(3, h)] = 1
    return x


def nightly_job(rng):
    freq = pick(rng, "5min", "10min", "15min")
    day, h = STEPS_A_DAY[freq], 48
    time = np.arange(day * rng.integers(10, 25))
    is_job = (time - len(time) + rng.integers(4, h)) % day < rng.integers(1, 4)
    y = level(rng) * (1 + 0.3 * wave(rng, time, day) + rng.uniform(1, 4) * is_job)
    y *= noisy(rng, len(y), 0.02, 0.04)
    return effect(dates(rng, freq, len(y)), y, y[-h - day : -day], is_job)


def day_of_the_month(rng):
    """A fixed day, the last working day, or a pay day that moves off a weekend."""
    times, h, day = dates(rng, "D", rng.integers(500, 1200)), 31, pick(rng, 1, 15, 25)
    days = pd.date_range(times[0], times[-1] + pd.Timedelta(days=40))
    fixed, working = days[days.day == day], pd.offsets.BDay()
    peaks = pick(
        rng, fixed, days[days.is_month_end].map(working.rollback), fixed.map(working.rollback)
    )
    is_peak = times.isin(peaks)
    y = level(rng) * (1 + rng.uniform(0.4, 1.5) * is_peak) * noisy(rng, len(times), 0.02, 0.04)
    return effect(times, y, mean_of_like_rows(y, h, is_peak), is_peak | ~is_peak[-h:].any())


def around_a_holiday(rng, freq, h):
    """A place, the times, their holidays' names, and that of one within the horizon."""
    place = pick(rng, "US", "DE", "FR")
    found = holidays.country_holidays(place, years=range(2014, 2024), observed=place == "US")
    names = {pd.Timestamp(day): name.removesuffix(" (observed)") for day, name in found.items()}
    day = pick(rng, *(day for day in names if day.year == 2019 and day.day_of_week < 5))
    end = day + pd.Timedelta(hours=23 if freq == "h" else 24 * rng.integers(h))
    times = pd.date_range(
        end=end, periods=rng.integers(1100, 1500) * STEPS_A_DAY.get(freq, 1), freq=freq
    )
    return place, times, np.array([names.get(x, "") for x in times.normalize()]), names[day]


def one_holiday(rng):
    """A shop closes, or sells much more, on one holiday only. Simple method: its earlier mean."""
    place, times, names, name = around_a_holiday(rng, "D", 7)
    y = level(rng) * np.where(names == name, pick(rng, 0, 0.3, 2), weekdays(rng, times))
    y *= noisy(rng, len(y), 0.02, 0.04)
    return effect(
        times, y, mean_of_like_rows(y, 7, names == name), names == name, {"holidays": place}
    )


def major_and_minor_holidays(rng):
    """About half of them make a day off, which counts once on a weekend."""
    place, times, names, _ = around_a_holiday(rng, "D", 7)
    major = [name for name in np.unique(names)[1:] if rng.random() < 0.5]
    is_off = np.isin(names, major) | (times.day_of_week > 4)
    y = level(rng) * np.where(is_off, rng.uniform(0.3, 0.6), 1) * noisy(rng, len(times), 0.02, 0.04)
    return effect(times, y, mean_of_like_rows(y, 7, is_off), names != "", {"holidays": place})


def holiday_in_hours(rng):
    place, times, names, _ = around_a_holiday(rng, "h", 24)
    is_day = (times.hour >= 8) & (times.hour < rng.integers(16, 21))
    is_busy = is_day & (names == "") & (times.day_of_week < pick(rng, 5, 6))
    y = level(rng) * (1 + rng.uniform(1, 8) * is_busy + 0.05 * rng.normal(size=len(times)))
    made = effect(times, y, mean_of_like_rows(y, 24, is_busy), is_day, {"holidays": place})
    # The naive forecast, from the night before, is right by chance.
    return made._replace(least_error=np.ptp(y) / 10)


def first_promotion(rng):
    """Only other series have had one. Simple method: their lift."""
    times, h, lift = dates(rng, "D", rng.integers(150, 400)), 14, rng.uniform(0.3, 0.8)
    x = np.stack([flags(rng, len(times), h, 0.1) for _ in range(rng.integers(10, 25))])
    x[0, :-h] = 0
    y = 10 ** rng.uniform(1, 3, (len(x), 1)) * (1 + lift * x) * noisy(rng, x.shape, 0.02, 0.04)
    others = [
        shape(times, y[i], [], x=x[i]).df[:-h].assign(unique_id=f"other {i}")
        for i in range(1, len(x))
    ]
    made = effect(times, y[0], y[0, :-h].mean() * (1 + lift * x[0, -h:]), x[0] > 0, x=x[0])
    return made._replace(others=pd.concat(others))


def day_before_a_closure(rng):
    """Customers stock up. A closure on the last step says nothing of the day after it."""
    times, h = dates(rng, "D", rng.integers(300, 800)), 14
    x = flags(rng, len(times), h, 0.08)
    x[-1], tomorrow = 1, np.r_[x[1:-1], 1, 0]
    y = level(rng) * (
        1 - 0.6 * x + rng.uniform(0.2, 0.5) * tomorrow + 0.02 * rng.normal(size=len(x))
    )
    return effect(times, y, least_squares(y, h, x, tomorrow), x + tomorrow > 0, x=x)


def dip_after_a_promotion(rng):
    times, h = dates(rng, pick(rng, "D", "W"), rng.integers(250, 800)), 14
    x = flags(rng, len(times), h, 0.08)
    earlier = np.roll(x, rng.integers(1, 3))
    y = level(rng) * (
        1 + 0.4 * x - rng.uniform(0.15, 0.3) * earlier + 0.02 * rng.normal(size=len(x))
    )
    return effect(times, y, least_squares(y, h, x, earlier), earlier > 0, x=x)


def flags_together(rng):
    times, h = dates(rng, "D", rng.integers(300, 800)), 14
    a, b = 1.0 * (rng.random((2, len(times))) < rng.uniform(0.2, 0.4))
    a[-5] = b[-5] = 1
    y = level(rng) * (1 + rng.uniform(0.3, 0.8) * a * b + 0.02 * rng.normal(size=len(a)))
    return effect(times, y, least_squares(y, h, a, b, a * b), a + b > 0, a=a, b=b)


def new_price(rng):
    """It lies outside the range seen. Simple method: a line through the logarithms."""
    times, h = dates(rng, "D", 7 * rng.integers(50, 120)), 7
    price = np.repeat(rng.uniform(0.9, 1.1, len(times) // 7), 7)
    price[-h:] = pick(rng, 0.7, 0.8, 1.3)
    y = level(rng) * price ** -rng.uniform(1, 2.5) * noisy(rng, len(times), 0.03, 0.05)
    simple, declared = (
        np.exp(least_squares(np.log(y), h, np.log(price))),
        pick(rng, None, {"price": -1}),
    )
    return effect(times, y, simple, price > 0, {"monotone": declared}, price=price)


EFFECTS = (
    *(nightly_job, day_of_the_month, one_holiday, major_and_minor_holidays, holiday_in_hours),
    *(first_promotion, day_before_a_closure, dip_after_a_promotion, flags_together, new_price),
)
