"""Runs a search's trials on Ray Tune or on Optuna, each with its own early stopping."""

import io
import logging
import math
import tempfile
import warnings
from collections.abc import Callable
from contextlib import nullcontext, redirect_stdout
from copy import copy, deepcopy
from dataclasses import dataclass
from typing import Any

import optuna
import pytorch_lightning as pl
import ray
from ray import tune
from ray.tune.schedulers import ASHAScheduler, TrialScheduler
from ray.tune.search.basic_variant import BasicVariantGenerator
from tqdm import tqdm

from nf_timexer._host import runtime

# Trials differ in length and decay their rate to the end, so they are compared at equal shares of
# their steps: the worse half stops at 30%, and again at 60%.
FIRST_RUNG, HALVING = 30, 2


class _Reporter(pl.Callback):
    def __init__(self, report: Callable[[dict[str, float]], None], keeps_best: bool) -> None:
        self.report, self.keeps_best = report, keeps_best

    def on_validation_end(self, trainer: pl.Trainer, model: Any) -> None:
        if not trainer.sanity_checking:
            self.report(_scores(model, self.keeps_best))


def _scores(model: Any, keeps_best: bool) -> dict[str, float]:
    losses = [loss for _, loss in model.valid_trajectories]
    return {
        # A refit without validation rows ends on its last weights, so those are what is ranked.
        "loss": min(losses) if keeps_best else losses[-1],
        "train_loss": model.train_trajectories[-1][1],
        "percent": 100 * model.valid_trajectories[-1][0] // model.planned_steps,
    }


@dataclass
class Trial:
    """All that one trial needs besides its configuration. It is sent to Ray's workers."""

    model_class: Any
    dataset: Any
    val_size: int
    test_size: int
    refit_with_val: bool
    distributed_config: Any

    def run(
        self, config: dict[str, Any], report: Callable[[dict[str, float]], None]
    ) -> dict[str, float]:
        model = self.model_class(**{"enable_progress_bar": False, **config})
        keeps_best = self.refit_with_val or model.early_stop_patience_steps > 0
        if self.distributed_config is None:  # Spark's workers cannot reach the study
            model.trainer_kwargs["callbacks"].append(_Reporter(report, keeps_best))
        model.fit(
            self.dataset, self.val_size, self.test_size, distributed_config=self.distributed_config
        )
        return _scores(model, keeps_best)


class Progress:
    """One bar for a search, with the best loss so far."""

    def __init__(self, name: str, trials: int, show: bool) -> None:
        self.name, self.best, self.failed = name, math.inf, 0
        total = trials if trials > 0 else None
        self.bar = tqdm(desc=name, total=total, unit="trial", disable=not show)

    def ended(self, loss: float = math.inf, failed: bool = False) -> None:
        self.best, self.failed = min(self.best, loss), self.failed + failed
        self.bar.set_postfix(best_loss=self.best, failed=self.failed, refresh=False)
        self.bar.update()

    def conclude(self, best: float, errors: list[BaseException]) -> None:
        """Raise the first trial's own error if none succeeded."""
        if best < math.inf:
            if errors:
                message = f"{len(errors)} trials failed, the first with: {errors[0]}"
                warnings.warn(message, stacklevel=2)
        elif errors:
            errors[0].add_note(f"All trials of {self.name} failed. This is the first one's error.")
            raise errors[0]
        else:
            raise ValueError(
                "No trial ended with a finite validation loss. Raise time_budget, or lower the "
                "learning rates."
            )


def search_with_optuna(auto: Any, trial: Trial, progress: Progress) -> tuple[Any, dict[str, Any]]:
    """Gives the study and the best configuration."""
    configs: dict[int, dict[str, Any]] = {}
    errors: list[BaseException] = []

    def objective(attempt: optuna.Trial) -> float:
        def report(scores: dict[str, float]) -> None:
            attempt.report(scores["loss"], int(scores["percent"]))
            if scores["percent"] < 100 and attempt.should_prune():
                raise optuna.TrialPruned

        try:
            config = configs[attempt.number] = auto.config(attempt)
            plain = {
                name: value
                for name, value in config.items()
                if name not in ("loss", "valid_loss", "callbacks")
            }
            attempt.set_user_attr("ALL_PARAMS", plain)
            scores = trial.run(config, report)
        except optuna.TrialPruned:
            progress.ended()
            raise
        except Exception as error:
            errors.append(error)
            progress.ended(failed=True)
            raise
        attempt.set_user_attr("METRICS", scores)
        progress.ended(scores["loss"])
        return scores["loss"]

    options = auto.optuna_options
    with runtime.quiet("optuna", level=logging.INFO if auto.verbose else logging.ERROR):
        creation: dict[str, Any] = {
            "direction": "minimize",
            "sampler": deepcopy(auto.search_alg)
            or optuna.samplers.TPESampler(seed=auto.random_seed),
            "pruner": optuna.pruners.SuccessiveHalvingPruner(FIRST_RUNG, HALVING),
        }
        study = optuna.create_study(**creation | (options.create_study_kwargs or {}))
        if auto.first_trial:
            study.enqueue_trial(auto.first_trial)
        running = {
            "n_trials": auto.num_samples if auto.num_samples > 0 else None,
            "timeout": auto.time_budget,
            "callbacks": auto.callbacks,
            "catch": Exception,
        }
        study.optimize(objective, **running | (options.study_kwargs or {}))
    complete = study.get_trials(deepcopy=False, states=[optuna.trial.TrialState.COMPLETE])
    progress.conclude(study.best_value if complete else math.inf, errors)
    best = study.best_trial
    return study, {**best.user_attrs["ALL_PARAMS"], **configs.get(best.number, auto.fixed)}


class _Halving(ASHAScheduler):
    """Lets the first trial, which holds the defaults, run to its end even if overtaken."""

    first: Any = None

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


def search_with_ray(auto: Any, trial: Trial, progress: Progress) -> tuple[Any, dict[str, Any]]:
    """Gives the result grid and the best configuration."""
    options = auto.ray_options
    level = logging.INFO if auto.verbose else logging.CRITICAL
    # Ray prints a banner at any verbosity. What the user's own callbacks print must get through.
    prints = auto.verbose or auto.callbacks or options.run_config
    with (
        runtime.quiet("ray", "ray.tune", level=level),
        nullcontext() if prints else redirect_stdout(io.StringIO()),
        tempfile.TemporaryDirectory() as storage,
    ):
        if not ray.is_initialized():
            ray.init(include_dashboard=False, log_to_driver=auto.verbose, configure_logging=False)
        resources = _resources(auto.asked_cpus, options.gpus)
        first = [auto.first_trial] if auto.first_trial else None
        run_config = copy(
            options.run_config or tune.RunConfig(storage_path=storage, verbose=int(auto.verbose))
        )
        run_config.callbacks = [
            *(run_config.callbacks or []),
            *(auto.callbacks or []),
            _RayProgress(progress),
        ]
        results = tune.Tuner(
            tune.with_resources(tune.with_parameters(_ray_trial, trial=trial), resources),
            param_space=auto.config,
            run_config=run_config,
            tune_config=tune.TuneConfig(
                metric="loss",
                mode="min",
                num_samples=auto.num_samples,
                time_budget_s=auto.time_budget,
                search_alg=deepcopy(auto.search_alg)
                or BasicVariantGenerator(first, random_state=auto.random_seed),
                scheduler=deepcopy(options.scheduler)
                or _Halving(
                    "percent", max_t=101, grace_period=FIRST_RUNG, reduction_factor=HALVING
                ),
                # Starting a worker takes longer than many a trial.
                reuse_actors=True,
                trial_dirname_creator=lambda attempt: attempt.trial_id,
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
