"""Joint models: on the papers' long horizons, and against the same model per series."""

import pandas as pd

from benchmarks import tasks
from benchmarks.contenders import build
from benchmarks.harness import Table, grid

SETS = ["ETTh1", "ETTh2", "ETTm1", "ETTm2", "Weather"]
HORIZONS = [96, 192, 336, 720]
# The mean test MSE over the four horizons in TimeXer's paper (arXiv 2402.19072).
PUBLISHED = pd.Series([0.437, 0.367, 0.382, 0.274, 0.241], SETS)


def long_horizon(data, model, name, h):
    """The papers' protocol, in which a forecast reads the last 96 steps."""
    task = tasks.unrelated(data) if name == "unrelated" else tasks.long_horizon(data, name)
    nf, seconds = task.fit(build(model, task, h=h, input_size=96, history_size=96))
    return {"fit_seconds": seconds, **task.errors(nf, "test")}


TABLES = {
    "long": Table(
        "The long horizons of the papers",
        [
            *grid(model=["TimeXer", "TimeXer, joint"], name=[*SETS, "unrelated"], h=[96]),
            *grid(model=["Gateformer"], name=SETS, h=HORIZONS),
        ],
        long_horizon,
    ),
}
