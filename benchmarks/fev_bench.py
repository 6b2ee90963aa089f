"""Nineteen tasks of fev-bench, scored by the `fev` library."""

import time
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.fev_forecasters import LEVELS, Frames, LightGBM, Ours
from benchmarks.fev_published import PUBLISHED, WITH_COVARIATES
from benchmarks.harness import Table, grid, timed

# The tasks' definitions, which name their data sets in autogluon/fev_datasets.
PUBLIC = "https://raw.githubusercontent.com/autogluon/fev/1bc95fd/benchmarks/fev_bench/tasks.yaml"
MODELS = ["TimeXer", "PatchTSTx", "Gateformer", "AutoTimeXer", "LightGBM"]
# A fresh model is fitted whenever the history has grown by this factor.
GROWTH = 1.5
SEEDS = (1, 2, 3)


def tasks_in(folder):
    """By name, from a folder that holds a `tasks.yaml` and the files that it names."""
    import fev
    import yaml

    return {
        settings["task_name"]: fev.Task(
            **settings
            | {"dataset_path": str((folder / settings["dataset_path"]).resolve())}
            | {"extra_metrics": ["MASE"]}
        )
        for settings in yaml.safe_load((folder / "tasks.yaml").read_text())["tasks"]
    }


def load_task(data, name):
    """From `data/fev` if that exists, and otherwise from the public data set."""
    import fev

    if data and (data / "fev").is_dir():
        return tasks_in(data / "fev")[name]
    return next(task for task in fev.Benchmark.from_yaml(PUBLIC).tasks if task.task_name == name)


def windows_of(task):
    import datasets

    datasets.disable_progress_bars()
    assert task.quantile_levels == LEVELS
    task.load_full_dataset(num_proc=1)
    return (frames(task, window) for window in task.iter_windows())


def frames(task, window):
    """Each target of each item is a series. They are numbered target by target, in fev's order."""
    import fev

    past, future, static = fev.convert_input_data(window, "pandas")
    items = pd.Index(future[task.id_column].unique())

    def stacked(frame):
        numbers = items.get_indexer(frame[task.id_column])
        shared = frame.drop(columns=[task.id_column, *task.target_columns], errors="ignore")
        parts = [
            shared.assign(
                unique_id=numbers + i * len(items), **({"y": frame[name]} if name in frame else {})
            )
            for i, name in enumerate(task.target_columns)
        ]
        return pd.concat(parts, ignore_index=True).rename(columns={task.timestamp_column: "ds"})

    return Frames(stacked(past), stacked(future), None if static is None else stacked(static))


def in_fev_format(task, quantiles):
    """From `series h levels`."""
    columns = {"predictions": LEVELS.index(0.5)} | {str(q): i for i, q in enumerate(LEVELS)}
    parts = np.split(quantiles, len(task.target_columns))
    return {
        target: [{name: item[:, i] for name, i in columns.items()} for item in part]
        for target, part in zip(task.target_columns, parts, strict=True)
    }


def coverage(task, forecasts):
    """Of the 80% interval, and of the 50% one, whose bounds lie midway between two deciles."""
    truths = [window.get_ground_truth().with_format("numpy") for window in task.iter_windows()]
    actual = np.concatenate([truth[name][:] for truth in truths for name in task.target_columns])
    seen = ~np.isnan(actual)
    actual, deciles = actual[seen], np.concatenate(forecasts)[seen].T
    bounds = {80: deciles[[0, 8]], 50: (deciles[[1, 6]] + deciles[[2, 7]]) / 2}
    return {
        f"coverage_{level}": np.mean((low <= actual) & (actual <= high))
        for level, (low, high) in bounds.items()
    }


def fitted_windows(task, build):
    """Each window's frames, its forecaster, and the seconds of the fit that the window needed."""
    fitted_on = 0
    for inputs in windows_of(task):
        length, seconds = inputs.past["ds"].nunique(), 0.0
        if length >= GROWTH * fitted_on:
            forecaster, fitted_on = build(), length
            seconds = timed(partial(forecaster.fit, inputs))
        yield inputs, forecaster, seconds


def scores(task, forecasts):
    assert len(forecasts) == task.num_windows
    summary = task.evaluation_summary([in_fev_format(task, f) for f in forecasts], "model")
    return {"sql": summary["SQL"], "mase": summary["MASE"], **coverage(task, forecasts)}


def measure(data, model, task, seed=1):
    task, forecasts, fits, seconds = load_task(data, task), [], [], 0.0
    ours = partial(Ours, task, model, random_seed=seed)
    build = partial(LightGBM, task) if model == "LightGBM" else ours
    for inputs, forecaster, fit_seconds in fitted_windows(task, build):
        start = time.perf_counter()
        forecasts.append(forecaster.predict(inputs))
        seconds += fit_seconds + time.perf_counter() - start
        fits += [fit_seconds] * (fit_seconds > 0)
    return {
        **scores(task, forecasts),
        "windows": len(forecasts),
        "fits": len(fits),
        "first_fit_seconds": fits[0],
        "seconds": seconds,
    }


def geometric_mean(ratios):
    """A column that lacks one of the rows gets none."""
    return np.exp(np.log(ratios).mean(skipna=False))


def with_spread(by_seed):
    """The mean over the seeds, and half their range."""
    values = by_seed.dropna()
    spread = f" ± {np.ptp(values) / 2:.3f}" * (len(values) > 1) if len(values) else ""
    return f"{values.mean():.3f}{spread}" if len(values) else ""


def tables(rows):
    """A summary by model, and TimeXer's tasks. Losses are over Chronos-2's published one."""
    ours = rows.pivot_table("sql", "task", ["model", "seed"], sort=False).reindex(PUBLISHED.index)
    published = PUBLISHED.add_suffix(", published")
    published.columns = pd.MultiIndex.from_product([published.columns, [0]])
    ratios = pd.concat([ours, published], axis=1).div(PUBLISHED["Chronos-2"], axis=0)
    groups = {
        "13 with covariates": ratios.loc[WITH_COVARIATES],
        "6 without": ratios.drop(WITH_COVARIATES),
    }
    summary = pd.DataFrame(
        {
            name: geometric_mean(part).groupby(level=0, sort=False).apply(with_spread)
            for name, part in groups.items()
        }
    )
    by_task = ratios.T.groupby(level=0, sort=False).mean().T
    by_model = rows.assign(off=(rows["coverage_80"] - 0.8).abs()).groupby("model")
    summary["tasks"] = by_task.count()
    summary["worst task"] = by_task.max()
    summary["80% coverage"] = by_model["coverage_80"].mean()
    summary["its distance from 0.8"] = by_model["off"].mean()
    return summary.rename_axis("model"), by_task["TimeXer"]


TABLES = {
    "fev": Table(
        "fev-bench, against pretrained models",
        [
            *grid(model=MODELS[:1], task=PUBLISHED.index, seed=SEEDS),
            *grid(model=MODELS[1:], task=PUBLISHED.index, seed=SEEDS[:1]),
        ],
        measure,
    )
}
