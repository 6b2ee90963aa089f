"""A generated series with its simple method, and the parts that such series are made of."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

STEPS_A_DAY = {"h": 24, "30min": 48, "15min": 96, "10min": 144, "5min": 288, "min": 1440}


class Shape(NamedTuple):
    """The last `len(simple)` rows of `df` are to be forecast. Any further column is known ahead."""

    df: pd.DataFrame
    freq: object
    simple: np.ndarray
    is_exact: bool = False  # whether the simple method knows the rule that made the series
    least_error: float = 1e-9  # about the noise, where the simple method makes no error at all
    scored: np.ndarray | slice = slice(None)  # the steps that show the effect
    arguments: Mapping = {}  # of the model
    others: pd.DataFrame | None = None  # further series to fit on

    @property
    def h(self):
        return len(self.simple)

    @property
    def covariates(self):
        return list(self.df.columns[3:])

    def error_ratio(self, forecast):
        """Over the simple method's error. If that is exact, at least a tenth of the naive one."""
        y = self.df["y"].to_numpy()
        actual, naive = y[-self.h :], y[-self.h - 1]
        errors = (np.abs(x - actual)[self.scored] for x in (forecast, self.simple, naive))
        error, simple, naive = map(np.mean, errors)
        return error / max(simple, self.is_exact * naive / 10, self.least_error)


def shape(times, y, simple, freq=None, is_exact=False, **covariates):
    df = pd.DataFrame({"unique_id": "series", "ds": times, "y": np.asarray(y, float), **covariates})
    return Shape(df, freq or times.freq, np.asarray(simple, float), is_exact)


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def dates(rng, freq, rows):
    start = pd.Timestamp("2012-01-01") + pd.Timedelta(days=int(rng.integers(2000)))
    return pd.date_range(start, periods=int(rows), freq=freq)


def level(rng):
    return 10 ** rng.uniform(1, 4)


def noisy(rng, rows, low=0.02, high=0.06):
    return 1 + rng.uniform(low, high) * rng.normal(size=rows)


def wave(rng, position, period):
    return np.sin(2 * np.pi * (np.asarray(position) / period + rng.random()))


def weekdays(rng, times):
    return rng.uniform(0.75, 1.25, 7)[times.day_of_week]


def repeated(y, h, period):
    return np.resize(y[:-h][-period:], h)


def mean_of_like_rows(y, h, keys):
    keys = np.asarray(keys)
    return pd.Series(y[:-h]).groupby(keys[:-h]).mean().reindex(keys[-h:])
