"""Callbacks that follow the training loss and the validation loss."""

import math
from typing import Any

import pytorch_lightning as pl
import torch
from torch import Tensor, nn

from nf_timexer.data.batch import Batch
from nf_timexer.inference.predictor import Predictor

Trajectory = list[tuple[int, float]]
# Reading a loss makes a GPU wait, so losses are read this many at a time.
STEPS_BETWEEN_READS = 50


class TrainingLoss(pl.Callback):
    """Fills `trajectory`. `train_loss` is a batch's loss, and at an epoch's end the mean one."""

    def __init__(self, trajectory: Trajectory, learning_rate: float) -> None:
        self.trajectory, self.learning_rate = trajectory, learning_rate
        self.unread: list[tuple[int, Tensor]] = []
        self.step = 0
        self.epoch_start = len(trajectory)

    def on_train_batch_end(
        self, trainer: Any, pl_module: pl.LightningModule, outputs: Any, *_: Any
    ) -> None:
        loss = outputs["loss"]
        if trainer.accumulate_grad_batches > 1:
            loss = loss * trainer.accumulate_grad_batches
        self.unread.append((self.step, loss))
        # Set directly, since `log` would take a twentieth of a small step's time.
        trainer.callback_metrics["train_loss"] = loss
        stepped, self.step = trainer.global_step > self.step, trainer.global_step
        if stepped and trainer.loggers and self.step % (trainer.log_every_n_steps or math.inf) == 0:
            for logger in trainer.loggers:
                logger.log_metrics({"train_loss": float(loss)}, self.step - 1)
        if len(self.unread) == STEPS_BETWEEN_READS:
            self._read()

    def on_train_epoch_end(self, trainer: pl.Trainer, _: pl.LightningModule) -> None:
        self._report(trainer)
        self.epoch_start = len(self.trajectory)

    def on_validation_start(self, trainer: pl.Trainer, _: pl.LightningModule) -> None:
        self._report(trainer)

    def _report(self, trainer: pl.Trainer) -> None:
        self._read()
        if losses := [loss for _, loss in self.trajectory[self.epoch_start :]]:
            mean = torch.tensor(sum(losses) / len(losses), device=trainer.strategy.root_device)
            trainer.callback_metrics["train_loss"] = trainer.strategy.reduce(mean).cpu()

    def _read(self) -> None:
        if not self.unread:
            return
        steps, tensors = zip(*self.unread, strict=True)
        self.unread.clear()
        values = torch.stack(tensors).tolist()
        if any(map(math.isnan, values)):
            raise ValueError(
                f"The training loss became NaN by step {steps[-1] + 1}. Lower "
                f"learning_rate={self.learning_rate}, and look for extreme values in the data."
            )
        self.trajectory.extend(zip(steps, values, strict=True))


class BestWeights(pl.Callback):
    """Keeps every validation loss in `trajectory`, and ends the fit on the best weights."""

    def __init__(self, predictor: Predictor, trajectory: Trajectory, val_size: int) -> None:
        self.predictor, self.trajectory, self.val_size = predictor, trajectory, val_size
        self.totals: list[Tensor] = []
        self.loss = math.inf
        self.state: dict[str, Tensor] = {}
        self.plan = predictor.plan  # which holds the members' weights

    def on_train_batch_end(self, trainer: pl.Trainer, *_: Any) -> None:
        if trainer.global_step == trainer.max_steps:
            trainer.should_stop = True  # which makes Lightning validate the final weights

    def on_validation_batch_end(
        self, trainer: pl.Trainer, pl_module: nn.Module, outputs: Any, batch: Batch, *_: Any
    ) -> None:
        if outputs is not None:
            weight = float(batch.weight.sum())
            self.totals.append(torch.tensor([float(outputs) * weight, weight]))

    def on_validation_epoch_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        own = sum(self.totals, torch.zeros(2)).to(pl_module.device)
        self.totals.clear()
        if trainer.sanity_checking:
            return
        total, weight = trainer.strategy.reduce(own, reduce_op="sum").tolist()
        if weight == 0:
            raise ValueError(
                f"The validation rows (val_size={self.val_size}) hold no observed target with a "
                "weight above 0. Raise val_size, or set it to 0."
            )
        # A search ranks on this, and NaN does not sort.
        loss = total / weight if math.isfinite(total) else math.inf
        pl_module.log_dict({"ptl/val_loss": loss, "valid_loss": loss}, batch_size=1)
        self.trajectory.append((trainer.global_step, loss))
        if loss < self.loss:
            self.loss, self.plan = loss, self.predictor.plan
            self.state = {name: x.clone() for name, x in self.predictor.state_dict().items()}

    def on_train_end(self, trainer: pl.Trainer, _: pl.LightningModule) -> None:
        if self.state:
            self.predictor.load_state_dict(self.state)
            self.predictor.plan = self.plan
            best = torch.tensor(self.loss)
            trainer.callback_metrics.update({"ptl/val_loss": best, "valid_loss": best})
