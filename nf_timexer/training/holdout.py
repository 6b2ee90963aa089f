"""The callback that acts on the rows which a fit leaves out at first."""

from collections.abc import Callable
from typing import Any

import pytorch_lightning as pl

from nf_timexer.inference.predictor import Predictor
from nf_timexer.outputs.readouts import readout_for
from nf_timexer.training.calibration import Calibration
from nf_timexer.training.feed import Feed
from nf_timexer.training.linear_share import LinearShare


class Holdout(pl.Callback):
    """While still new, those rows choose the linear path's share and give honest errors."""

    def __init__(self, predictor: Predictor, feed: Feed, use_average: Callable[[], None]) -> None:
        self.predictor, self.feed, self.use_average = predictor, feed, use_average
        self.schedule = feed.schedule
        self.holding_out = self.schedule.holdout_steps > 0
        self.calibration: Calibration | None = None
        self.linear_share: LinearShare | None = None

    def on_train_start(self, *_: Any) -> None:
        predictor, batches = self.predictor, self.feed.holdout_batches
        if self.holding_out and readout_for(predictor.loss).widens:
            self.calibration = Calibration(predictor, batches, self.schedule.little_data)
        if self.schedule.fits_linear_path:
            sample = self.feed.sample(len(predictor.linear_path.effects))
            self.linear_share = LinearShare(predictor, batches, *sample)
            if not self.holding_out:
                self.linear_share.use_all_rows()

    def on_train_batch_end(self, trainer: pl.Trainer, *_: Any) -> None:
        if self.holding_out and trainer.global_step >= self.schedule.holdout_steps:
            self.holding_out = False
            self.use_average()
            if self.linear_share:
                self.linear_share.choose()
            if self.calibration:
                self.calibration.note_errors()
            if self.linear_share:
                self.linear_share.use_all_rows()

    def on_validation_start(self, trainer: pl.Trainer, _: pl.LightningModule) -> None:
        if self.holding_out and self.linear_share and not trainer.sanity_checking:
            self.linear_share.choose()  # these weights may be the ones that are kept

    def on_train_end(self, trainer: pl.Trainer, _: pl.LightningModule) -> None:
        if self.holding_out and self.linear_share:  # the fit stopped early
            self.linear_share.choose()
        if self.calibration:
            self.predictor.widening.fill_(self.calibration.widening())
        if trainer.world_size > 1:  # ranks may hold different series
            buffers = list(self.predictor.buffers())
            first_ranks = trainer.strategy.broadcast([buffer.cpu() for buffer in buffers])
            for buffer, value in zip(buffers, first_ranks, strict=True):
                buffer.copy_(value)
