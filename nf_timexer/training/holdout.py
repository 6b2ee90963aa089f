"""The callback that calibrates intervals on rows held out for the first steps of a fit."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pytorch_lightning as pl

from nf_timexer.data.batch import Batch
from nf_timexer.inference.predictor import Predictor
from nf_timexer.training.calibration import Calibration
from nf_timexer.training.feed import Feed


class Holdout(pl.Callback):
    """Records the errors on those rows before they train, and sets the widening at the end."""

    def __init__(self, predictor: Predictor, feed: Feed, use_average: Callable[[], None]) -> None:
        self.predictor, self.feed, self.use_average = predictor, feed, use_average
        self.calibration: Calibration | None = None

    def on_train_start(self, *_: Any) -> None:
        schedule = self.feed.schedule
        if schedule.holdout_steps:
            self.calibration = Calibration(self.predictor, self._batches, schedule.little_data)

    def on_train_batch_end(self, trainer: pl.Trainer, *_: Any) -> None:
        is_over = trainer.global_step >= self.feed.schedule.holdout_steps
        if is_over and self.calibration and self.calibration.errors is None:
            self.use_average()
            self.calibration.note_errors()

    def on_train_end(self, trainer: pl.Trainer, _: pl.LightningModule) -> None:
        if self.calibration:
            self.predictor.widening.fill_(self.calibration.widening())
        if trainer.world_size > 1:  # ranks may hold different series
            buffers = list(self.predictor.buffers())
            first_ranks = trainer.strategy.broadcast([buffer.cpu() for buffer in buffers])
            for buffer, value in zip(buffers, first_ranks, strict=True):
                buffer.copy_(value)

    def _batches(self) -> Iterator[Batch]:
        """The same at every call."""
        rows = self.feed.largest_set()
        cutoffs = rows.holdout(np.random.default_rng(self.feed.seed))
        return map(rows.holdout_batch, cutoffs.split(self.feed.inference_batch_size))
