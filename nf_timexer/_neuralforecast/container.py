"""What a subclass of NeuralForecast's main class needs of its private side."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import torch
from neuralforecast import core
from neuralforecast.common._base_auto import BaseAuto, MockTrial
from neuralforecast.common._base_model import MULTIQUANTILE_LOSSES
from neuralforecast.losses.pytorch import HuberIQLoss, IQLoss

from nf_timexer.data.categories import Vocabulary

FIXED_QUANTILES = MULTIQUANTILE_LOSSES
IMPLICIT_QUANTILES = (IQLoss, HuberIQLoss)


class Container(core.NeuralForecast):
    """Maintains the attributes by which NeuralForecast tells that an object is fitted."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self._fitted = False
        self.categorical_vocab_: dict[str, dict[Any, int]] = {}

    def _mark(self, fitted: bool, vocabularies: Mapping[str, Vocabulary]) -> None:
        self._fitted = fitted
        self.categorical_vocab_ = numbered(vocabularies)


def numbered(vocabularies: Mapping[str, Vocabulary]) -> dict[str, dict[Any, int]]:
    """In the form of `categorical_vocab_`."""
    return {
        name: {label: number for number, label in enumerate(vocabulary.labels, 1)}
        for name, vocabulary in vocabularies.items()
    }


def new_scaler(scaler_type: str) -> Any:
    return core._type2scaler[scaler_type]()


def is_search(candidate: object) -> bool:
    return isinstance(candidate, BaseAuto)


def searched_values(search: BaseAuto, name: str) -> list[Any]:
    """Every value that an Auto model's space offers for an argument."""
    config = search.config if isinstance(search.config, dict) else search.config(MockTrial())
    value = config.get(name)
    values = getattr(value, "categories", [value])
    # Optuna's mock gives a list of the choices, where a fixed value is a list of names.
    if isinstance(value, list | tuple) and not all(isinstance(item, str) for item in value):
        values = value
    return [value for value in values if value]


@contextmanager
def same_search(search: object) -> Iterator[None]:
    """Have an Auto model keep the result of its last search in the next fit."""
    vars(search)["_reuse_search"] = True
    try:
        yield
    finally:
        vars(search)["_reuse_search"] = False


def duplicate(original: Any) -> Any:
    """A copy of a model that trains apart from it. Callbacks and records stay shared."""
    network = original if isinstance(original, torch.nn.Module) else original.model
    kept: dict[int, Any] = {}
    for module in network.modules():
        attributes = vars(module)
        callbacks = attributes.get("trainer_kwargs", {}).get("callbacks") or []
        shared = [attributes.get("_pred_trainer"), attributes.get("results")]
        shared += callbacks if isinstance(callbacks, list | tuple) else [callbacks]
        kept |= {id(value): value for value in shared}
        # `deepcopy` refuses what a scaler or a loss has kept of its last training batch.
        tensors = [value for value in attributes.values() if isinstance(value, torch.Tensor)]
        kept |= {id(value): value.detach() for value in tensors if value.grad_fn}
    return deepcopy(original, kept)


@contextmanager
def undone_on_failure(models: Sequence[Any]) -> Iterator[None]:
    """Models train in place, as in NeuralForecast. If the block fails, they are put back."""
    copies = list(map(duplicate, models))
    try:
        yield
    except BaseException:
        for model, copy in zip(models, copies, strict=True):
            vars(model).clear()
            vars(model).update(vars(copy))
        raise


@contextmanager
def unchanged(loss: torch.nn.Module) -> Iterator[None]:
    """A forecast of NeuralForecast's models leaves its quantiles in the loss. This undoes that."""
    attributes, parameters = dict(vars(loss)), dict(loss._parameters)
    try:
        yield
    finally:
        vars(loss).update(attributes)
        loss._parameters.update(parameters)
