"""Seeded tasks of kinds that the real data sets lack."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from benchmarks.tasks import split


def wander(rng, shape, memory):
    """Noise of variance 1 in which each step keeps this share of the last."""
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=shape))


def _task(h, y, **future):
    series, rows = y.shape
    columns = {name: np.broadcast_to(x, y.shape).ravel() for name, x in future.items()}
    df = pd.DataFrame({"unique_id": np.repeat(np.arange(series), rows), "y": y.ravel(), **columns})
    return split(df, arguments={"h": h, "futr_exog_list": list(future)})


def counts(rng, mean):
    """300 items' daily sales. Each has its own response to promotions and to its price."""
    shape, day = (300, 400), np.arange(400)
    promotion = 1.0 * (rng.random(shape) < 0.08)
    log_price = 0.15 * wander(rng, shape, 0.9)
    log_rate = (
        rng.normal(np.log(mean), 1.0, (300, 1))
        + 0.3 * wander(rng, shape, 0.98)
        + 0.3 * (day % 7 > 4)
        + rng.uniform(0.2, 1.4, (300, 1)) * promotion
        - rng.uniform(0, 2.5, (300, 1)) * log_price
    )
    y = rng.poisson(np.exp(log_rate) * rng.gamma(5, 0.2, shape)).astype(float)
    price = np.exp(rng.normal(1, 0.7, (300, 1)) + log_price)
    return _task(14, y, promotion=promotion, price=price, weekday=day % 7)


def short_series(rng):
    """3,000 monthly series of four years, each with its own size, growth and season."""
    month, each = np.arange(48), (3000, 1)
    season = rng.uniform(0, 0.3, each) * np.sin(2 * np.pi * (month / 12 + rng.random(each)))
    size = rng.normal(4, 1, each)
    level = size + rng.normal(rng.normal(0, 0.01, each), 0.03, (3000, 48)).cumsum(1)
    return _task(6, np.exp(level + season + rng.normal(0, 0.06, (3000, 48))))


def daily_load(rng, drifting):
    """Eight years of daily load, with or without three useless covariates that drift."""
    day = np.arange(3000)
    temperature = 12 + 9 * np.sin(2 * np.pi * day / 365) + 4 * wander(rng, (1, 3000), 0.8)
    y = 100 + 5 * (day % 7 < 5) + 0.08 * (temperature - 16) ** 2
    y += 4 * wander(rng, y.shape, 0.98) + rng.normal(0, 1.5, y.shape)
    walks = {f"walk_{i}": rng.normal(size=3000).cumsum() for i in range(2)}
    useless = {"day": day, **walks} if drifting else {}
    return _task(14, y, temperature=temperature, weekday=day % 7, **useless)


KINDS = {
    "counts": lambda rng: counts(rng, 0.7),
    "sparse counts": lambda rng: counts(rng, 0.1),
    "short series": short_series,
    "daily load": lambda rng: daily_load(rng, drifting=False),
    "daily load, drift": lambda rng: daily_load(rng, drifting=True),
}
