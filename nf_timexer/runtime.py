"""Keeps a model's work from changing the caller's random generators, logs or screen."""

import logging
import os
import random
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np
import torch

# Lightning and NeuralForecast set these when they seed.
SEED_VARIABLES = ("PL_GLOBAL_SEED", "PL_SEED_WORKERS")
CUBLAS_VARIABLE = "CUBLAS_WORKSPACE_CONFIG"


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch, and give the caller all their random generators back afterwards."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    variables = {name: os.environ[name] for name in SEED_VARIABLES if name in os.environ}
    try:
        with _torch_generators_kept():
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
def _torch_generators_kept() -> Iterator[None]:
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    kind = accelerator.type if accelerator else "cpu"
    module = torch.get_device_module(kind)
    # Reading a GPU's generator would start CUDA, after which DDP cannot fork.
    is_asleep = kind in ("cuda", "xpu") and not module.is_initialized()
    devices = range(module.device_count()) if accelerator and not is_asleep else []
    try:
        with torch.random.fork_rng(devices, device_type=kind):
            yield
    finally:
        if is_asleep:  # nothing had been drawn there, so it was at the caller's seed
            module.manual_seed_all(torch.initial_seed())


@contextmanager
def torch_flags_kept() -> Iterator[None]:
    """Lightning's `deterministic` and `benchmark` set these for the whole process."""
    deterministic = torch.are_deterministic_algorithms_enabled()
    warn_only = torch.is_deterministic_algorithms_warn_only_enabled()
    benchmark, workspace = torch.backends.cudnn.benchmark, os.environ.get(CUBLAS_VARIABLE)
    try:
        yield
    finally:
        now = torch.are_deterministic_algorithms_enabled()
        # Setting it imports parts of torch's compiler.
        if (now, torch.is_deterministic_algorithms_warn_only_enabled()) != (
            deterministic,
            warn_only,
        ):
            torch.use_deterministic_algorithms(deterministic, warn_only=warn_only)
        torch.backends.cudnn.benchmark = benchmark
        if workspace is None:
            os.environ.pop(CUBLAS_VARIABLE, None)
        else:
            os.environ[CUBLAS_VARIABLE] = workspace


@contextmanager
def quiet(*loggers: str, level: int = logging.WARNING) -> Iterator[None]:
    """Hold back the banners and tips of Lightning, or of other `loggers`. Warnings get through."""
    names = loggers or ("pytorch_lightning", "lightning_fabric")
    levels = {logger: logger.level for logger in map(logging.getLogger, names)}
    try:
        for logger, before in levels.items():
            logger.setLevel(max(before, level))
        with warnings.catch_warnings():
            # Lightning 2.6 uses a class that torch has deprecated, whatever the model.
            warnings.filterwarnings("ignore", ".*LeafSpec", FutureWarning)
            yield
    finally:
        for logger, before in levels.items():
            logger.setLevel(before)


@contextmanager
def evaluation_mode(network: torch.nn.Module) -> Iterator[None]:
    """For use within a fit, where a frozen part may be in another mode than the rest."""
    modes = {module: module.training for module in network.modules()}
    try:
        network.eval()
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
