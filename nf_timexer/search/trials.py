"""One trial of a search, whatever the back end."""

import math
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pytorch_lightning as pl

from nf_timexer import runtime
from nf_timexer.config import requirements
from nf_timexer.config.plan import plan_fit
from nf_timexer.data.summary import Split
from nf_timexer.inference.backtest import Backtest
from nf_timexer.inference.regressions import Regressions
from nf_timexer.models.forecaster import Forecaster
from nf_timexer.training.report import LOSES

# Trials differ in length and decay their rate to the end, so they are compared at equal fractions
# of their steps: the worse half stops at 30%, and again at 60%.
FIRST_RUNG, HALVING = 30, 2
# The default space stops none, but gives each this fraction of its steps, to pay for the refits.
SHORT_TRIAL = 0.25

NO_BAR = {"enable_progress_bar": False}  # a search has one bar of its own
# These parts of a configuration are not plain values, so they are neither stored nor shown.
OBJECTS = frozenset({"loss", "valid_loss", "callbacks"})

Report = Callable[[dict[str, float]], None]


def keeps_best_weights(model: Forecaster, refit_with_val: bool) -> bool:
    """Whether the final fit holds out the validation rows, or ends on its last weights."""
    return refit_with_val or model.early_stop_patience_steps > 0


@dataclass
class Outcome:
    """How a trial ended: "finished", "stopped" or "failed"."""

    config: dict[str, Any] = field(repr=False)
    status: str = "stopped"
    loss: float = math.inf
    seconds: float = math.nan
    forecasts: np.ndarray | None = field(default=None, repr=False)  # of the backtest
    error: BaseException | None = None


@dataclass
class Trial:
    """All that one trial needs besides its configuration. It is sent to Ray's workers.

    Data that is not in memory has no `backtest`, and is ranked on its validation loss.
    """

    model_class: Callable[..., Forecaster]
    dataset: Any
    split: Split
    backtest: Backtest | None
    is_short: bool
    refit_with_val: bool
    distributed_config: Any
    regressions: Regressions = field(default_factory=Regressions)

    def run(self, config: dict[str, Any], report: Report) -> tuple[Outcome, dict[str, float]]:
        """`report` gets the scores on the way. The last ones are returned."""
        start, split = time.perf_counter(), self.split
        model = self.model_class(**config | NO_BAR)
        if self.backtest and not keeps_best_weights(model, self.refit_with_val):
            split = Split(0, split.held_out)  # as in the refit, which ends on its last weights
        if self.is_short:
            self._shorten(model, split)
        if not self.is_short and self.distributed_config is None:  # Spark cannot reach the study
            model.trainer_kwargs["callbacks"].append(_Reporter(self, report))
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", f".*{LOSES}")  # the final fit says so, if it does too
            model.fit(
                self.dataset, *split, None, self.distributed_config, regressions=self.regressions
            )
        scores, forecasts = self.score(model, 100)
        status = "finished" if scores["loss"] < math.inf else "stopped"
        return Outcome(
            config, status, scores["loss"], time.perf_counter() - start, forecasts
        ), scores

    def score(self, model: Forecaster, percent: int) -> tuple[dict[str, float], np.ndarray | None]:
        if self.backtest:
            forecast = model.forecast(
                self.dataset, self.backtest.cutoffs, regressions=self.regressions
            )
            forecasts = self.backtest.columns(forecast)
            loss = self.backtest.score(forecasts)
        else:
            forecasts, losses = None, [loss for _, loss in model.valid_trajectories] or [math.inf]
            loss = min(losses) if keeps_best_weights(model, self.refit_with_val) else losses[-1]
        loss = loss if math.isfinite(loss) else math.inf  # NaN does not sort
        train_loss = model.train_trajectories[-1][1] if model.train_trajectories else math.nan
        return {"loss": loss, "train_loss": train_loss, "percent": percent}, forecasts

    def _shorten(self, model: Forecaster, split: Split) -> None:
        """Cut the steps, but keep what the full number implies."""
        summary = requirements.checked_summary(self.dataset, model.config, split)
        full = plan_fit(model.config, summary, model.plan)
        assert full.schedule
        model.max_steps = math.ceil(SHORT_TRIAL * full.schedule.steps)
        model.lookback_dropout = full.schedule.lookback_dropout


class _Reporter(pl.Callback):
    """Scores a trial at the end of the first epoch past each rung."""

    def __init__(self, trial: Trial, report: Report) -> None:
        self.trial, self.report, self.rung = trial, report, FIRST_RUNG

    def on_train_epoch_end(self, trainer: pl.Trainer, model: Forecaster) -> None:  # type: ignore[override]
        percent = 100 * trainer.global_step // trainer.max_steps
        if self.rung <= percent < 100:
            while self.rung <= percent:
                self.rung *= HALVING
            with runtime.evaluation_mode(model):
                self.report(self.trial.score(model, percent)[0])
