"""The models under test, and generated data."""

import multiprocessing
import os
import runpy
import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pytorch_lightning as pl
import torch
from neuralforecast import NeuralForecast
from neuralforecast.tsdataset import TimeSeriesLoader

from nf_timexer import Gateformer, PatchTSTx, TimeXer

H, L, SERIES = 4, 16, 3
COVARIATES = {
    "futr_exog_list": ["weekday", "price"],
    "hist_exog_list": ["visits"],
    "stat_exog_list": ["kind", "area"],
    "cat_exog_list": ["weekday", "kind"],
    "categorical_cardinalities": {"weekday": 7, "kind": 2},
}


@dataclass(frozen=True)
class Mode:
    model: type
    joint: bool
    blended: bool = False  # with the regression, as by default, or else the network alone

    def __str__(self):
        return self.model.__name__ + "-joint" * self.joint + "-blended" * self.blended

    def default(self, series=SERIES, **arguments):
        """The model with its own defaults."""
        told = {"n_series": series} if self.joint and not self.model.ALWAYS_JOINT else {}
        return self.model(**{"h": H, "enable_progress_bar": False, **told, **arguments})

    def small(self, series=SERIES, **arguments):
        """Quick to train, and large enough to learn something simple."""
        layers = "encoder_layers" if issubclass(self.model, PatchTSTx) else "e_layers"
        sizes = {"input_size": L, "hidden_size": 32, "n_heads": 2, layers: 1, "max_steps": 200}
        sizes |= {"windows_batch_size": 32, "linear_share": None if self.blended else 0}
        return self.default(series, **sizes | arguments)

    def tiny(self, series=SERIES, **arguments):
        """For properties that hold whatever the weights are."""
        sizes = {"hidden_size": 8, "max_steps": 4, "windows_batch_size": 8}
        return self.small(series, **{**sizes, **arguments})

    def regression(self, series=SERIES, **arguments):
        """The regression alone."""
        return self.tiny(series, **{"linear_share": 1, "max_steps": 1, **arguments})


# A new model joins every test with a line here.
MODES = [
    Mode(TimeXer, joint=False),
    Mode(TimeXer, joint=True),
    Mode(PatchTSTx, joint=False),
    Mode(PatchTSTx, joint=True),
    Mode(Gateformer, joint=True),
]
# What users get by default: one model that forecasts each series alone, and one joint model.
BLENDED = [Mode(TimeXer, joint=False, blended=True), Mode(Gateformer, joint=True, blended=True)]


def frame(y, **columns):
    """A long frame with integer times, from arrays of series by steps."""
    y = np.atleast_2d(y)
    ids = np.repeat([f"s{i:05}" for i in range(len(y))], y.shape[1])
    values = {name: np.broadcast_to(x, y.shape).ravel() for name, x in {"y": y, **columns}.items()}
    return pd.DataFrame({"unique_id": ids, "ds": np.tile(np.arange(y.shape[1]), len(y)), **values})


def dated(df, freq="D", start="2021-01-04", tz=None):
    """With dates in place of its whole-number times, if it has any."""
    if "ds" not in df:
        return df
    return df.assign(
        ds=pd.date_range(start, periods=df["ds"].max() + 1, freq=freq, tz=tz)[df["ds"]]
    )


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def waves(series=SERIES, steps=80, levels=0, spread=0.1, seed=0):
    phase = np.arange(series)[:, None]
    wave = np.sin(2 * np.pi * np.arange(steps) / 8 + phase)
    return frame(wave + spread * noise(series, steps, seed=seed) + np.reshape(levels, (-1, 1)))


def shops(series=SERIES, steps=80):
    """History, statics and future frames with every kind of covariate in `COVARIATES`."""
    df = waves(series, steps + H)
    df["price"], df["visits"] = 5 + noise(len(df), seed=1), 100 + 10 * noise(len(df), seed=2)
    df["weekday"] = np.array(list("mtwhfau"))[df["ds"] % 7]
    ids = df["unique_id"].unique()
    static = pd.DataFrame(
        {
            "unique_id": ids,
            "area": 500.0 * (1 + np.arange(series)),
            "kind": np.resize(["mall", "street"], series),
        }
    )
    history, future = split(df)
    return history, static, future.drop(columns=["y", "visits"])


def split(df, h=H):
    last = df["ds"] > df["ds"].max() - h
    return df[~last].copy(), df[last].copy()


def fit(model, df, freq=1, **arguments):
    nf = NeuralForecast([model], freq)
    nf.fit(df, **arguments)
    return nf


def backtest(model, df, windows=40, freq=1, **arguments):
    return NeuralForecast([model], freq).cross_validation(df, n_windows=windows, **arguments)


def values(forecast):
    """The forecast columns alone."""
    return forecast.drop(columns=["unique_id", "ds", "cutoff", "y"], errors="ignore").to_numpy()


def mae(backtested):
    return np.abs(values(backtested)[:, 0] - backtested["y"]).mean()


def assert_same(first, second, tolerance=1e-4):
    first, second = (values(x) if isinstance(x, pd.DataFrame) else x for x in (first, second))
    np.testing.assert_allclose(first, second, atol=tolerance, rtol=0, equal_nan=False)


def differs(first, second):
    return np.abs(values(first) - values(second)).max() > 1e-6


def weights(model):
    return {name: value.clone() for name, value in model.network.state_dict().items()}


def same_weights(first, second):
    return first.keys() == second.keys() and all(first[name].equal(second[name]) for name in first)


def run_python(code, folder, *arguments, forked=True):
    """Run a script in a new process that can import these helpers, and give what it printed.

    Unless it must start an interpreter of its own, it is forked from one that has only imported
    the package, which saves several seconds.
    """
    script = Path(folder, "script.py")
    script.write_text(f"import sys\nsys.path.insert(0, {str(Path(__file__).parents[1])!r})\n{code}")
    with TemporaryDirectory() as logs:
        out, err = Path(logs, "out"), Path(logs, "err")
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(["tests.helpers"])
        process = context.Process(target=_run, args=(script, arguments, out, err, forked))
        process.start()
        process.join(400)
        process.kill()
        assert process.exitcode == 0, err.read_text()[-4000:]
        return out.read_text()


def _run(script, arguments, out, err, forked):
    os.chdir(script.parent)
    for descriptor, path in enumerate([out, err], 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND), descriptor)
    if not forked:
        os.execv(sys.executable, [sys.executable, script, *arguments])
    sys.argv = [str(script), *arguments]
    runpy.run_path(str(script), run_name="__main__")


class Record(pl.Callback):
    """Writes each rank's last windows and final state to a file of its own."""

    def __init__(self, prefix):
        self.prefix, self.windows = prefix, None

    def on_train_batch_start(self, trainer, model, batch, index):
        self.windows = batch.window.target

    def on_fit_end(self, trainer, model):
        seen = (
            self.windows,
            model.predictor.state_dict(),
            model.statistics,
            model.valid_trajectories,
        )
        torch.save(seen, f"{self.prefix}-{trainer.global_rank}.pt")


def assert_ranks_agree(prefix):
    """They drew different windows, and end alike. Gives their state."""
    first, second = (torch.load(f"{prefix}-{rank}.pt") for rank in (0, 1))
    assert not first[0].equal(second[0])
    assert same_weights(first[1], second[1]) and first[2].equal(second[2])
    assert first[3] == second[3] != []
    return first[1]


def host_batch(dataset):
    """All series of a data set, as NeuralForecast's own loader hands them to a model."""
    return next(iter(TimeSeriesLoader(dataset, batch_size=len(dataset))))
