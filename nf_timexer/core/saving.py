"""Saves an object to a folder, and reads it back."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import count, takewhile
from typing import Any

from torch import distributed

from nf_timexer._neuralforecast import container, directory
from nf_timexer.checkpoint import checksums
from nf_timexer.checkpoint.record import FORMAT_TENSOR
from nf_timexer.config import checks
from nf_timexer.core import earlier_saves, records, saved_freq
from nf_timexer.core.folder import Folder, is_file_name
from nf_timexer.core.model_list import ModelList
from nf_timexer.core.named_models import Model
from nf_timexer.core.state import State

# Our part of NeuralForecast's configuration. Raise the version when the state's record changes.
SECTION, VERSION = "nf_timexer", 2


def save(
    path: Any,
    models: Sequence[Model],
    state: State,
    freq: Any,
    model_index: Sequence[int] | None,
    save_dataset: bool,
    overwrite: bool,
) -> None:
    if distributed.is_available() and distributed.is_initialized() and distributed.get_rank():
        return
    for index in model_index or []:
        checks.whole(0, len(models) - 1, model_index=index)
    chosen = [m for i, m in enumerate(ModelList(models)) if model_index is None or i in model_index]
    if not chosen:
        raise ValueError(
            "model_index is empty, so there is nothing to save. Leave it out to save all models."
        )
    if (conformal := state.conformal) is not None:  # a column's name depends on the other models
        renamed = zip(chosen, ModelList([entry.model for entry in chosen]), strict=True)
        scores = {
            b.name: conformal.scores[a.name] for a, b in renamed if a.name in conformal.scores
        }
        state = replace(state, conformal=replace(conformal, scores=scores))

    files, listed, seen = {}, [], Counter({"model": 1})
    for entry in chosen:
        alias, key = repr(entry.model), directory.class_key(entry.model)
        name = _file_name(alias, seen[alias])
        if not is_file_name(name):
            raise ValueError(f"The alias {alias!r} cannot name a file. Take the slash out of it.")
        seen[alias] += 1
        files[name] = entry.model.serialize()
        listed.append({"file": name, "class": key, "alias": alias})
    meaning = None if state.schema.polars else saved_freq.meaning_of(freq)
    files |= directory.encode(
        {
            # With these, NeuralForecast alone can load a folder of its own models.
            **dict(zip(("id_col", "time_col", "target_col"), state.schema.keys, strict=True)),
            "h": chosen[0].model.h,
            "freq": saved_freq.record_freq(freq),
            directory.FITTED: state.fitted,
            "local_scaler_type": state.scalers.temporal_type,
            "local_static_scaler_type": state.scalers.static_type,
            "scalers_": {},
            "categorical_vocab_": container.numbered(state.vocabularies),
            "alias_to_model": {model["alias"]: model["class"] for model in listed},
            SECTION: {"version": VERSION, "models": listed, "offset": meaning},
            f"{SECTION}_state": records.record_state(state, save_dataset),
        },
        files,
    )
    folder = Folder(path, directory.INDEX)
    old = _saved_files(folder)
    taken = [name for name in files if folder.has(name)]
    if taken == [directory.INDEX] and not old:
        raise FileExistsError(
            f"{path} has a {directory.INDEX} that `save` did not write. Move it, or save elsewhere."
        )
    if taken and not overwrite:
        raise FileExistsError(f"{path} already has {taken[0]}. Pass overwrite=True to replace it.")
    folder.replace(old, files)


def _file_name(alias: str, number: int) -> str:
    return f"{alias}_{number}.safetensors"


def _outline(folder: Folder) -> dict[str, Any]:
    return directory.outline(folder.read(directory.INDEX)) if folder.has(directory.INDEX) else {}


def _models(folder: Folder, outline: dict[str, Any]) -> list[dict[str, str]]:
    """The file, class and alias of each saved model, in their order."""
    if SECTION in outline:
        return outline[SECTION]["models"]
    return [
        {"file": name, "class": key, "alias": alias}
        for alias, key in outline.get("alias_to_model", {}).items()
        for name in takewhile(folder.has, (_file_name(alias, n) for n in count(alias == "model")))
    ]


def _saved_files(folder: Folder) -> set[str]:
    if not (outline := _outline(folder)):
        return set()
    dataset = [directory.DATASET, directory.DATASET_ARRAYS] * ("uids" in outline)
    names = [model["file"] for model in _models(folder, outline)]
    models = [name for name in names if name.endswith(".safetensors")]
    return {directory.INDEX, directory.ARRAYS, *dataset, *models}


def is_ours(path: Any, trust_remote: bool) -> bool:
    """Whether our class saved this folder, or it holds one of our models."""
    directory.check_trusted(os.fspath(path), trust_remote)
    folder = Folder(path, directory.INDEX)
    if folder.has(directory.INDEX) and f'"{SECTION}_state"'.encode() in folder.read(
        directory.INDEX
    ):
        return True  # even if the index is damaged
    outline = _outline(folder)
    files = [model["file"] for model in _models(folder, outline)]
    marker = f'"{FORMAT_TENSOR}"'.encode()
    return SECTION in outline or any(marker in folder.read(name) for name in files)


def load(path: Any, trust_remote: bool, **keywords: Any) -> tuple[list[Model], Any, State]:
    """The models, the frequency and the state."""
    directory.check_trusted(os.fspath(path), trust_remote)
    folder = Folder(path, directory.INDEX)
    index = folder.read(directory.INDEX) if folder.has(directory.INDEX) else b""
    is_sealed = checksums.check_seal(index, directory.INDEX)
    outline = directory.outline(index)
    if not (listed := _models(folder, outline)):
        raise FileNotFoundError(
            f"{path} holds no saved object, or its {directory.INDEX} is damaged. Pass the folder "
            "that was given to save."
        )
    if (version := outline.get(SECTION, {}).get("version", 0)) > VERSION:
        raise ValueError(f"{path} was saved by a later release. Upgrade nf_timexer.")
    if version > 1 and not is_sealed:
        checksums.refuse(directory.INDEX)
    expected = directory.saved_checksums(index)

    def read(name: str) -> bytes:
        content = folder.read(name)
        if is_sealed and checksums.of(content) != expected[name]:
            checksums.refuse(folder.locate(name))
        return content

    models = []
    for entry in listed:
        with folder.local_file(entry["file"], read(entry["file"])) as file:
            models.append(directory.load_model(entry["class"], file, **keywords))
        models[-1].alias = entry["alias"]
    arrays = read(directory.ARRAYS) if is_sealed or folder.has(directory.ARRAYS) else None
    saved = directory.decode(index, arrays)
    saved["freq"] = saved_freq.as_meant(saved["freq"], saved.get(SECTION, {}).get("offset"))
    if SECTION in saved:
        state = records.restore_state(saved[f"{SECTION}_state"])
    else:
        dataset = directory.decode_dataset(folder.read, trust_remote) if "uids" in saved else None
        state = earlier_saves.restore_state(saved, dataset, ModelList(models))
    return models, saved["freq"], state
