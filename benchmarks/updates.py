"""The job after the first fit: new rows and further fits."""

import pickle

import pandas as pd
from neuralforecast import NeuralForecast

from benchmarks.harness import QUIET, Table, grid, timed
from nf_timexer import TimeXer, datasets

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


FRAMES = {"bikes": bikes, "Rohlik orders": orders}
TABLES = {
    "updates": Table(
        "Thirty updates in a row, and a further fit against a fresh one",
        grid(name=FRAMES),
        updates,
        needs_idle_machine=True,
    ),
}
