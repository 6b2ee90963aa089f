"""The callback that runs a fit's check, before the held-out rows train."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import pytorch_lightning as pl

from nf_timexer.data.summary import Split
from nf_timexer.inference.forecast import NotFiniteError
from nf_timexer.inference.predictor import Predictor
from nf_timexer.training.calibration import Calibration
from nf_timexer.training.check import Check
from nf_timexer.training.dependence import error_dependence
from nf_timexer.training.feed import Feed


class Holdout(pl.Callback):
    """A validation may end up as the best, so the weights that it scores are checked first."""

    def __init__(self, predictor: Predictor, feed: Feed, use_average: Callable[[], None]) -> None:
        self.predictor, self.feed, self.use_average = predictor, feed, use_average
        self.check: Check | None = None
        self.calibration: Calibration | None = None
        self.updated_at = -1

    def on_train_start(self, *_: Any) -> None:
        predictor, schedule = self.predictor, self.feed.schedule
        if schedule.holdout_steps:
            rows, regressions = self.feed.largest_set()
            split = Split(rows.holdout, rows.held_out)
            self.check = Check(predictor, rows.panel, split, regressions)
            if self.check and predictor.config.widens(predictor.loss):
                self.calibration = Calibration(self.check, schedule.little_data)

    def on_train_batch_end(self, trainer: pl.Trainer, *_: Any) -> None:
        if trainer.global_step == self.feed.schedule.holdout_steps:
            self._update(trainer)

    def on_validation_start(self, trainer: pl.Trainer, _: pl.LightningModule) -> None:
        if not trainer.sanity_checking:
            self._update(trainer)

    def on_train_end(self, trainer: pl.Trainer, _: pl.LightningModule) -> None:
        self._update(trainer)

    def _update(self, trainer: pl.Trainer) -> None:
        if trainer.global_step == self.updated_at:
            return
        self.updated_at, predictor, schedule = (
            trainer.global_step,
            self.predictor,
            self.feed.schedule,
        )
        self.use_average()
        is_new = trainer.global_step <= schedule.holdout_steps
        # Weights that have diverged are for the training loss to report.
        with suppress(NotFiniteError):
            if self.check and is_new:
                self.check.run(schedule.seen_before)
            if self.calibration:
                predictor.widening.fill_(self.calibration.widening(is_new))
            if self.check and is_new:
                findings, dependence = self.check.findings(), error_dependence(self.check)
                predictor.plan = replace(predictor.plan, findings=findings, dependence=dependence)
        if trainer.world_size > 1:  # ranks may hold different series
            buffers = list(predictor.buffers())
            own = predictor.plan, [buffer.cpu() for buffer in buffers]
            predictor.plan, first_ranks = trainer.strategy.broadcast(own)
            for buffer, value in zip(buffers, first_ranks, strict=True):
                buffer.copy_(value)
