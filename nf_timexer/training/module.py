"""The Lightning side of a model."""

from dataclasses import replace
from typing import Any

import pytorch_lightning as pl
import torch
from torch import Tensor

from nf_timexer.config.plan import default_plan
from nf_timexer.config.settings import Config
from nf_timexer.data.batch import Batch
from nf_timexer.inference.predictor import Predictor
from nf_timexer.training import optimiser
from nf_timexer.training.objectives import Objective


class TrainingModule(pl.LightningModule):
    """Steps `predictor` towards `objective`. All else that a fit needs is in its callbacks."""

    valid_loss: Any
    train_trajectories: list[tuple[int, float]]
    valid_trajectories: list[tuple[int, float]]

    def __init__(self, config: Config, **others: Any) -> None:
        super().__init__(**others)
        self.predictor = Predictor(config, default_plan(config))
        self.objective = Objective()

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        return self.objective.training_loss(self.predictor, batch)

    def validation_step(self, batch: Any, batch_idx: int) -> Tensor | None:
        if not batch:
            return None
        return self.objective.validation_loss(self.predictor, batch)

    def configure_optimizers(self) -> Any:
        training, trainer = self.predictor.config.training, self.trainer
        schedule = self.predictor.plan.schedule
        if schedule:
            training = replace(training, learning_rate=schedule.rate * training.learning_rate)
        trained: list[Tensor] = [p for p in self.parameters() if p.requires_grad]
        chosen = optimiser.optimiser(training, trained)
        validates = bool(trainer.limit_val_batches)
        rates = optimiser.rate_schedule(training, chosen, trainer.max_steps, validates)
        return {"optimizer": chosen, "lr_scheduler": rates}

    def configure_gradient_clipping(
        self,
        optimizer: torch.optim.Optimizer,
        gradient_clip_val: float | None = None,
        gradient_clip_algorithm: str | None = None,
    ) -> None:
        """Lightning's own refuses a fused optimiser under mixed precision."""
        if not gradient_clip_val:
            return
        plugin = self.trainer.precision_plugin
        if getattr(plugin, "scaler", None) and optimizer.defaults.get("fused"):
            plugin.scaler.unscale_(optimizer)  # type: ignore[attr-defined]
        by_value = gradient_clip_algorithm == "value"
        clip = plugin.clip_grad_by_value if by_value else plugin.clip_grad_by_norm
        clip(optimizer, gradient_clip_val)
