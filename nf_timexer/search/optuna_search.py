"""Runs a search on Optuna."""

import logging
import math
import time
from copy import deepcopy
from typing import Any

import optuna

from nf_timexer import runtime
from nf_timexer.search import spaces, stored_trials
from nf_timexer.search.progress import Progress
from nf_timexer.search.settings import SearchSettings
from nf_timexer.search.trials import FIRST_RUNG, HALVING, Outcome, Trial


def search_with_optuna(
    settings: SearchSettings, trial: Trial, progress: Progress
) -> tuple[Any, list[Outcome]]:
    """Gives the study, and how each of its trials ended."""
    draw = settings.space if callable(settings.space) else spaces.as_function(settings.space)
    outcomes: dict[int, Outcome] = {}
    task = stored_trials.task_of(trial, settings.fixed)

    def objective(attempt: optuna.Trial) -> float:
        def report(scores: dict[str, float]) -> None:
            outcome.loss = scores["loss"]
            attempt.report(scores["loss"], int(scores["percent"]))
            if attempt.should_prune():
                raise optuna.TrialPruned

        outcome, start = Outcome({}), time.perf_counter()
        attempt.set_user_attr(stored_trials.TASK, task)
        try:
            outcome.config = draw(attempt)
            stored_trials.store(attempt, outcome.config)
            outcome, scores = trial.run(outcome.config, report)
        except Exception as error:
            outcome.seconds = time.perf_counter() - start
            if not isinstance(error, optuna.TrialPruned):
                outcome.status, outcome.loss, outcome.error = "failed", math.inf, error
            raise
        finally:
            outcomes[attempt.number] = outcome
            progress.ended(outcome)
        attempt.set_user_attr("METRICS", scores)
        return outcome.loss

    options = settings.optuna_options
    with runtime.quiet("optuna", level=logging.INFO if settings.verbose else logging.ERROR):
        creation: dict[str, Any] = {
            "direction": "minimize",
            "sampler": deepcopy(settings.search_alg)
            or optuna.samplers.TPESampler(seed=settings.random_seed),
            "pruner": stored_trials.PrunerWithinTask(FIRST_RUNG, HALVING),
        }
        study = optuna.create_study(**creation | (options.create_study_kwargs or {}))
        for config in settings.first_trials:
            study.enqueue_trial(config)
        running: dict[str, Any] = {
            "n_trials": settings.num_samples if settings.num_samples > 0 else None,
            "timeout": settings.time_budget,
            "callbacks": settings.callbacks,
            "catch": Exception,
        }
        study.optimize(objective, **running | (options.study_kwargs or {}))
    ran = [outcomes[number] for number in sorted(outcomes)]
    # A study that is kept in a database also has the trials of earlier searches.
    earlier = [
        Outcome(stored, "finished", done.values[0])
        for done in study.get_trials(deepcopy=False, states=[optuna.trial.TrialState.COMPLETE])
        if done.number not in outcomes and done.user_attrs.get(stored_trials.TASK) == task
        if (stored := stored_trials.restore(done, draw, settings.fixed)) is not None
    ]
    return study, ran + earlier
