"""How the defaults fare on other kinds of data, and on little of it."""

from dataclasses import replace

import numpy as np

from benchmarks import generated, tasks
from benchmarks.accuracy import OURS, backtest
from benchmarks.harness import Table, grid
from nf_timexer import TimeXer

LITTLE_ROWS, FORECAST_ROWS = 1500, 700


def kinds(data, loss, model, field):
    if field in generated.KINDS:
        task = generated.KINDS[field](np.random.default_rng(0))
    else:
        task = replace(tasks.long_horizon(data, field), arguments={"h": 12})
    if model in OURS:
        return backtest(task, loss, model)
    # The peers have no default look-back, and need series that are longer than theirs.
    input_size = min(TimeXer(task.arguments["h"]).input_size, int(0.75 * task.train))
    return backtest(task, loss, model, input_size=input_size)


def little(data, loss, model, field):
    """The last rows before the test rows train, and the first test rows are forecast."""
    task = tasks.FIELDS[field](data) if field in tasks.FIELDS else tasks.epf(data, field)
    df = task.df.assign(ds=task.df["ds"] - (task.train + task.validation - LITTLE_ROWS))
    df = df[df["ds"].between(0, LITTLE_ROWS + FORECAST_ROWS - 1)]
    return backtest(replace(task, df=df, train=LITTLE_ROWS, validation=0), loss, model)


KINDS = [*generated.KINDS, *tasks.SMALL_FILES]
TABLES = {
    "kinds": Table(
        "Counts, short series, drifting covariates and two more real data sets, with defaults",
        [
            *grid(
                loss=["MAE"], model=["TimeXer", "NHITS, standard", "TiDE, standard"], field=KINDS
            ),
            *grid(loss=["MQLoss"], model=["TimeXer"], field=KINDS),
        ],
        kinds,
    ),
    "little": Table(
        "Intervals after training on two months of hourly rows",
        grid(
            loss=["MQLoss"],
            model=[*OURS, "TimeXer, network alone", "TimeXer, plain", "NHITS, standard"],
            field=["bikes", "Beijing", "NP", "FR", "DE"],
        ),
        little,
    ),
}
