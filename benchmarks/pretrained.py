"""A pretrained rival on EPF. It needs the `chronos` extra, and downloads its weights."""

import time

import numpy as np

from benchmarks import tasks
from benchmarks.harness import Table, grid
from nf_timexer.datasets import EPF_MARKETS

CONTEXT, H, EVERY = 672, 24, 73


def timed_medians(df, covariates, origins, h):
    """Of one series, from these rows: the forecasts, and the seconds that each took."""
    from chronos import Chronos2Pipeline

    y, columns = df["y"].to_numpy(), {name: df[name].to_numpy() for name in covariates}
    inputs = [
        {
            "target": y[now - CONTEXT : now],
            "past_covariates": {name: x[now - CONTEXT : now] for name, x in columns.items()},
            "future_covariates": {name: x[now : now + h] for name, x in columns.items()},
        }
        for now in origins
    ]
    pipeline = Chronos2Pipeline.from_pretrained("amazon/chronos-2")
    start = time.perf_counter()
    medians, _ = pipeline.predict_quantiles(inputs, h, [0.5], batch_size=24)
    return np.stack(medians).reshape(-1, h), (time.perf_counter() - start) / len(origins)


def chronos(data, market):
    task = tasks.epf(data, market)
    y = task.df["y"].to_numpy()
    origins = range(task.train + task.validation, task.length - H + 1, EVERY)
    medians, seconds = timed_medians(task.df, task.arguments["futr_exog_list"], origins, H)
    error = medians - [y[now : now + H] for now in origins]
    assert error.shape == (144, H)
    return {
        "mse": np.mean(error**2),
        "mae": np.mean(np.abs(error)),
        "ms_a_window": 1000 * seconds,
    }


TABLES = {
    "chronos": Table("Chronos-2 on every 73rd test hour of EPF", grid(market=EPF_MARKETS), chronos)
}
