"""The running average of the weights, which is what gets validated, checkpointed and kept."""

from collections.abc import Iterable
from typing import Any

import pytorch_lightning as pl
import torch
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

AVERAGED_SHARE = 0.2


class WeightAverage(pl.Callback):
    """A mean over roughly the last fifth of the optimiser's steps so far."""

    def __init__(self) -> None:
        self.weights: list[Tensor] = []
        self.averages: list[Tensor] = []
        self.set_aside: list[Tensor] = []  # the optimiser's weights, while the averages are in use
        self.step = 0

    def on_train_start(self, trainer: pl.Trainer, pl_module: nn.Module) -> None:
        self.weights = [
            weight.detach() for weight in pl_module.parameters() if weight.requires_grad
        ]
        self.averages = [weight.clone() for weight in self.weights]

    def on_train_batch_start(self, *_: Any) -> None:
        if self.set_aside:
            _copy(self.set_aside, self.weights)
            self.set_aside = []

    def on_train_batch_end(self, trainer: pl.Trainer, *_: Any) -> None:
        if trainer.global_step > self.step:  # not while gradients accumulate
            self.step = trainer.global_step
            decay = 1 - 1 / max(AVERAGED_SHARE * self.step, 1)
            get_ema_multi_avg_fn(decay)(self.averages, self.weights, self.step)

    def on_validation_start(self, *_: Any) -> None:
        self.use()

    def on_train_epoch_end(self, *_: Any) -> None:
        self.use()

    def use(self) -> None:
        """Put the averages in the model until the next batch trains."""
        if not self.set_aside:
            self.set_aside = [weight.clone() for weight in self.weights]
            _copy(self.averages, self.weights)


@torch.no_grad()
def _copy(sources: Iterable[Tensor], targets: Iterable[Tensor]) -> None:
    for source, target in zip(sources, targets, strict=True):
        target.copy_(source)
