"""The progress bar."""

from typing import Any

import pytorch_lightning as pl
from tqdm import tqdm


class StepBar(pl.callbacks.ProgressBar):
    """One bar for a whole fit, counting steps."""

    def __init__(self) -> None:
        super().__init__()
        self.enabled = True
        self.bar: Any = None  # only while a fit runs, since it cannot be copied

    def enable(self) -> None:
        self.enabled = True

    def disable(self) -> None:
        self.enabled = False

    def on_train_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        self.bar = tqdm(
            desc=repr(pl_module),
            total=trainer.max_steps,
            unit="step",
            disable=not self.enabled,
            mininterval=0.5,
        )

    def on_train_batch_end(self, trainer: pl.Trainer, *_: Any) -> None:
        self.bar.update(trainer.global_step - self.bar.n)

    def on_validation_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        loss = trainer.callback_metrics.get("ptl/val_loss")
        if loss is not None and not trainer.sanity_checking:
            self.bar.set_postfix(valid_loss=float(loss), refresh=False)

    def on_train_end(self, *_: Any) -> None:
        if self.bar is not None:
            self.bar.close()
        self.bar = None

    def on_exception(self, *_: Any) -> None:
        self.on_train_end()
