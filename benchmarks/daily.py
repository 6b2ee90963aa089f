"""The job after the first fit: new rows, further fits, new ids, given cutoffs and contributions."""

import pickle

import numpy as np
import pandas as pd
from neuralforecast import NeuralForecast

from benchmarks.harness import QUIET, Table, grid, timed
from nf_timexer import TimeXer, contributions, datasets

DAYS, DAY = 30, pd.Timedelta(days=1)


def bikes(_):
    df = datasets.load_bikes(raw=True).assign(unique_id="bikes", ds=lambda d: pd.to_datetime(d.ds))
    return df, "h", {"h": 24, "futr_exog_list": ["workingday", "temperature"]}


def orders(data):
    known = ["holiday", "shops_closed"]
    df = pd.read_parquet(data / "fev/rohlik_orders_1D.parquet")[
        ["id", "timestamp", "orders", *known]
    ]
    df = df.explode(["timestamp", "orders", *known]).infer_objects()
    df = df.rename(columns={"id": "unique_id", "timestamp": "ds", "orders": "y"})
    df = df[df["ds"] <= df.groupby("unique_id")["ds"].max().min()]
    return df, "D", {"h": 7, "futr_exog_list": known}


def updates(data, name):
    """Fit, add 30 days one by one, fit further, and score the 30 days after those."""
    df, freq, arguments = FRAMES[name](data)
    day = (df["ds"] - df["ds"].max().normalize()) // DAY + 2 * DAYS  # the first new one is 1
    nf = NeuralForecast([TimeXer(**arguments, **QUIET)], freq)
    nf.fit(df[day <= 0])

    def size():
        return len(pickle.dumps(nf))

    def error(nf):
        steps = DAY // pd.Timedelta(1, freq)
        windows = DAYS - arguments["h"] // steps + 1
        result = nf.cross_validation(df, n_windows=windows, step_size=steps, use_fitted=True)
        return (result["TimeXer"] - result["y"]).abs().mean()

    before, drift = size(), 0
    for today in range(1, DAYS + 1):
        nf.update(df[day == today])
        updated, whole = (nf.predict(x, futr_df=df)["TimeXer"] for x in (None, df[day <= today]))
        drift = max(drift, float((updated - whole).abs().max()))
    grown = (size() - before) / day.between(1, DAYS).sum()
    stale, fresh = error(nf), NeuralForecast([TimeXer(**arguments, **QUIET)], freq)
    further_seconds, fresh_seconds = timed(nf.fit), timed(lambda: fresh.fit(df[day <= DAYS]))
    return {
        "drift": drift,
        "bytes_a_new_row": grown,
        "error_without_a_fit": stale / error(fresh),
        "error_of_a_further_fit": error(nf) / error(fresh),
        "time_of_a_further_fit": further_seconds / fresh_seconds,
    }


def daily(_, series):
    """Daily series of 60 rows with a promotion and a static value, and ten new ids."""
    rows, h, generator = 60, 7, np.random.default_rng(0)
    days = pd.date_range("2024", periods=rows + 1 + h)
    ids = np.arange(series + 10)
    df = pd.DataFrame({"unique_id": ids.repeat(len(days)), "ds": np.tile(days, len(ids))})
    df["promo"] = 1.0 * (generator.random(len(df)) < 0.2)
    df["y"] = generator.poisson(10 * (1 + df["unique_id"] % 5) * (1 + df["promo"]))
    static = pd.DataFrame({"unique_id": ids, "size": ids % 5})
    known = df[df["unique_id"] < series]
    plan, wider_plan = (x[x["ds"] >= days[rows]] for x in (known, df))
    model = TimeXer(h, futr_exog_list=["promo"], stat_exog_list=["size"], max_steps=100, **QUIET)
    nf = NeuralForecast([model], "D")
    nf.fit(known[known["ds"] < days[rows]], static)
    today = known[known["ds"] == days[rows]]
    work = {
        "predict": lambda: nf.predict(futr_df=plan),
        "update": lambda: nf.update(today),
        "predict with new ids": lambda: nf.predict(futr_df=wider_plan),
        "backtest from a cutoff": lambda: nf.cross_validation(cutoffs=[days[50]], use_fitted=True),
        "contributions": lambda: contributions(nf, futr_df=plan),
    }
    rounds = range(5 if series == 1 else 1)
    return {name: 1000 * min(timed(call) for _ in rounds) for name, call in work.items()}


FRAMES = {"bikes": bikes, "Rohlik orders": orders}
TABLES = {
    "updates": Table(
        "Thirty updates in a row, and a further fit against a fresh one",
        grid(name=FRAMES),
        updates,
        needs_idle_machine=True,
    ),
    "daily": Table(
        "The calls of a daily job, on one series and on 20,000",
        grid(series=[1, 20_000]),
        daily,
        needs_idle_machine=True,
    ),
}
