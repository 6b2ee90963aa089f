"""A search of ten trials against the same model's defaults, side by side."""

import numpy as np

import nf_timexer
from benchmarks import fev_bench, published
from benchmarks.harness import QUIET, Table, grid

FEV_TASKS = ["rohlik_orders_1D", "rohlik_orders_1W", "fred_md_2025/cee"]
SHORT_SERIES = ["M3 monthly", "Tourism monthly"]


def _on_fev(data, model, task):
    measured = fev_bench.measure(data, model, task)
    return np.array([measured["sql"]]), measured["first_fit_seconds"]


def _on_short_series(_, model, field):
    """The MASE of eight series, each with a model of its own."""
    errors, seconds = [], 0.0
    backend = {"backend": "optuna"} if model.startswith("Auto") else {}
    for task in published.short_series(field, 8):
        built = getattr(nf_timexer, model)(**task.arguments | backend | QUIET)
        nf, fit_seconds = task.fit(built, task.train + task.validation)
        errors.append(task.errors(nf, "test")["test_mae"])
        seconds += fit_seconds
    return np.array(errors), seconds


def search(data, model, task):
    measure = _on_short_series if task in SHORT_SERIES else _on_fev
    plain, plain_seconds = measure(data, model, task)
    searched, seconds = measure(data, f"Auto{model}", task)
    return {
        "loss_ratio": searched.mean() / plain.mean(),
        "worst_ratio": (searched / plain).max(),
        "default_fits": seconds / plain_seconds,
    }


TABLES = {
    "search": Table(
        "The three Auto models against their defaults, on small data",
        [
            *grid(model=["TimeXer"], task=[*FEV_TASKS, *SHORT_SERIES]),
            *grid(model=["PatchTSTx", "Gateformer"], task=FEV_TASKS),
        ],
        search,
    )
}
