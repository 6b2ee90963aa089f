"""How often the 80% interval of a total holds: over the horizon, over all series, and over both."""

import numpy as np
import pandas as pd

from benchmarks import fev_bench
from benchmarks.fev_forecasters import Frames, Ours
from benchmarks.harness import Table, grid

FOLDERS = {
    "rossmann_1D": "fev",
    "rohlik_orders_1D": "fev",
    "walmart": "fields",
    "madrid_transport": "fields",
    "trips_quarterly": "fields",
}
# A larger panel is sampled at regular intervals, down to at most this many series.
MOST_SERIES = 150
# The total of everything has one outcome a window, so a horizon holds this many cutoffs.
CUTOFFS_A_HORIZON = 8


def panel(task):
    """All rows to the end of the last test window, the static values, and the first cutoff.

    A series with a gap in the test windows is left out, since it would hide the panel's total.
    """
    start = next(fev_bench.windows_of(task)).past["ds"].max()
    window = task.get_window(task.num_windows - 1)
    past, future, static = fev_bench.frames(task, window)
    actual = np.concatenate(window.get_ground_truth()[task.target_columns[0]][:])
    rows = pd.concat([past, future.assign(y=actual)])
    counts = rows[rows["ds"] > start].groupby("unique_id")["y"].count()
    ids = counts.index[counts == counts.max()]
    ids = ids[:: -(-len(ids) // MOST_SERIES)]
    rows, static = (x if x is None else x[x["unique_id"].isin(ids)] for x in (rows, static))
    return rows, static, start


def coverages(forecaster, rows, start):
    """Of a fitted forecaster, from the cutoffs at and after `start`."""
    h, name = forecaster.task.horizon, forecaster.name
    times = np.unique(rows.loc[rows["ds"] >= start, "ds"])
    cutoffs = times[: -h : max(h // CUTOFFS_A_HORIZON, 1)]
    sums = {
        "single": {},
        "horizon": {"sum_over": h},
        "series": {"sum_by": []},
        "both": {"sum_by": [], "sum_over": h},
    }
    found = {"series_count": rows["unique_id"].nunique(), "cutoffs": len(cutoffs)}
    for kind, arguments in sums.items():
        result = forecaster.nf.cross_validation(
            rows, cutoffs=cutoffs, use_fitted=True, level=[80], **arguments
        )
        found[kind] = result["y"].between(result[f"{name}-lo-80"], result[f"{name}-hi-80"]).mean()
    return found


def measure(data, model, task):
    """One fit, on the rows before the first test window."""
    task = fev_bench.tasks_in(data / FOLDERS[task])[task]
    (rows, static, start), forecaster = panel(task), Ours(task, model)
    forecaster.fit(Frames(rows[rows["ds"] <= start], None, static))
    return coverages(forecaster, rows, start)


TABLES = {
    "totals": Table(
        "the coverage of the 80% intervals of totals, on five panels",
        grid(model=["TimeXer"], task=FOLDERS),
        measure,
    )
}
