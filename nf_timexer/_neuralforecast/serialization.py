"""Reads NeuralForecast's model files, and lets its `load` find our models beside its own."""

import json
import warnings
from collections.abc import Iterator, Sequence
from copy import deepcopy
from typing import Any, NamedTuple

import fsspec
import safetensors.torch
import torch
from neuralforecast._serialization import SerializationError, decode_mapping, load_tensors
from neuralforecast.common._base_model import _drop_unrestorable_kwargs
from neuralforecast.core import MODEL_FILENAME_DICT
from pytorch_lightning import LightningModule
from safetensors import SafetensorError
from torch import Tensor

from nf_timexer.checkpoint import checksums
from nf_timexer.checkpoint.record import FORMAT_TENSOR, FORMAT_VERSION

HEADER_BYTES = 2**24
COMPANIONS = "companions"


class Router:
    """Stands in NeuralForecast's model table for two classes that share a name."""

    def __init__(self, ours: Any, theirs: Any) -> None:
        self.ours, self.theirs = ours, theirs

    def load(self, path: Any, **kwargs: Any) -> Any:
        # The name alone, so that a file which is cut short still counts as ours.
        with fsspec.open(path, "rb") as file:
            is_ours = f'"{FORMAT_TENSOR}"'.encode() in file.read(HEADER_BYTES)
        return (self.ours if is_ours else self.theirs).load(path, **kwargs)

    def __subclasscheck__(self, cls: type) -> bool:
        return issubclass(cls, (self.ours, self.theirs))


def register(model: type) -> None:
    """Add a model, and its Auto form, to NeuralForecast's table of what can be saved."""
    for key in (model.__name__.lower(), f"auto{model.__name__.lower()}"):
        taken = MODEL_FILENAME_DICT.get(key)
        if isinstance(taken, Router):
            taken = taken.theirs
        is_built_in = taken is not None and taken.__module__.startswith("neuralforecast.")
        MODEL_FILENAME_DICT[key] = Router(model, taken) if is_built_in else model


def replace_arguments(module: LightningModule, arguments: dict[str, Any]) -> None:
    """Set what gets saved and logged. NeuralForecast collects every constructor's arguments."""
    # `save_hyperparameters` compares each argument with `==`, which fails on a frame of holidays.
    module.hparams.clear()
    module.hparams.update(arguments)
    vars(module)["_hparams_initial"] = deepcopy(module.hparams)


class ModelFile(NamedTuple):
    model_class: Any
    version: int
    arguments: dict[str, Any]
    tensors: dict[str, Tensor]
    path: Any


def finished_file(data: bytes, files: Sequence[tuple[float, bytes]]) -> bytes:
    """With its checksum, and other models' files inside it, each with its weight in the average."""
    tensors, header = load_tensors(data)
    if files:
        tensors[COMPANIONS] = torch.tensor([weight for weight, _ in files], dtype=torch.float64)
    for index, (_, file) in enumerate(files):
        tensors[f"{COMPANIONS}.{index}"] = torch.frombuffer(bytearray(file), dtype=torch.uint8)
    header[checksums.KEY] = checksums.ZEROS
    return checksums.sealed(safetensors.torch.save(tensors, header))


def attached(file: ModelFile, replaced: list[str]) -> Iterator[tuple[float, ModelFile]]:
    for index, weight in enumerate(file.tensors.get(COMPANIONS, [])):
        if (data := file.tensors.get(f"{COMPANIONS}.{index}")) is None:
            raise ValueError(f"{file.path} lacks one of the models that it averages.")
        yield (
            float(weight),
            decode_model(data.numpy().tobytes(), file.path, file.model_class, replaced),
        )


def decode_model(data: bytes, path: Any, asked: type, replaced: list[str]) -> ModelFile:
    """Refuses a file that is damaged, another model's, or from a later release.

    The arguments that will be `replaced` are not decoded: an unregistered loss could not be.
    """
    is_sealed = checksums.check_seal(data, path)
    try:
        tensors, header = load_tensors(data)
    except (SafetensorError, SerializationError) as error:
        raise ValueError(
            f"{path} is truncated, or is not a model that `save` wrote ({error}). Copy or save it "
            "again."
        ) from None
    saved_by = header.get("model_class", "another library")
    if FORMAT_TENSOR not in tensors:
        raise ValueError(
            f"{path} was not saved by nf_timexer. It holds weights of "
            f"{'the built-in ' * ('model_class' in header)}{saved_by}, which {asked.__name__} "
            "cannot use."
        )
    if (version := int(tensors[FORMAT_TENSOR])) > FORMAT_VERSION:
        raise ValueError(
            f"{path} has format {version}, and this release reads up to {FORMAT_VERSION}. Upgrade "
            "nf_timexer."
        )
    if version > 5 and not is_sealed:
        checksums.refuse(path)
    model_class = _class_named(saved_by, asked, path)
    stored = json.loads(header["hyper_parameters"])
    arguments = decode_mapping({k: v for k, v in stored.items() if k not in replaced}, tensors)
    if dropped := _drop_unrestorable_kwargs(model_class, arguments):
        warnings.warn(
            f"{path} holds settings that are not restored: {sorted(dropped)}. Set them in the "
            "loaded model's trainer_kwargs if you need them.",
            stacklevel=3,
        )
    # The file holds each tensor once, under one of its names.
    for kept, others in json.loads(header.get("shared", "{}")).items():
        tensors |= dict.fromkeys(others, tensors[kept])
    return ModelFile(model_class, version, arguments, tensors, path)


def _class_named(name: str, asked: type, path: Any) -> type:
    """Only classes that are defined already count: a file must not choose what gets imported."""
    if name in [owner.__name__ for owner in asked.__mro__]:
        return asked
    if found := [kind for kind in _subclasses(asked) if kind.__name__ == name]:
        return found[-1]  # the latest, where a notebook has defined it again
    if name.lower() in MODEL_FILENAME_DICT:
        raise ValueError(f"{path} holds a {name}, not a {asked.__name__}. Load it with {name}.")
    warnings.warn(
        f"{path} was saved by {name}, which is not defined, so it is loaded as {asked.__name__}. "
        f"Define or import {name} first to get that class.",
        stacklevel=4,
    )
    return asked


def _subclasses(kind: Any) -> Iterator[type]:
    for subclass in kind.__subclasses__():
        yield subclass
        yield from _subclasses(subclass)
