"""Runs a search on Optuna."""

import logging
import math
from copy import deepcopy
from typing import Any

import optuna

from nf_timexer import runtime
from nf_timexer.search import spaces
from nf_timexer.search.trials import FIRST_RUNG, HALVING, Progress, SearchSettings, Trial


def search_with_optuna(
    settings: SearchSettings, trial: Trial, progress: Progress
) -> tuple[Any, dict[str, Any]]:
    """Gives the study and the best configuration."""
    draw = settings.space if callable(settings.space) else spaces.as_function(settings.space)
    configs: dict[int, dict[str, Any]] = {}
    errors: list[BaseException] = []

    def objective(attempt: optuna.Trial) -> float:
        def report(scores: dict[str, float]) -> None:
            attempt.report(scores["loss"], int(scores["percent"]))
            if scores["percent"] < 100 and attempt.should_prune():
                raise optuna.TrialPruned

        try:
            config = configs[attempt.number] = draw(attempt)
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

    options = settings.optuna_options
    with runtime.quiet("optuna", level=logging.INFO if settings.verbose else logging.ERROR):
        creation: dict[str, Any] = {
            "direction": "minimize",
            "sampler": deepcopy(settings.search_alg)
            or optuna.samplers.TPESampler(seed=settings.random_seed),
            "pruner": optuna.pruners.SuccessiveHalvingPruner(FIRST_RUNG, HALVING),
        }
        study = optuna.create_study(**creation | (options.create_study_kwargs or {}))
        if settings.first_trial:
            study.enqueue_trial(settings.first_trial)
        running: dict[str, Any] = {
            "n_trials": settings.num_samples if settings.num_samples > 0 else None,
            "timeout": settings.time_budget,
            "callbacks": settings.callbacks,
            "catch": Exception,
        }
        study.optimize(objective, **running | (options.study_kwargs or {}))
    complete = study.get_trials(deepcopy=False, states=[optuna.trial.TrialState.COMPLETE])
    progress.conclude(study.best_value if complete else math.inf, errors)
    best = study.best_trial
    return study, {**best.user_attrs["ALL_PARAMS"], **configs.get(best.number, settings.fixed)}
