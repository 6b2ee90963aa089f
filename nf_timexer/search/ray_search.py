"""Runs a search on Ray Tune."""

import io
import logging
import math
import tempfile
from contextlib import nullcontext, redirect_stdout
from copy import copy, deepcopy
from operator import attrgetter
from typing import Any

import ray
from ray import tune
from ray.tune.schedulers import ASHAScheduler, TrialScheduler
from ray.tune.search.basic_variant import BasicVariantGenerator

from nf_timexer import runtime
from nf_timexer.search.trials import FIRST_RUNG, HALVING, Progress, SearchSettings, Trial


class _Halving(ASHAScheduler):
    """Lets the first trial, which holds the defaults, run to its end even if overtaken."""

    def __init__(self) -> None:
        super().__init__("percent", max_t=101, grace_period=FIRST_RUNG, reduction_factor=HALVING)
        self.first: str | None = None

    def on_trial_add(self, tune_controller: Any, trial: Any) -> None:
        self.first = self.first or trial.trial_id
        super().on_trial_add(tune_controller, trial)

    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> str:
        decision = super().on_trial_result(tune_controller, trial, result)
        return TrialScheduler.CONTINUE if trial.trial_id == self.first else decision


class _RayProgress(tune.Callback):
    def __init__(self, progress: Progress) -> None:
        self.progress = progress

    def on_trial_complete(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        self.progress.ended(trial.last_result.get("loss", math.inf))

    def on_trial_error(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        self.progress.ended(failed=True)

    def __getstate__(self) -> dict[str, Any]:
        return {}  # Ray pickles its callbacks into a run's folder, and a bar holds an open file


def _ray_trial(config: dict[str, Any], trial: Trial) -> None:
    trial.run(config, tune.report)


def search_with_ray(
    settings: SearchSettings, trial: Trial, progress: Progress
) -> tuple[Any, dict[str, Any]]:
    """Gives the result grid and the best configuration."""
    options = settings.ray_options
    level = logging.INFO if settings.verbose else logging.CRITICAL
    # Ray prints a banner at any verbosity. What the user's own callbacks print must get through.
    prints = settings.verbose or settings.callbacks or options.run_config
    with (
        runtime.quiet("ray", "ray.tune", level=level),
        nullcontext() if prints else redirect_stdout(io.StringIO()),
        tempfile.TemporaryDirectory() as storage,
    ):
        if not ray.is_initialized():
            ray.init(
                include_dashboard=False, log_to_driver=settings.verbose, configure_logging=False
            )
        resources = _resources(settings.asked_cpus, options.gpus)
        first = [settings.first_trial] if settings.first_trial else None
        run_config = copy(
            options.run_config
            or tune.RunConfig(storage_path=storage, verbose=int(settings.verbose))
        )
        run_config.callbacks = [
            *(run_config.callbacks or []),
            *settings.callbacks,
            _RayProgress(progress),
        ]
        results = tune.Tuner(
            tune.with_resources(tune.with_parameters(_ray_trial, trial=trial), resources),
            param_space=settings.space,
            run_config=run_config,
            tune_config=tune.TuneConfig(
                metric="loss",
                mode="min",
                num_samples=settings.num_samples,
                time_budget_s=settings.time_budget,
                search_alg=deepcopy(settings.search_alg)
                or BasicVariantGenerator(first, random_state=settings.random_seed),
                scheduler=deepcopy(options.scheduler) or _Halving(),
                # Starting a worker takes longer than many a trial.
                reuse_actors=True,
                trial_dirname_creator=attrgetter("trial_id"),
            ),
        ).fit()
    scored = [result for result in results if not result.error and "loss" in (result.metrics or {})]
    # A trial that was cut short has not shown what its refit will do.
    finished = [
        result
        for result in scored
        if result.metrics["percent"] == 100 or result.config.get("early_stop_patience_steps", 0) > 0
    ]
    best = min(finished or scored, key=lambda result: result.metrics["loss"], default=None)
    errors = [getattr(error, "cause", error) for error in results.errors]
    progress.conclude(math.inf if best is None else best.metrics["loss"], errors)
    assert best is not None
    return results, best.config


def _resources(cpus: float | None, gpus: float) -> dict[str, float]:
    """What a trial reserves. Ray would wait for ever for more than a node has."""
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    largest = {kind: max(node.get(kind, 0) for node in nodes) for kind in ("CPU", "GPU")}
    asked = {"CPU": cpus or max(largest["CPU"], 1), "GPU": gpus}
    for kind, count in asked.items():
        if count > largest[kind]:
            raise ValueError(
                f"A trial asks for {count:g} {kind}s, but Ray's largest node has "
                f"{largest[kind]:g}. Lower it with ray_options=RayOptions({kind.lower()}s=...)."
            )
    return {"GPU": gpus} if gpus and not cpus else asked
