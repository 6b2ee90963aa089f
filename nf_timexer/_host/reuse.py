"""Saving a model, and starting another from it."""

from os import PathLike
from typing import Any, Self

import fsspec
from neuralforecast._serialization import ensure_trusted_path
from neuralforecast.common._base_model import BaseModel

from nf_timexer._host import (
    saving,
    transfer,
)


class Reusable(BaseModel):
    """Adds checks to the host's `save` and `load`, and `from_pretrained`."""

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model to one file, which `load` and `from_pretrained` read."""
        data = self.serialize()  # first, so that a failure leaves an older file whole
        with fsspec.open(path, "wb") as file:
            file.write(data)

    @classmethod
    def load(
        cls,
        path: str | PathLike[str],
        allow_pickle: bool = False,
        trust_remote: bool = False,
        **kwargs: Any,
    ) -> Self:
        """Read a model that `save` wrote."""
        ensure_trusted_path(path, trust_remote)
        saving.check_checkpoint(path, cls)
        return super().load(path, trust_remote=trust_remote, **kwargs)

    @classmethod
    def from_pretrained(
        cls, model_or_path: Any, *, freeze_encoder: bool = False, **overrides: Any
    ) -> Self:
        """A new model that starts from trained weights. The original is not changed.

        Weights that do not fit the new settings start afresh, and a warning names them.

        Args:
            model_or_path: A pretrained model, a fitted one such as `nf.models[0]`, or a file that
                `model.save` wrote.
            freeze_encoder: Train only the head and whatever starts afresh (linear probing).
            **overrides: Arguments to change, such as `h`, `loss`, `learning_rate`, `max_steps` or
                the exog lists.
        """
        is_path = isinstance(model_or_path, str | PathLike)
        source = (
            cls.load(model_or_path) if is_path else getattr(model_or_path, "model", model_or_path)
        )
        if not isinstance(source, cls):
            raise TypeError(
                f"{cls.__name__}.from_pretrained takes a {cls.__name__} or a path, got "
                f"{type(source).__name__}."
            )
        if not source.is_fitted:
            raise ValueError(
                f"This {source!r} has not been trained. NeuralForecast fits a copy of the model "
                "that it is given: pass nf.models[0]."
            )
        settings = dict(source.hparams)
        settings.pop("callbacks", None)
        if "loss" in overrides:
            settings["valid_loss"] = None
        model = cls(**settings | overrides)
        transfer.warm_start(source, model, freeze_encoder)
        return model
