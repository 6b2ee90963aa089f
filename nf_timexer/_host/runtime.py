"""Keeps a model's work from leaking out: into random generators, logs or the screen."""

import logging
import os
import random
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch
from tqdm import tqdm

# Lightning and the host set these when they seed.
SEED_VARIABLES = ("PL_GLOBAL_SEED", "PL_SEED_WORKERS")


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch, and give the caller all their random generators back afterwards."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    variables = {name: os.environ[name] for name in SEED_VARIABLES if name in os.environ}
    # Forking a GPU's generator would start CUDA, after which DDP cannot fork.
    devices = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else []
    try:
        with torch.random.fork_rng(devices):
            # `torch.manual_seed` formats a stack trace for each kind of device that is not there.
            generators = torch if torch.accelerator.is_available() else torch.default_generator
            generators.manual_seed(seed)
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
        for name in SEED_VARIABLES:
            os.environ.pop(name, None)
        os.environ.update(variables)


@contextmanager
def quiet(*loggers: str, level: int = logging.WARNING) -> Iterator[None]:
    """Hold back the banners and tips of Lightning, or of other `loggers`. Warnings get through."""
    names = loggers or ("pytorch_lightning", "lightning_fabric")
    levels = {logger: logger.level for logger in map(logging.getLogger, names)}
    try:
        for logger, before in levels.items():
            logger.setLevel(max(before, level))
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", category=FutureWarning, module="pytorch_lightning")
            yield
    finally:
        for logger, before in levels.items():
            logger.setLevel(before)


@contextmanager
def evaluation_mode(model: torch.nn.Module) -> Iterator[None]:
    """For use within a fit, where a frozen part may be in another mode than the rest."""
    modes = {module: module.training for module in model.modules()}
    try:
        model.eval()
        yield
    finally:
        for module, training in modes.items():
            module.training = training


@cache
def keep_freed_memory() -> None:
    """Stop glibc from handing each step's tensors back to the system, to be paged in again.

    It raises its own threshold for that to the largest block freed so far, up to 32 MB. The block
    is never touched, so it costs nothing, there or under another allocator.
    """
    torch.empty(31 * 2**20, dtype=torch.uint8)


def inference_device(trainer_kwargs: Mapping[str, Any]) -> torch.device:
    """The first of the devices that the trainer would use."""
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    if accelerator is None or trainer_kwargs.get("accelerator") == "cpu":
        return torch.device("cpu")
    devices = trainer_kwargs.get("devices")
    return torch.device(accelerator.type, devices[0] if isinstance(devices, list | tuple) else 0)


class StepBar(pl.callbacks.ProgressBar):
    """One bar for a whole fit, counting steps."""

    enabled = True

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
        if bar := self.__dict__.pop("bar", None):
            bar.close()

    def on_exception(self, *_: Any) -> None:
        self.on_train_end()
