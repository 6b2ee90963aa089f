"""Rewrites the tensors of an older format so that today's code gives the same forecasts."""

from typing import Any

import torch
from torch import Tensor

from nf_timexer._host.saving import FORMAT_TENSOR


def migrate(model: Any, tensors: dict[str, Tensor], prefix: str, *_: Any) -> None:
    """A hook that torch calls before it loads `tensors` into `model`."""
    for version, step in enumerate([_from_format_1, _from_format_2, _from_format_3], 1):
        if tensors.get(prefix + FORMAT_TENSOR) == version:
            own = {name.removeprefix(prefix): tensor for name, tensor in tensors.items()}
            changed = step(model, own) | {FORMAT_TENSOR: torch.tensor(version + 1)}
            tensors.update({prefix + name: new for name, new in changed.items()})


def _from_format_1(model: Any, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    layout, fitted = model.layout, tensors["is_fitted"]
    new = {
        "widening": torch.tensor(0.0),
        "trained_lookback": fitted * layout.lookback,
    }
    if not layout.temporal:
        return new
    embedding = "network.covariates.temporal."
    new[embedding + "centring"] = 1 - fitted.float()
    if layout.h > 48:
        # Format 1 fed zeros for these covariates' levels, so their weights are untrained.
        levels = [layout.numeric + index for index in layout.historic if index < layout.numeric]
        for name in (embedding + "straight.weight", embedding + "widen.weight"):
            new[name] = tensors[name].clone()
            new[name][:, levels] = 0
    return new


def _from_format_2(model: Any, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    buffers = model.linear_path.named_buffers("linear_path")
    return {name: torch.zeros_like(buffer) for name, buffer in buffers}


def _from_format_3(model: Any, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {"linear_path.covariances": torch.zeros_like(model.linear_path.covariances)}
