"""Saving and loading a model: in NeuralForecast's files, and in any other `state_dict`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from typing import Any, Self

import fsspec
from neuralforecast._serialization import ensure_trusted_path
from torch import Tensor

from nf_timexer._neuralforecast.model import HostModel
from nf_timexer._neuralforecast.serialization import ModelFile, decode_model
from nf_timexer.checkpoint import migrations
from nf_timexer.checkpoint.record import Record
from nf_timexer.data.table import Label
from nf_timexer.inference.predictor import Predictor

OVERRIDES = ("loss", "valid_loss", "optimizer", "lr_scheduler")


class SavedModel(HostModel):
    """The plan travels in the `state_dict`, so loading one builds the network for it."""

    def get_extra_state(self) -> Tensor:
        losses = self.train_trajectories, self.valid_trajectories
        return Record(self.predictor.plan, self.seen_rows, *losses).to_tensor()

    def set_extra_state(self, state: Tensor) -> None:
        """torch calls this before it loads the weights of the parts."""
        record = Record.from_tensor(state)
        if not self.predictor.fits(record.plan):
            self.predictor = Predictor(self.config, record.plan)
        self.predictor.plan, self.seen_rows = record.plan, record.seen_rows
        self.train_trajectories[:] = record.train_trajectories
        self.valid_trajectories[:] = record.valid_trajectories

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model to one file, which `load` and `from_pretrained` read.

        Args:
            path: A local path, or any URL that fsspec can write to.
        """
        data = self.serialize()  # first, so that a failure leaves an older file whole
        with fsspec.open(path, "wb") as file:
            file.write(data)

    @classmethod
    def load(
        cls,
        path: str | PathLike[str],
        allow_pickle: bool = False,
        trust_remote: bool = False,
        map_location: Any = None,
        **overrides: Any,
    ) -> Self:
        """Read a model that `save` wrote, in this release or an earlier one.

        Args:
            path: A local path, or any URL that fsspec can read.
            allow_pickle: Has no effect, because these files never hold a pickle.
            trust_remote: Whether `path` may be a remote URL.
            map_location: Has no effect. A model is held on the CPU between calls.
            **overrides: A `loss`, `valid_loss`, `optimizer` or `lr_scheduler` to use in place of
                the saved one. Pass it if it is a class of your own, which a file cannot hold.
        """
        ensure_trusted_path(path, trust_remote)
        for name in overrides.keys() - OVERRIDES:
            raise TypeError(f"load cannot replace {name!r}, only {OVERRIDES}. Use from_pretrained.")
        with fsspec.open(path, "rb") as file:
            data = file.read()
        return cls.from_file(decode_model(data, path, cls, list(overrides)), overrides)

    @classmethod
    def from_file(cls, file: ModelFile, overrides: Mapping[str, Any]) -> Self:
        model = file.model_class(
            **migrations.migrated_arguments(file.version, file.arguments) | dict(overrides)
        )
        tensors = migrations.migrated_tensors(file.tensors, model.predictor)
        try:
            missing = model.load_state_dict(tensors, strict=False).missing_keys
        except RuntimeError as error:
            raise ValueError(f"The weights in {file.path} do not fit the model. {error}") from None
        if missing:
            raise ValueError(f"{file.path} lacks the weights {missing}.")
        model.losses_are_loaded = True
        return model

    def name_categories(self, labels: Mapping[str, Sequence[Label]]) -> None:
        """Give labels to numbers that have none. Up to format 4, NeuralForecast held them."""
        plan = self.predictor.plan
        named = {
            name: known if known.labels else known.extended(labels.get(name, ()))
            for name, known in plan.layout.categories.items()
        }
        self.predictor.plan = replace(plan, layout=replace(plan.layout, categories=named))
