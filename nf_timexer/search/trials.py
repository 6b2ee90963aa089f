"""A search and its trials, whatever the back end."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pytorch_lightning as pl
from tqdm import tqdm

from nf_timexer._neuralforecast.auto import OptunaOptions, RayOptions
from nf_timexer.models.forecaster import Forecaster
from nf_timexer.search.spaces import Space

# Trials differ in length and decay their rate to the end, so they are compared at equal shares of
# their steps: the worse half stops at 30%, and again at 60%.
FIRST_RUNG, HALVING = 30, 2


@dataclass(frozen=True)
class SearchSettings:
    """What a back end is told of an Auto model's arguments."""

    space: Space
    fixed: dict[str, Any]
    first_trial: dict[str, Any] | None
    search_alg: Any
    num_samples: int
    time_budget: float | None
    callbacks: list[Any]
    ray_options: RayOptions
    optuna_options: OptunaOptions
    asked_cpus: float | None
    random_seed: int
    verbose: bool


class _Reporter(pl.Callback):
    def __init__(self, report: Callable[[dict[str, float]], None], keeps_best: bool) -> None:
        self.report, self.keeps_best = report, keeps_best

    def on_validation_end(self, trainer: pl.Trainer, model: Forecaster) -> None:  # type: ignore[override]
        if not trainer.sanity_checking:
            self.report(_scores(model, self.keeps_best))


def _scores(model: Forecaster, keeps_best: bool) -> dict[str, float]:
    losses = [loss for _, loss in model.valid_trajectories]
    return {
        # A refit without validation rows ends on its last weights, so those are what is ranked.
        "loss": min(losses) if keeps_best else losses[-1],
        "train_loss": model.train_trajectories[-1][1],
        "percent": 100 * model.valid_trajectories[-1][0] // (model.planned_steps or 1),
    }


@dataclass
class Trial:
    """All that one trial needs besides its configuration. It is sent to Ray's workers."""

    model_class: Callable[..., Forecaster]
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
