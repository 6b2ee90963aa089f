"""How the defaults fare on other kinds of data."""

from dataclasses import replace

import numpy as np

from benchmarks import generated, tasks
from benchmarks.accuracy import OURS, backtest
from benchmarks.harness import Table, grid
from nf_timexer import TimeXer


def kinds(data, model, field):
    if field in generated.KINDS:
        task = generated.KINDS[field](np.random.default_rng(0))
    else:
        task = replace(tasks.long_horizon(data, field), arguments={"h": 12})
    if model in OURS:
        return backtest(task, model)
    # The peers have no default look-back, and need series that are longer than theirs.
    input_size = min(TimeXer(task.arguments["h"]).input_size, int(0.75 * task.train))
    return backtest(task, model, input_size=input_size)


KINDS = [*generated.KINDS, *tasks.SMALL_FILES]
TABLES = {
    "kinds": Table(
        "Counts, short series, drifting covariates and two more real data sets, with defaults",
        grid(model=["TimeXer", "NHITS, standard", "TiDE, standard"], field=KINDS),
        kinds,
    ),
}
