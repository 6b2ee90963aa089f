"""Tells what a fit chose and found: to a person, to `logging` and to Lightning's loggers."""

import logging
import warnings
from typing import Any

import pytorch_lightning as pl

from nf_timexer.config.plan import Plan
from nf_timexer.inference.predictor import Predictor

LOGGER = logging.getLogger("nf_timexer")
LOSES = "loses clearly to the seasonal naive forecast"
WEIGHTS = ("network weight", "per-step head weight", "regression weight")


def facts(plan: Plan) -> dict[str, Any]:
    """What is not known is None."""
    found, rest, head = plan.findings, 1 - plan.ensemble_weight, sum(plan.head_shares)
    return {
        "seasons": ", ".join(f"{round(season.period, 2):g}" for season in plan.seasons) or "none",
        "look-back": plan.layout.input_size,
        **dict(zip(WEIGHTS, (rest * (1 - head), rest * head, plan.ensemble_weight), strict=True)),
        "held-out rows": found and found.rows,
        "MAE": found and found.error,
        "naive MAE": found and found.naive_error,
        "80% coverage": found and found.coverage,
        "naive 80% coverage": found and found.naive_coverage,
    }


def announce(name: str, plan: Plan) -> None:
    shown = {key: f"{x:.4g}" if isinstance(x, float) else x for key, x in facts(plan).items()}
    LOGGER.info(
        "%s: %s", name, "; ".join(f"{key} {x}" for key, x in shown.items() if x is not None)
    )
    if plan.findings and plan.findings.loses and not (plan.schedule and plan.schedule.further):
        warnings.warn(
            f"{name} {LOSES} on the last {plan.findings.rows} training rows, with a mean absolute "
            f"error of {shown['MAE']} against {shown['naive MAE']}. Plot a backtest before you "
            "rely on it, and try the default settings or more rows.",
            stacklevel=2,
        )


class ChosenSettings(pl.Callback):
    """Adds to a logger's hyperparameters the values that were left for the fit to choose."""

    def __init__(self, predictor: Predictor) -> None:
        self.predictor = predictor

    def on_train_end(self, trainer: pl.Trainer, _: pl.LightningModule) -> None:
        plan = self.predictor.plan
        assert plan.schedule
        chosen = {
            "seasons": facts(plan)["seasons"],
            "input_size": plan.layout.input_size,
            "history_size": plan.layout.history,
            "patch_len": plan.patch_len,
            "max_steps": plan.schedule.steps,
            "windows_batch_size": plan.schedule.batch_size,
            "lookback_dropout": plan.schedule.lookback_dropout,
            "ensemble_weight": plan.ensemble_weight,
            "interval_width": plan.width,
        }
        for logger in trainer.loggers:
            # Under other names than the arguments', since some loggers refuse a changed value.
            logger.log_hyperparams({f"chosen_{name}": value for name, value in chosen.items()})
