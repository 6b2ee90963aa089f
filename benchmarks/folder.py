"""Any folder of fev tasks, with each member and their blend scored apart.

The quick form reads only rows before the test windows, so it is the one to choose settings by.
"""

import argparse
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import fev_bench
from benchmarks.fev_forecasters import LEVELS, Frames, Ours
from benchmarks.harness import Table, grid, silence

# Nothing is chosen on these tasks. They are scored only for the published results.
SET_ASIDE = ["pasta", "wiki_views", "turbine", "fuel_monthly", "seoul_bikes"]
# The tasks in DATA/fields.
FIELDS = [
    *("load_day_ahead", "load_3_hours_ahead", "load_daily", "walmart", "madrid_transport"),
    *("madrid_bikes", "flights", "web_visits", "items_next_day", "buildings_daily"),
    *("buildings_hourly", "air", "trips_quarterly", "turnover_monthly", "cloud_cpu", *SET_ASIDE),
]
# The regression's weight, and the parts of the per-step head's forms in the rest.
WEIGHTS = {
    "network": (1e-9, ()),
    "head": (1e-9, (0.5, 0.5 - 1e-9)),
    "regression": (1.0, ()),
    "blend": None,
}
QUICK_SERIES, QUICK_ROWS, QUICK_WINDOWS = 16, 6000, 12


@contextmanager
def weighted(model, weights):
    """The fitted model, with these fixed weights. None leaves it as it is."""
    plan = model.plan
    if weights:
        model.predictor.plan = replace(plan, ensemble_weight=weights[0], head_shares=weights[1])
        model.linear_share = weights[0]
    yield
    model.predictor.plan, model.linear_share = plan, None


def each_member(forecaster, inputs):
    forecasts = {}
    for member, weight in WEIGHTS.items():
        with weighted(forecaster.nf.models[0], weight):
            forecasts[member] = forecaster.predict(inputs)
    return forecasts


def on_test_windows(task, model, seed=1):
    forecasts, fit_seconds = [], 0.0
    build = partial(Ours, task, model, random_seed=seed)
    for inputs, forecaster, seconds in fev_bench.fitted_windows(task, build):
        forecasts.append(each_member(forecaster, inputs))
        fit_seconds += seconds
    scores = {name: fev_bench.scores(task, [x[name] for x in forecasts]) for name in WEIGHTS}
    return {name: scores[name]["sql"] for name in WEIGHTS} | {
        "coverage_80": scores["blend"]["coverage_80"],
        "fit_seconds": fit_seconds,
    }


def earlier_rows(task, most_series):
    """The rows before the first test window, of evenly spread series."""
    past, _, static = next(fev_bench.windows_of(task))
    every = -(-past["unique_id"].nunique() // most_series)
    past, static = (x if x is None else x[x["unique_id"] % every == 0] for x in (past, static))
    return Frames(past, None, static)


def naive_errors(past, task):
    """Each series' mean absolute error in repeating the last season."""
    lag = task.seasonality if past["ds"].nunique() > task.seasonality + 5 else 1
    return past.groupby("unique_id")["y"].diff(lag).abs().groupby(past["unique_id"]).mean()


def on_earlier_windows(task, model):
    rows, _, static = earlier_rows(task, QUICK_SERIES)
    times, h = np.sort(rows["ds"].unique())[-QUICK_ROWS:], task.horizon
    rows, count = rows[rows["ds"] >= times[0]], np.clip(len(times) // (4 * h), 1, QUICK_WINDOWS)
    forecaster = Ours(task, model)
    forecaster.fit(Frames(rows[rows["ds"] < times[-count * h]], None, static))
    units, losses = naive_errors(rows, task).replace(0, np.nan), {}
    for member, weight in WEIGHTS.items():
        with weighted(forecaster.nf.models[0], weight):
            found = forecaster.nf.cross_validation(
                rows, static, count, h, use_fitted=True, quantiles=LEVELS
            )
        errors = found[["y"]].to_numpy() - found.filter(like="_ql").to_numpy()
        pinball = 2 * (errors * (LEVELS - 1.0 * (errors < 0))).mean(1)
        losses[member] = (pinball / units[found["unique_id"]]).mean()
    return losses


def chronos_losses(folder):
    """From any CSV file of the folder that has the columns `task_name` and `Chronos-2`."""
    for path in folder.glob("*.csv"):
        if "Chronos-2" in (losses := pd.read_csv(path, index_col=0)):
            return losses["Chronos-2"]
    return pd.Series(dtype=float)


def measure(data, model, task, seed):
    losses = on_test_windows(fev_bench.tasks_in(data / "fields")[task], model, seed)
    return losses | {"chronos": chronos_losses(data / "fields").get(task)}


def tables(rows):
    """Losses over Chronos-2's: their geometric means over groups of tasks, and each task's."""
    ratios = rows[list(WEIGHTS)].div(rows["chronos"], axis=0)
    by_task = ratios["blend"].groupby(rows["task"], sort=False).mean()
    groups = {
        "all 20": FIELDS,
        "15 that shaped the defaults": FIELDS[: -len(SET_ASIDE)],
        "5 set aside": SET_ASIDE,
    }
    summary = {}
    for name, tasks in groups.items():
        chosen = rows["task"].isin(tasks)
        by_seed = ratios[chosen].groupby(rows["seed"]).apply(fev_bench.geometric_mean)
        summary[name] = by_seed.mean().to_dict() | {
            "blend": fev_bench.with_spread(by_seed["blend"]),
            "worst task": by_task[tasks].max(),
            "80% coverage": rows["coverage_80"][chosen].mean(),
            "its distance from 0.8": (rows["coverage_80"][chosen] - 0.8).abs().mean(),
        }
    return pd.DataFrame.from_dict(summary, "index").rename_axis("tasks"), by_task


TABLES = {
    "members": Table(
        "twenty more fev tasks, for each member and the blend",
        grid(model=["TimeXer"], task=FIELDS, seed=fev_bench.SEEDS),
        measure,
    )
}


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.folder", description=__doc__)
    parser.add_argument("folder", type=Path, help="with a tasks.yaml and the files that it names")
    parser.add_argument("--model", default="TimeXer")
    parser.add_argument("--quick", action="store_true", help="a few earlier windows of each task")
    arguments = parser.parse_args()
    silence()
    score = on_earlier_windows if arguments.quick else on_test_windows
    losses = pd.DataFrame(
        {
            name: score(task, arguments.model)
            for name, task in fev_bench.tasks_in(arguments.folder).items()
            if not (arguments.quick and name in SET_ASIDE)
        }
    ).T
    if not arguments.quick:
        losses["Chronos-2"] = chronos_losses(arguments.folder)
    losses.loc["geometric mean"] = np.exp(np.log(losses).mean(skipna=False))
    print(losses.round(4).to_string())


if __name__ == "__main__":
    main()
