"""Runs a search on Ray Tune."""

import io
import logging
import tempfile
from contextlib import nullcontext, redirect_stdout
from copy import copy, deepcopy
from operator import attrgetter
from pathlib import Path
from typing import Any

import ray
from ray import tune
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search.basic_variant import BasicVariantGenerator

from nf_timexer import runtime
from nf_timexer.search.progress import Progress
from nf_timexer.search.settings import SearchSettings
from nf_timexer.search.trials import FIRST_RUNG, HALVING, Outcome, Trial


class _Recorder(tune.Callback):
    """Keeps each trial's outcome, in the order in which the trials start."""

    def __init__(self, progress: Progress) -> None:
        self.progress = progress
        self.outcomes: dict[str, Outcome] = {}

    def on_trial_start(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        self._of(trial)

    def on_trial_result(
        self, iteration: int, trials: Any, trial: Any, result: dict[str, Any], **info: Any
    ) -> None:
        so_far = Outcome(trial.config, loss=result["loss"], seconds=result["time_total_s"])
        self.outcomes[trial.trial_id] = result.pop("outcome", so_far)

    def on_trial_complete(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        self.progress.ended(self._of(trial))

    def on_trial_error(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        self.outcomes[trial.trial_id] = Outcome(trial.config, "failed")
        self.progress.ended(self._of(trial))

    def _of(self, trial: Any) -> Outcome:
        return self.outcomes.setdefault(trial.trial_id, Outcome(trial.config))

    def __getstate__(self) -> dict[str, Any]:
        return {}  # Ray pickles its callbacks into a run's folder, and a bar holds an open file


def _ray_trial(config: dict[str, Any], trial: Trial) -> None:
    outcome, scores = trial.run(config, tune.report)
    tune.report({**scores, "outcome": outcome})


def search_with_ray(
    settings: SearchSettings, trial: Trial, progress: Progress
) -> tuple[Any, list[Outcome]]:
    """Gives the result grid, and how each trial ended."""
    recorder = _Recorder(progress)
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
        run_config = copy(
            options.run_config
            or tune.RunConfig(storage_path=storage, verbose=int(settings.verbose))
        )
        run_config.callbacks = [recorder, *(run_config.callbacks or []), *settings.callbacks]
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
                or BasicVariantGenerator(settings.first_trials, random_state=settings.random_seed),
                scheduler=deepcopy(options.scheduler)
                or ASHAScheduler(
                    "percent", max_t=101, grace_period=FIRST_RUNG, reduction_factor=HALVING
                ),
                # Starting a worker takes longer than many a trial.
                reuse_actors=True,
                trial_dirname_creator=attrgetter("trial_id"),
            ),
        ).fit()
    for result in results:
        if error := result.error:  # Ray stores it only after the callbacks have run
            recorder.outcomes[Path(result.path).name].error = getattr(error, "cause", error)
    return results, list(recorder.outcomes.values())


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
