"""Time and memory on generated data. Peers are timed in the same process, turn by turn."""

import ctypes
import re
import time
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytorch_lightning as pl
from neuralforecast import NeuralForecast
from neuralforecast import models as builtin
from neuralforecast.common._base_model import BaseModel
from neuralforecast.losses.pytorch import MAE

from benchmarks.harness import QUIET, Table, grid, timed
from nf_timexer import Gateformer, PatchTSTx, TimeXer
from tests.plain_gateformer import PlainGateformer

H = 24
PAPERS = {"linear_share": 0, "calendar": False, "series_embedding": False}


def generated(series, rows, covariates=0):
    values = np.random.default_rng(0).normal(size=(series * rows, 1 + covariates)).astype("float32")
    df = pd.DataFrame(values, columns=["y", *(f"x{i}" for i in range(covariates))])
    return df.assign(
        unique_id=np.repeat(np.arange(series), rows), ds=np.tile(np.arange(rows), series)
    )


def hourly(df):
    return df.assign(ds=pd.Timestamp("2020-01-01") + pd.to_timedelta(df["ds"], "h"))


def names(covariates):
    return [f"x{i}" for i in range(covariates)]


class StockLoop(BaseModel):
    """A joint network, trained as NeuralForecast trains its own."""

    MULTIVARIATE = True

    def __init__(self, network, **settings):
        fixed = {
            "loss": MAE(),
            "valid_loss": None,
            "learning_rate": 1e-3,
            "batch_size": 32,
            "valid_batch_size": None,
            "inference_windows_batch_size": None,
            "start_padding_enabled": False,
        }
        super().__init__(**{"val_check_steps": settings["max_steps"], **fixed, **settings})
        self.network = network

    def forward(self, windows_batch):
        return self.network(windows_batch["insample_y"])


class StepClock(pl.Callback):
    def __init__(self):
        self.starts = []

    def on_train_batch_start(self, *_):
        self.starts.append(time.perf_counter())


def step_seconds(model, df):
    """The median time from one step's start to the next, through `nf.fit`."""
    nf, clock = NeuralForecast([model], freq=1), StepClock()
    nf.models[0].trainer_kwargs["callbacks"] = [clock]
    nf.fit(df)
    return np.median(np.diff(clock.starts)[2:])


def pair(family, width, series, steps):
    """Ours and the peer, at one size, dropout and batch."""
    shared = {
        "h": H,
        "max_steps": steps,
        "val_check_steps": steps,
        "windows_batch_size": 32,
        "inference_windows_batch_size": 256,
        **QUIET,
    }
    size = {"hidden_size": width, "n_heads": 4 if width < 128 else 8, "dropout": 0.1}
    if family == "TimeXer":
        settings = (
            shared
            | size
            | {"input_size": 168, "n_series": series, "patch_len": 24, "d_ff": 4 * width}
        )
        return TimeXer(**PAPERS, **settings), builtin.TimeXer(**settings)
    if family == "PatchTST":
        settings = (
            shared
            | size
            | {
                "input_size": 336,
                "patch_len": 16,
                "stride": 8,
                "encoder_layers": 3,
                "linear_hidden_size": 2 * width,
            }
        )
        return PatchTSTx(**PAPERS, **settings), builtin.PatchTST(**settings)
    plain = PlainGateformer(H, 96, 8, width, size["n_heads"], 4 * width, 2, 0.1)
    settings = shared | {"input_size": 96, "n_series": series}
    return Gateformer(patch_len=8, d_ff=4 * width, **PAPERS | settings | size), StockLoop(
        plain, **settings
    )


def step(_, family, width, series):
    df, models = (
        generated(series, 2000),
        pair(family, width, series, 10 if width * series > 100 else 30),
    )
    ours, peer = np.min([[step_seconds(model, df) for model in models] for _ in range(2)], 0)
    return {"ours_ms": 1000 * ours, "peer_ms": 1000 * peer}


def inference(_, work, series, family, width):
    """The whole call, and the part of it that is spent in the model.

    The built-in is alone in its object, so it runs in NeuralForecast's own class.
    """
    rows = 10_000 // series + 500 if work == "backtest" else 2000 if series == 1 else 400
    df = hourly(generated(series, rows))
    forecasters = [NeuralForecast([model], freq="h") for model in pair(family, width, 1, 1)]

    def milliseconds(nf):
        model, inside = nf.models[0], []
        method = "forecast" if nf is forecasters[0] else "predict"

        def clocked(*arguments, **keywords):
            start = time.perf_counter()
            forecasts = getattr(type(model), method)(model, *arguments, **keywords)
            inside.append(time.perf_counter() - start)
            return forecasts

        backtest = partial(nf.cross_validation, df, n_windows=10_000 // series, use_fitted=True)
        with patch.object(model, method, clocked):
            return 1000 * timed(backtest if work == "backtest" else nf.predict), 1000 * sum(inside)

    for nf in forecasters:
        nf.fit(df)
        nf.predict()
    rounds = [list(map(milliseconds, forecasters)) for _ in range(30 if len(df) == 2000 else 2)]
    (ours, in_ours), (peer, in_peer) = np.min(rounds, 0)
    return {"ours_ms": ours, "peer_ms": peer, "in_our_model_ms": in_ours, "in_peer_ms": in_peer}


def with_memory(work):
    """Seconds, and how far the peak of memory rose above what was in use before (Linux only)."""
    ctypes.CDLL(None).malloc_trim(0)  # or memory that earlier work freed would be had for nothing
    Path("/proc/self/clear_refs").write_text("5")
    before = _peak_mb()
    return {"seconds": timed(work), "extra_mb": _peak_mb() - before}


def _peak_mb():
    return int(re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def growth(_, series, rows, covariates):
    df = generated(series, rows, covariates)
    model = TimeXer(H, futr_exog_list=names(covariates), max_steps=15, **QUIET)
    nf = NeuralForecast([model], freq=1)
    nf.fit(df)
    backtest = with_memory(lambda: nf.cross_validation(df, n_windows=rows // 100, use_fitted=True))
    return {"step_ms": 1000 * step_seconds(model, df), **backtest}


def _table(about, rows, measure):
    return Table(about, rows, measure, needs_idle_machine=True)


TABLES = {
    "step": _table(
        "A training step against the built-in's, at equal size",
        [
            *grid(family=["TimeXer"], width=[64, 512], series=[1]),
            *grid(family=["TimeXer"], width=[64, 128], series=[21]),
            *grid(family=["PatchTST"], width=[16, 128], series=[1, 21]),
            *grid(family=["Gateformer"], width=[64, 128], series=[7]),
        ],
        step,
    ),
    "inference": _table(
        "A warm predict and a backtest of 10,000 windows, at equal size",
        [
            *grid(work=["predict", "backtest"], series=[1], family=["TimeXer"], width=[64, 256]),
            *grid(work=["predict", "backtest"], series=[1], family=["PatchTST"], width=[16, 64]),
            *grid(work=["backtest"], series=[500], family=["PatchTST"], width=[16, 64]),
            *grid(work=["predict"], series=[20_000], family=["PatchTST"], width=[16, 64]),
        ],
        inference,
    ),
    "growth": _table(
        "Ten times the series, rows or covariates",
        [
            dict(zip(("series", "rows", "covariates"), size, strict=True))
            for size in [
                (100, 1000, 5),
                (100, 10_000, 5),
                (100, 1000, 50),
                (100, 1000, 500),
                (5000, 100, 5),
                (50_000, 100, 5),
            ]
        ],
        growth,
    ),
}
