"""Search at equal wall time."""

import ray
from neuralforecast import auto as builtin

from benchmarks import tasks
from benchmarks.harness import QUIET, Table, grid
from nf_timexer import AutoTimeXer, TimeXer

SECONDS = 60


def search(data, name, model):
    task = tasks.bikes(data) if name == "bikes" else tasks.epf(data, name)
    columns = {key: value for key, value in task.arguments.items() if key.endswith("_list")}
    budget = {"h": 24, "num_samples": -1, "time_budget": SECONDS}
    if model == "TimeXer, defaults":
        nf, seconds = task.fit(TimeXer(24, **columns, **QUIET), task.train + task.validation)
        return {"seconds": seconds, **task.errors(nf, "test")}
    if model == "AutoTimeXer":
        searcher = AutoTimeXer(**budget, **columns)
    else:
        auto = builtin.AutoNHITS if "NHITS" in model else builtin.AutoTimeXer
        joint = {} if "NHITS" in model else {"n_series": 1}
        if joint:  # the built-in TimeXer can only take their history
            columns = {"hist_exog_list": [column for names in columns.values() for column in names]}
        config = auto.get_default_config(24, "ray", **joint) | columns | QUIET
        config = {key: value for key, value in config.items() if key not in ("h", "loss")}
        # With their usual sizes, two cores would not finish one trial within the budget.
        config |= {"max_steps": 500, "windows_batch_size": 32 if joint else 128}
        config |= {"d_ff": 256} if joint else {}
        searcher = auto(**budget, **joint, config=config)
    ray.init(include_dashboard=False, log_to_driver=False, num_gpus=0, resources={"TPU": 0})
    try:
        nf, seconds = task.fit(searcher, task.train + task.validation, task.validation)
    finally:
        ray.shutdown()
    # The trial that the budget cut off counts for every searcher, if it reported a loss.
    trials = sum("loss" in (result.metrics or {}) for result in nf.models[0].results)
    return {"seconds": seconds, "trials": trials, **task.errors(nf, "test")}


TABLES = {
    "search": Table(
        "AutoTimeXer against the built-in Auto models, at equal wall time",
        grid(
            name=["NP", "bikes"],
            model=[
                "TimeXer, defaults",
                "AutoTimeXer",
                "built-in AutoNHITS",
                "built-in AutoTimeXer",
            ],
        ),
        search,
        threads=2,
        needs_idle_machine=True,
    )
}
