"""What the default model costs, on generated sales and load."""

import tempfile
from functools import partial

import numpy as np
import pandas as pd
import torch
from neuralforecast import NeuralForecast
from neuralforecast.models import NHITS
from scipy.signal import lfilter

import nf_timexer
from benchmarks.harness import QUIET, Table, grid, timed
from benchmarks.pretrained import timed_medians
from benchmarks.speed import with_memory
from nf_timexer import Gateformer, TimeXer, attention_maps, contributions, pretrain, report

# Enough for the check to weigh the members. A forecast's cost does not depend on more.
STEPS = 200
# The frequency, the horizon, NHITS's look-back, and LightGBM's lags.
DAILY, HOURLY = ("D", 28, 56, [1, 2, 7, 14, 28, 364]), ("h", 24, 168, [1, 2, 24, 48, 168])


def sales(series, rows):
    rng, time = np.random.default_rng(0), np.arange(rows)
    promotion = 1.0 * (rng.random((series, rows)) < 0.1)
    week = np.sin(2 * np.pi * (time / 7 + rng.random((series, 1))))
    usual = 1 + 0.2 * week + 0.2 * np.sin(2 * np.pi * time / 365) + 0.3 * promotion
    y = rng.lognormal(4, 1, (series, 1)) * usual * rng.lognormal(0, 0.1, usual.shape)
    times = np.tile(pd.date_range("2021-01-01", periods=rows), series)
    ids = np.arange(series).repeat(rows)
    return pd.DataFrame({"unique_id": ids, "ds": times, "y": y.ravel(), "x": promotion.ravel()})


def load(rows):
    rng, times = np.random.default_rng(0), pd.date_range("2019-01-01", periods=rows, freq="h")
    weather, noise = lfilter([0.2], [1, -0.97], rng.standard_t(5, (2, rows)))
    degrees = 10 - 10 * np.cos(2 * np.pi * times.day_of_year / 365) + 3 * weather
    day = np.sin(np.pi * times.hour / 24) * np.where(times.day_of_week < 5, 30, 15)
    y = 100 + day + 2 * np.maximum(15 - degrees, 0) + 3 * noise
    return pd.DataFrame({"unique_id": 0, "ds": times, "y": y, "x": degrees})


def split(df, h):
    future = df.groupby("unique_id").tail(h)
    return df.drop(future.index), future


def fitted(model, past, freq, h, lookback, lags):
    if model == "LightGBM":
        from lightgbm import LGBMRegressor
        from mlforecast import MLForecast

        trees = LGBMRegressor(n_estimators=200, n_jobs=1, verbose=-1)
        return MLForecast([trees], freq, lags).fit(past, static_features=[])
    settings = {"h": h, "futr_exog_list": ["x"], **QUIET}
    # The built-in is alone in its object, so it runs in NeuralForecast's own class.
    built = (
        TimeXer(max_steps=STEPS, **settings)
        if model == "TimeXer"
        else NHITS(input_size=lookback, max_steps=1, **settings)
    )
    nf = NeuralForecast([built], freq)
    nf.fit(past)
    return nf


def predicting(model):
    past, future = split(sales(5000, 828), 28)
    forecaster = fitted(model, past, *DAILY)
    if model == "LightGBM":
        return partial(forecaster.predict, 28, X_df=future.drop(columns="y"))
    return partial(forecaster.predict, futr_df=future)


def backtesting(model):
    df = load(24_000)
    forecaster = fitted(model, df[:-4023], *HOURLY)
    if model != "LightGBM":
        return partial(forecaster.cross_validation, df, n_windows=4000, use_fitted=True)
    # MLForecast is far quicker with each window as a series than in its own backtest.
    windows = np.arange(len(df) - 4023, len(df) - 23)
    rows = df.iloc[(windows[:, None] + np.arange(-168, 24)).ravel()]
    past, future = split(rows.assign(unique_id=windows.repeat(192)).reset_index(drop=True), 24)
    return partial(forecaster.predict, 24, new_df=past, X_df=future.drop(columns="y"))


def against_peers(_, work):
    """The best of two turns each, in one process. Chronos-2's is scaled up from 48 windows."""
    prepared, windows, h = WORK[work]
    calls = {model: prepared(model) for model in ("TimeXer", "NHITS", "LightGBM")}
    seconds = pd.DataFrame([{name: timed(call) for name, call in calls.items()} for _ in range(2)])
    _, pretrained = timed_medians(load(1000), ["x"], range(800, 848), h)
    torch.set_num_threads(2)
    return seconds.min().to_dict() | {
        "Chronos-2": windows * pretrained,
        "two_threads": min(timed(calls["TimeXer"]) for _ in range(2)),
    }


def large_calls(_, work):
    if work == "h=8760":
        nf = NeuralForecast([TimeXer(8760, max_steps=1, windows_batch_size=2, **QUIET)], "h")
        nf.fit(load(4 * 8760))
        return with_memory(nf.predict)
    df = sales(10_000, 200)
    nf = NeuralForecast([TimeXer(28, max_steps=STEPS, **QUIET)], "D")
    nf.fit(df, pd.DataFrame({"unique_id": range(10_000), "group": np.arange(10_000) % 50}))
    totals = {"sum_by": ["group"], "level": [80]} if work == "totals" else {}
    return with_memory(partial(nf.predict, **totals))


def every_call(_, model, series):
    """In seconds, on daily series of 800 rows."""
    df, h = sales(series, 828), 28
    (past, future), settings = split(df, h), {"h": h, "futr_exog_list": ["x"], **QUIET}
    (earlier, last), plan = (
        split(past, 1),
        pd.concat([future, future.assign(ds=future["ds"] + pd.Timedelta(days=h))]),
    )
    nf, found = NeuralForecast([getattr(nf_timexer, model)(**settings)], "D"), {}
    ahead = {"futr_df": future}
    with tempfile.TemporaryDirectory() as folder:
        calls = {
            "fit": lambda: nf.fit(earlier),
            "update": lambda: nf.update(last),
            "further fit": nf.fit,
            "predict": lambda: nf.predict(**ahead),
            "predict one series": lambda: nf.predict(**ahead, ids=[0]),
            "twice the horizon": lambda: nf.predict(futr_df=plan, h=2 * h),
            "predict_insample": lambda: nf.predict_insample(step_size=h),
            "simulate": lambda: nf.simulate(**ahead),
            "totals": lambda: nf.predict(**ahead, sum_by=[], sum_over=7, level=[80]),
            "contributions": lambda: contributions(nf, **ahead),
            "attention_maps": lambda: attention_maps(nf, **ahead),
            "backtest": lambda: found.update(
                rows=nf.cross_validation(df, n_windows=4, step_size=h, use_fitted=True)
            ),
            "report": lambda: report(nf, found["rows"]),
            "save": lambda: nf.save(folder),
            "load": lambda: NeuralForecast.load(folder),
        }
        if model == "PatchTSTx":
            calls = {"pretrain": lambda: pretrain(nf.models[0], past, "D")}
        return {name: timed(call) for name, call in calls.items()}


def on_device(_, accelerator, work):
    """A default fit and a forecast with it. It gives nothing for a device that is not there."""
    if accelerator == "gpu" and not torch.accelerator.is_available():
        return {}
    df, (freq, h, *_) = (load(24_000), HOURLY) if work == "hourly" else (sales(200, 828), DAILY)
    settings = {"h": h, "futr_exog_list": ["x"], "accelerator": accelerator, **QUIET}
    model = Gateformer if work == "daily, joint" else TimeXer
    NeuralForecast([model(max_steps=2, **settings)], freq).fit(df[:800])  # starts the device
    nf, windows = NeuralForecast([model(**settings)], freq), 4000 if work == "hourly" else 5
    return {
        "fit_seconds": timed(partial(nf.fit, df)),
        "backtest_seconds": timed(
            partial(nf.cross_validation, df, n_windows=windows, use_fitted=True)
        ),
    }


WORK = {
    "predict, 5,000 daily series": (predicting, 5000, 28),
    "backtest, 4,000 hours": (backtesting, 4000, 24),
}
idle = partial(Table, needs_idle_machine=True)
TABLES = {
    "peers": idle(
        "The default model's time, beside NHITS, LightGBM and Chronos-2",
        grid(work=WORK),
        against_peers,
    ),
    "large": idle(
        "Time and memory of a long horizon, and of totals over 10,000 series",
        grid(work=["h=8760", "predict", "totals"]),
        large_calls,
    ),
    "devices": Table(
        "A fit and a backtest on a GPU, and on one thread of its machine",
        grid(accelerator=["cpu", "gpu"], work=["hourly", "daily", "daily, joint"]),
        on_device,
    ),
    "calls": idle(
        "The time of each call",
        grid(model=["TimeXer", "Gateformer", "PatchTSTx"], series=[3, 200]),
        every_call,
    ),
}
