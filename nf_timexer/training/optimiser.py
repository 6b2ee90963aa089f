"""The optimiser and the schedule of its rate."""

import inspect
import warnings
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.optim import lr_scheduler

from nf_timexer.config.settings import Training

WEIGHT_DECAY = 0.05
BETAS = (0.9, 0.98)
FUSED_ON = ("cpu", "cuda", "mps")
# The rate rises over this fraction of the steps, then falls linearly to a fraction of its peak.
# Averaging the weights does the rest of what a decay to zero would.
WARM_UP, FINAL_RATE = 0.05, 0.3


def optimiser(training: Training, parameters: list[Tensor]) -> torch.optim.Optimizer:
    kind: Any = training.optimizer or torch.optim.AdamW
    settings = dict(training.optimizer_kwargs or {})
    if training.optimizer is None:
        fused = parameters[0].device.type in FUSED_ON and not settings.get("foreach")
        settings = {"weight_decay": WEIGHT_DECAY, "betas": BETAS, "fused": fused} | settings
    if "lr" in inspect.signature(kind).parameters:
        if "lr" in settings:
            _ignore("'lr' in optimizer_kwargs", "Set the model's learning_rate instead.")
        settings["lr"] = training.learning_rate
    return kind(parameters, **settings)


def rate_schedule(
    training: Training, optimiser: torch.optim.Optimizer, steps: int, validates: bool
) -> dict[str, Any]:
    """As `configure_optimizers` returns it."""
    settings = dict(training.lr_scheduler_kwargs or {})
    if settings and not training.lr_scheduler:
        _ignore("lr_scheduler_kwargs", "Pass the lr_scheduler that they are for.")
    if training.lr_scheduler:
        if settings.pop("optimizer", None) is not None:
            _ignore("'optimizer' in lr_scheduler_kwargs", "Set the model's optimizer instead.")
        if training.num_lr_decays > 0:
            _ignore("num_lr_decays", "Leave out either it or lr_scheduler.")
        scheduler = training.lr_scheduler(optimiser, **settings)
    elif training.num_lr_decays > 0:
        scheduler = lr_scheduler.StepLR(optimiser, max(steps // training.num_lr_decays, 1), 0.5)
    else:
        scheduler = lr_scheduler.LambdaLR(optimiser, partial(_rate_share, steps))
    if isinstance(scheduler, lr_scheduler.ReduceLROnPlateau):
        monitor = "ptl/val_loss" if validates else "train_loss"
        return {"scheduler": scheduler, "interval": "epoch", "monitor": monitor, "strict": False}
    return {"scheduler": scheduler, "interval": "step"}


def _ignore(setting: str, fix: str) -> None:
    warnings.warn(f"The fit ignores {setting}. {fix}", stacklevel=3)


def _rate_share(steps: int, step: int) -> float:
    warm_up = max(1, round(WARM_UP * steps))
    return min((step + 1) / warm_up, 1) * (1 - (1 - FINAL_RATE) * step / steps)
