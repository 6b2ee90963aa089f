"""NeuralForecast's own layout of a saved object, which ours extends."""

import json
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import torch
from neuralforecast import _serialization as codec
from neuralforecast.core import MODEL_FILENAME_DICT
from safetensors import SafetensorError

from nf_timexer.checkpoint import checksums

INDEX, ARRAYS = "configuration.json", "configuration.safetensors"
DATASET, DATASET_ARRAYS = "dataset.json", "dataset.safetensors"
FITTED, CONFORMAL_SCORES = "_fitted", "_cs_df"

check_trusted = codec.ensure_trusted_path


def class_key(saved: torch.nn.Module) -> str:
    """The name under which `load` finds a model's class, or its nearest known parent."""
    for owner in type(saved).__mro__:
        if owner.__name__.lower() in MODEL_FILENAME_DICT:
            return owner.__name__.lower()
    raise ValueError(
        f"NeuralForecast cannot save a {type(saved).__name__}. Leave it out with model_index, or "
        "pickle the whole object."
    )


def load_model(key: str, path: str, **keywords: Any) -> Any:
    if key not in MODEL_FILENAME_DICT:
        raise ValueError(f"Cannot load {path}: {key!r} is not a known model. Import its package.")
    return MODEL_FILENAME_DICT[key].load(path, trust_remote=True, **keywords)


def encode(configuration: Mapping[str, Any], others: Mapping[str, bytes]) -> dict[str, bytes]:
    """The index holds the checksums of itself, of its arrays and of the `others` files."""
    with warnings.catch_warnings():
        # Arrays from polars are read-only, which torch warns of. They are only read here.
        warnings.filterwarnings("ignore", "The given NumPy array is not writable")
        encoded, tensors = codec.encode_mapping(configuration)
    arrays = {ARRAYS: codec.save_tensors(tensors, {})}
    index = {
        checksums.KEY: checksums.ZEROS,
        "nf_format": codec.FORMAT_VERSION,
        "checksums": {name: checksums.of(file) for name, file in {**others, **arrays}.items()},
        "configuration": encoded,
    }
    return arrays | {INDEX: checksums.sealed(json.dumps(index).encode())}


def saved_checksums(index: bytes) -> dict[str, str]:
    return json.loads(index).get("checksums", {})


def outline(index: bytes) -> dict[str, Any]:
    """The configuration without its arrays. It is empty if this is no index."""
    try:
        return dict(json.loads(index)["configuration"])
    except ValueError, KeyError, TypeError:
        return {}


def decode(index: bytes, arrays: bytes | None) -> dict[str, Any]:
    return codec.decode_mapping(outline(index), _tensors(ARRAYS, arrays))


def decode_dataset(read: Callable[[str], bytes], trust_remote: bool) -> Any:
    tensors = _tensors(DATASET_ARRAYS, read(DATASET_ARRAYS))
    return codec.decode_dataset(json.loads(read(DATASET)), tensors, trust_remote)


def _tensors(name: str, content: bytes | None) -> dict[str, torch.Tensor]:
    try:
        return {} if content is None else codec.load_tensors(content)[0]
    except (SafetensorError, codec.SerializationError) as error:
        raise ValueError(
            f"{name} is truncated, or is not what `save` wrote ({error}). Copy or save the folder "
            "again."
        ) from None
