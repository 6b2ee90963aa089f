"""Lets `NeuralForecast.load` find these models, beside the built-in of the same name."""

from typing import Any

import fsspec
from neuralforecast._serialization import SerializationError, load_tensors
from neuralforecast.core import MODEL_FILENAME_DICT
from safetensors import SafetensorError

# Every saved model holds this tensor. Raise the version only together with a migration.
FORMAT_TENSOR = "nf_timexer_format"
FORMAT_VERSION = 4
HEADER_BYTES = 2**24


def is_ours(path: Any) -> bool:
    """Whether a file names the format tensor, even if it is cut short."""
    with fsspec.open(path, "rb") as file:
        return f'"{FORMAT_TENSOR}"'.encode() in file.read(HEADER_BYTES)


class Router:
    """Stands in the host's model table for two classes that share a name."""

    def __init__(self, ours: Any, theirs: Any) -> None:
        self.ours, self.theirs = ours, theirs

    def load(self, path: Any, **kwargs: Any) -> Any:
        return (self.ours if is_ours(path) else self.theirs).load(path, **kwargs)

    def __subclasscheck__(self, cls: type) -> bool:
        return issubclass(cls, (self.ours, self.theirs))


def register(*models: type) -> None:
    """Add models, and their Auto forms, to the host's table of what can be saved."""
    for model in models:
        for key in (model.__name__.lower(), f"auto{model.__name__.lower()}"):
            taken = MODEL_FILENAME_DICT.get(key)
            MODEL_FILENAME_DICT[key] = model if taken is None else Router(model, taken)


def check_checkpoint(path: Any, model: type) -> None:
    """Refuse a file that is damaged, another model's, or from a later release."""
    with fsspec.open(path, "rb") as file:
        data = file.read()
    try:
        tensors, header = load_tensors(data)
    except (SafetensorError, SerializationError) as error:
        raise ValueError(
            f"{path} is truncated, or is not a model that `save` wrote ({error})."
        ) from None
    saved_by = header.get("model_class", "another library")
    if FORMAT_TENSOR not in tensors:
        raise ValueError(
            f"{path} was not saved by nf_timexer. It holds weights of "
            f"{'the built-in ' * ('model_class' in header)}{saved_by}, which {model.__name__} "
            "cannot use."
        )
    if (
        saved_by not in [owner.__name__ for owner in model.__mro__]
        and saved_by.lower() in MODEL_FILENAME_DICT
    ):
        raise ValueError(
            f"{path} holds a {saved_by}, not a {model.__name__}. Load it with {saved_by}."
        )
    if (version := int(tensors[FORMAT_TENSOR])) > FORMAT_VERSION:
        raise ValueError(
            f"{path} has format {version}, and this release reads up to {FORMAT_VERSION}. Upgrade "
            "nf_timexer."
        )
