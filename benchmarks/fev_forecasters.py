"""What runs on fev-bench. Each `predict` gives quantiles as `series h levels`."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from neuralforecast import NeuralForecast
from pandas.api.types import is_numeric_dtype

import nf_timexer
from benchmarks.harness import QUIET

LEVELS = [i / 10 for i in range(1, 10)]


class Frames(NamedTuple):
    past: pd.DataFrame
    future: pd.DataFrame
    static: pd.DataFrame | None


class Ours:
    """The plain call, with defaults."""

    def __init__(self, task, name, **arguments):
        self.task, self.name, self.arguments = task, name, arguments

    def fit(self, frames):
        task = self.task
        backend = {"backend": "optuna"} if self.name.startswith("Auto") else {}
        model = getattr(nf_timexer, self.name)(
            h=task.horizon,
            futr_exog_list=task.known_dynamic_columns,
            hist_exog_list=task.past_dynamic_columns,
            stat_exog_list=task.static_columns,
            **backend,
            **self.arguments,
            **QUIET,
        )
        self.nf = NeuralForecast([model], freq=task.freq)
        self.nf.fit(frames.past, frames.static)

    def predict(self, frames):
        future = frames.future if self.task.known_dynamic_columns else None
        forecast = self.nf.predict(frames.past, frames.static, future, quantiles=LEVELS)
        columns = forecast.sort_values(["unique_id", "ds"])[[f"{self.name}_ql{q}" for q in LEVELS]]
        return columns.to_numpy().reshape(-1, self.task.horizon, len(LEVELS))


class LightGBM:
    """Recursive through MLForecast, with lags, a calendar and the same covariates.

    Historic covariates enter a horizon late. Quantiles are those of its errors in a backtest on
    the last training rows, at each step, pooled over the series in their own units.
    """

    def __init__(self, task):
        self.task, self.h = task, task.horizon

    def fit(self, frames):
        self.texts = {
            name: pd.Index(frame[name].dropna().unique())
            for frame in (frames.past, frames.static)
            if frame is not None
            for name in frame.columns.drop(["unique_id", "ds"], errors="ignore")
            if not is_numeric_dtype(frame[name])
        }
        past, _, _ = self._prepared(frames)
        times = np.sort(past["ds"].unique())
        spared = min(max(4 * self.h, len(times) // 10), len(times) // 3)
        self._train(past[past["ds"] < times[-spared]])
        self.offsets = self._error_quantiles(past, times, spared)
        self._train(past)

    def predict(self, frames):
        past, future, (mean, deviation) = self._prepared(frames)
        scaled = self._forecast(past, future)["model"].to_numpy().reshape(-1, self.h, 1)
        return (scaled + self.offsets) * deviation[:, None, None] + mean[:, None, None]

    def _prepared(self, frames):
        """Numbers only, with the target filled and in standard deviations of each series."""
        rows = pd.concat([frames.past, frames.future.assign(ahead=True)], ignore_index=True)
        rows = rows.sort_values(["unique_id", "ds"], ignore_index=True)
        if frames.static is not None:
            rows = rows.merge(frames.static, on="unique_id")
        rows = rows.assign(
            **{name: known.get_indexer(rows[name]) for name, known in self.texts.items()}
        )
        ahead, ids = rows.pop("ahead").notna(), rows["unique_id"]
        for name in self.task.past_dynamic_columns:
            rows[name] = rows[name].groupby(ids).shift(self.h)
        groups = rows["y"].groupby(ids)
        mean, deviation = groups.mean().to_numpy(), groups.std().to_numpy()
        deviation = np.where(deviation > 0, deviation, 1)
        rows["y"] = ((groups.ffill() - mean[ids]) / deviation[ids]).fillna(0)
        rows.columns = rows.columns.str.replace(r"\W", "_", regex=True)
        return rows[~ahead], rows[ahead].drop(columns="y"), (mean, deviation)

    def _train(self, past):
        from lightgbm import LGBMRegressor
        from mlforecast import MLForecast
        from mlforecast.lag_transforms import RollingMean

        hours = past["ds"].diff().median() / pd.Timedelta(hours=1)
        if hours < 24:
            seasonal, calendar = [23, 24, 25, 48, 168, 336], ["hour", "dayofweek", "month"]
        elif hours < 168:
            seasonal, calendar = [7, 14, 21, 28, 364], ["dayofweek", "day", "dayofyear"]
        else:
            seasonal, calendar = (
                [8, 13, 26, 52] if hours == 168 else [6, 12, 13, 24],
                ["day", "dayofyear"],
            )
        lags = [lag for lag in (1, 2, 3, 4, *seasonal) if lag <= max(past["ds"].nunique() // 2, 1)]
        trees = LGBMRegressor(
            objective="l1", n_estimators=200, n_jobs=1, random_state=0, verbose=-1
        )
        means = {1: [RollingMean(seasonal[1], min_samples=1)]}
        self.forecaster = MLForecast({"model": trees}, self.task.freq, lags, means, calendar)
        self.forecaster.fit(past, static_features=[], dropna=False)

    def _forecast(self, past, future, h=None):
        covariates = future if future.shape[1] > 2 else None
        return self.forecaster.predict(h or self.h, new_df=past, X_df=covariates)

    def _error_quantiles(self, past, times, spared):
        """`h levels`. Nearby steps share their errors, since one series has few at each."""
        h, errors = min(self.h, spared), []
        for cutoff in np.unique(np.linspace(len(times) - spared, len(times) - h, 6).astype(int)):
            before = past[past["ds"] < times[cutoff]]
            after = past[
                past["ds"].isin(times[cutoff : cutoff + h])
                & past["unique_id"].isin(before["unique_id"])
            ]
            forecast = self._forecast(before, after.drop(columns="y"), h)
            errors.append((after["y"].to_numpy() - forecast["model"].to_numpy()).reshape(-1, h))
        errors, steps = np.concatenate(errors), np.arange(self.h).clip(max=h - 1)
        offsets = np.stack([np.quantile(errors[:, i // 2 : 2 * i + 2], LEVELS) for i in steps])
        return offsets - offsets[:, [LEVELS.index(0.5)]]
