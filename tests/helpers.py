"""The models under test, and generated data."""

import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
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

    def __str__(self):
        return self.model.__name__ + "-joint" * self.joint

    def default(self, series=SERIES, **arguments):
        """The model with its own defaults."""
        told = {"n_series": series} if self.joint and not self.model.ALWAYS_JOINT else {}
        return self.model(**{"h": H, "enable_progress_bar": False, **told, **arguments})

    def small(self, series=SERIES, **arguments):
        """Quick to train, and large enough to learn something simple."""
        sizes = {"input_size": L, "hidden_size": 32, "n_heads": 2, "max_steps": 200}
        return self.default(
            series, **{**sizes, "windows_batch_size": 32, "learning_rate": 5e-3, **arguments}
        )

    def tiny(self, series=SERIES, **arguments):
        """For properties that hold whatever the weights are."""
        sizes = {"hidden_size": 8, "max_steps": 4, "windows_batch_size": 8}
        return self.small(series, **{**sizes, **arguments})


# A new model joins every test with a line here.
MODES = [
    Mode(TimeXer, joint=False),
    Mode(TimeXer, joint=True),
    Mode(PatchTSTx, joint=False),
    Mode(PatchTSTx, joint=True),
    Mode(Gateformer, joint=True),
]


def frame(y, **columns):
    """A long frame with integer times, from arrays of series by steps."""
    y = np.atleast_2d(y)
    ids = np.repeat([f"s{i:05}" for i in range(len(y))], y.shape[1])
    values = {name: np.broadcast_to(x, y.shape).ravel() for name, x in {"y": y, **columns}.items()}
    return pd.DataFrame({"unique_id": ids, "ds": np.tile(np.arange(y.shape[1]), len(y)), **values})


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


def fit(model, df, **arguments):
    nf = NeuralForecast([model], freq=1)
    nf.fit(df, **arguments)
    return nf


def backtest(model, df, windows=40, **arguments):
    return NeuralForecast([model], freq=1).cross_validation(df, n_windows=windows, **arguments)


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


def run_python(code, folder, *arguments):
    """Run a script in a new process that can import these helpers, and give what it printed."""
    script = Path(folder, "script.py")
    script.write_text(f"import sys\nsys.path.insert(0, {str(Path(__file__).parents[1])!r})\n{code}")
    done = subprocess.run(
        [sys.executable, script, *arguments],
        cwd=folder,
        capture_output=True,
        text=True,
        timeout=400,
    )
    assert done.returncode == 0, done.stderr[-4000:]
    return done.stdout


def host_batch(dataset):
    """All series of a data set, as the host's own loader hands them to a model."""
    return next(iter(TimeSeriesLoader(dataset, batch_size=len(dataset))))
