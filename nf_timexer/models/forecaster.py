"""The base of all three models: their shared arguments, and the ways to save and load one."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from os import PathLike
from typing import Any, Self, cast

import fsspec
import pandas as pd
import torch
from neuralforecast.losses.pytorch import MAE
from torch import Tensor, nn

from nf_timexer._neuralforecast.directory import check_trusted
from nf_timexer._neuralforecast.serialization import (
    ModelFile,
    attached,
    decode_model,
    finished_file,
    register,
)
from nf_timexer.checkpoint import migrations, stores, transfer
from nf_timexer.checkpoint.linear_path import saved_predictor
from nf_timexer.checkpoint.record import Record
from nf_timexer.config import checks, trainer_arguments
from nf_timexer.config.settings import Architecture, Config, Covariates, Training, check_losses
from nf_timexer.data.bounds import Bounds
from nf_timexer.data.holiday_dates import Holidays
from nf_timexer.models import docstrings
from nf_timexer.models.estimator import Estimator

OVERRIDES = ("loss", "valid_loss", "optimizer", "lr_scheduler")


class Forecaster(Estimator):
    """A subclass turns its own arguments into an `Architecture`, and passes the rest on."""

    ALWAYS_JOINT = False

    def __init__(
        self,
        architecture: Architecture,
        /,
        h: int,
        input_size: int | None = None,
        n_series: int | None = None,
        *,
        futr_exog_list: Sequence[str] | None = None,
        hist_exog_list: Sequence[str] | None = None,
        stat_exog_list: Sequence[str] | None = None,
        cat_exog_list: Sequence[str] | None = None,
        categorical_cardinalities: Mapping[str, int] | None = None,
        cat_emb_dim: str | int = "fastai",
        calendar: bool = True,
        holidays: str | Mapping[Any, str] | pd.DataFrame | None = None,
        monotone: Mapping[str, int] | None = None,
        series_embedding: bool | None = None,
        history_size: int | None = None,
        allow_negative: bool = False,
        bounds: tuple[float | str | None, float | str | None] | None = None,
        exog_input_size: int | None = None,
        covariate_dropout: float = 0.2,
        lookback_dropout: float | None = None,
        linear_share: float | None = None,
        exclude_insample_y: bool = False,
        loss: nn.Module | None = None,
        valid_loss: nn.Module | None = None,
        max_steps: int | None = None,
        learning_rate: float = 5e-3,
        num_lr_decays: int = -1,
        early_stop_patience_steps: int = -1,
        val_monitor: str = "ptl/val_loss",
        val_check_steps: int = 100,
        windows_batch_size: int | None = None,
        inference_windows_batch_size: int | None = None,
        start_padding_enabled: bool = True,
        training_data_availability_threshold: float | Sequence[float] = 0.0,
        step_size: int = 1,
        scaler_type: str | None = "identity",
        random_seed: int | None = 1,
        alias: str | None = None,
        optimizer: type[torch.optim.Optimizer] | None = None,
        optimizer_kwargs: dict[str, Any] | None = None,
        lr_scheduler: type[torch.optim.lr_scheduler.LRScheduler] | None = None,
        lr_scheduler_kwargs: dict[str, Any] | None = None,
        batch_size: int = 32,
        valid_batch_size: int | None = None,
        drop_last_loader: bool = False,
        dataloader_kwargs: dict[str, Any] | None = None,
        **trainer_kwargs: Any,
    ) -> None:
        checks.alias(alias)
        check_losses(h, valid_loss=valid_loss)
        seed = int(torch.randint(2**31, ())) if random_seed is None else random_seed
        covariates = Covariates(
            tuple(checks.column_list("futr_exog_list", futr_exog_list)),
            tuple(checks.column_list("hist_exog_list", hist_exog_list)),
            tuple(checks.column_list("stat_exog_list", stat_exog_list)),
            tuple(checks.column_list("cat_exog_list", cat_exog_list)),
            dict(categorical_cardinalities or {}),
            cat_emb_dim,
            exog_input_size,
            covariate_dropout,
            calendar,
            Holidays.read(holidays),
            series_embedding,
            tuple(checks.mapping("monotone", monotone).items()),
        )
        training = Training(
            max_steps=max_steps,
            learning_rate=learning_rate,
            num_lr_decays=num_lr_decays,
            early_stop_patience_steps=early_stop_patience_steps,
            val_monitor=val_monitor,
            val_check_steps=val_check_steps,
            windows_batch_size=windows_batch_size,
            inference_windows_batch_size=inference_windows_batch_size,
            start_padding_enabled=start_padding_enabled,
            training_data_availability_threshold=training_data_availability_threshold,
            step_size=step_size,
            lookback_dropout=lookback_dropout,
            linear_share=linear_share,
            random_seed=seed,
            optimizer=optimizer,
            optimizer_kwargs=optimizer_kwargs,
            lr_scheduler=lr_scheduler,
            lr_scheduler_kwargs=lr_scheduler_kwargs,
        )
        config = Config(
            h,
            None if input_size == -1 else input_size,
            history_size,
            n_series,
            self.ALWAYS_JOINT or n_series is not None,
            scaler_type,
            exclude_insample_y,
            allow_negative,
            Bounds.read(bounds),
            MAE() if loss is None else deepcopy(loss),
            loss is not None,
            architecture,
            covariates,
            training,
        )
        super().__init__(
            config, valid_loss, alias, trainer_arguments.checked(trainer_kwargs, type(self))
        )
        self.hparams["random_seed"] = seed
        if covariates.holidays:
            self.hparams["holidays"] = covariates.holidays.argument()

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if Forecaster in cls.__bases__:
            cls.__doc__ = f"{(cls.__doc__ or '').rstrip()}\n{docstrings.SHARED_ARGUMENTS}"
        cls.__signature__ = docstrings.full_signature(cls, Forecaster)
        register(cls)

    def untrained(self) -> Self:
        """A new model with the same arguments and seed."""
        model = cast(Any, type(self))(**self.hparams)
        model.alias, model.trainer_kwargs = self.alias, dict(self.trainer_kwargs)
        model.companions = [(weight, other.untrained()) for weight, other in self.companions]
        return model

    @classmethod
    def from_pretrained(
        cls, model_or_path: Any, *, freeze_encoder: bool = False, **overrides: Any
    ) -> Self:
        """A new model that starts from trained weights. The original is not changed.

        Weights that do not fit the new settings start afresh, and a warning names them. If all
        fit, the next fit first checks the network on the new series. Where it helps, it gets
        the ensemble weight that was best there, and trains at a lower learning rate.

        Args:
            model_or_path: A pretrained model, a fitted one such as `nf.models[0]`, or a file that
                `model.save` wrote. Of an average of models, only the first is used.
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
        model = cast(Any, cls)(**settings | overrides)
        model.predictor = transfer.warm_start(source.predictor, model.predictor, freeze_encoder)
        model.seen_rows = source.seen_rows
        return model

    def get_extra_state(self) -> Tensor:
        """The plan travels in the `state_dict`, so that loading one builds the network for it."""
        losses = self.train_trajectories, self.valid_trajectories
        return Record(self.predictor.plan, self.seen_rows, *losses).to_tensor()

    def set_extra_state(self, state: Tensor) -> None:
        """torch calls this before it loads the weights of the parts."""
        record = Record.from_tensor(state)
        if not self.predictor.fits(record.plan):
            self.predictor = saved_predictor(self.config, record.plan)
        self.predictor.plan, self.seen_rows = record.plan, record.seen_rows
        self.train_trajectories[:] = record.train_trajectories
        self.valid_trajectories[:] = record.valid_trajectories

    def serialize(self) -> bytes:
        files = [(weight, model.serialize()) for weight, model in self.companions]
        return finished_file(super().serialize(), files)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model to one file, which `load` and `from_pretrained` read.

        An older file is replaced only once the new one is whole.

        Args:
            path: A local path, or any URL that fsspec can write to.
        """
        stores.replace_file(path, self.serialize())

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
        check_trusted(path, trust_remote)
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
        model.companions = [
            (weight, cls.from_file(other, overrides))
            for weight, other in attached(file, list(overrides))
        ]
        return model
