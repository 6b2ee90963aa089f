"""Which devices a model uses, from the arguments of its `Trainer`."""

from collections.abc import Mapping
from typing import Any

import torch
from pytorch_lightning.accelerators import (
    Accelerator,
    CPUAccelerator,
    CUDAAccelerator,
    MPSAccelerator,
)

# In the order in which Lightning tries them.
GPUS: dict[str, list[Any]] = {
    "auto": [MPSAccelerator, CUDAAccelerator],
    "gpu": [MPSAccelerator, CUDAAccelerator],
    "cuda": [CUDAAccelerator],
    "mps": [MPSAccelerator],
}


def asked_devices(arguments: Mapping[str, Any]) -> Any:
    """One, unless the arguments ask for more. Lightning would take every GPU that it finds."""
    if arguments.get("devices") is not None:
        return arguments["devices"]
    several = (arguments.get("strategy") or "auto") != "auto" or arguments.get("num_nodes", 1) > 1
    return "auto" if several else 1


def first_device(arguments: Mapping[str, Any]) -> torch.device:
    """The first device of a fit, or the CPU on a machine that lacks it."""
    accelerator = arguments.get("accelerator") or "auto"
    if not isinstance(accelerator, Accelerator):
        available = (kind for kind in GPUS.get(accelerator, []) if kind.is_available())
        accelerator = next(available, CPUAccelerator)
    devices = asked_devices(arguments)
    if accelerator is CPUAccelerator or isinstance(devices, int) or devices == "auto":
        devices = 1
    return accelerator.get_parallel_devices(accelerator.parse_devices(devices))[0]
