"""Dated frames, and objects of several models."""

import numpy as np
import pandas as pd
from neuralforecast import NeuralForecast
from neuralforecast.models import NHITS, TiDE

from nf_timexer import AutoTimeXer
from tests.helpers import MODES, H, L, shops

PER_SERIES, JOINT = MODES[:2]
# No column is declared a category: "weekday" and "kind" are text.
LISTS = {
    "futr_exog_list": ["weekday", "price"],
    "hist_exog_list": ["visits"],
    "stat_exog_list": ["kind", "area"],
}
QUICK = {"max_steps": 2, "val_check_steps": 2, "enable_progress_bar": False}


def dated(df, freq="D", start="2021-01-01", zone=None):
    count = df["ds"].max() + 1
    times = pd.date_range(start, periods=count, freq=freq, tz=zone if freq == "h" else None)
    times = times if times.tz else times.tz_localize(zone, nonexistent="shift_forward")
    return df.assign(ds=times[df["ds"]]).reset_index(drop=True)


def dated_shops(series=3, steps=40):
    df, static, future = shops(series, steps)
    return dated(df), static, dated(future)


def built_in(model=NHITS, **arguments):
    sizes = {NHITS: {"mlp_units": 3 * [[8, 8]]}, TiDE: {"hidden_size": 8}}.get(model, {})
    quiet = {"logger": False, "enable_model_summary": False, "windows_batch_size": 8}
    return model(H, L, **QUICK | quiet | sizes | arguments)


def auto(model=AutoTimeXer, **arguments):
    config = QUICK | {"input_size": L, "hidden_size": 8, "n_heads": 2}
    return model(H, config=config, num_samples=1, backend="optuna", **arguments)


def fitted(models, df, *frames, freq="D", scaler=None, **arguments):
    nf = NeuralForecast(models if isinstance(models, list) else [models], freq, scaler, scaler)
    nf.fit(df, *frames, **arguments)
    return nf


def of(df, *series):
    return df[df["unique_id"].isin([f"s{i:05}" for i in series])].reset_index(drop=True)


def assert_equal(first, second):
    pd.testing.assert_frame_equal(first, second, check_exact=True)


def blanked(df, rows, columns=("y", "price", "visits", "weekday")):
    return df.assign(**{name: df[name].mask(np.isin(df.index, rows)) for name in columns})
