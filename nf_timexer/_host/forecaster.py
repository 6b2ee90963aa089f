"""The base of all three models: their shared arguments, declared once."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any

import torch
from neuralforecast.losses.pytorch import MAE
from torch import nn

from nf_timexer._host import (
    arguments,
    defaults,
    docs,
    limits,
    migration,
    runtime,
    saving,
)
from nf_timexer._host.layout import Layout
from nf_timexer._host.readouts import readout_for
from nf_timexer._host.reuse import Reusable
from nf_timexer._host.running import Running
from nf_timexer.layers.encoder import EncoderSize
from nf_timexer.layers.linear_path import LinearPath
from nf_timexer.layers.normalisation import Centre
from nf_timexer.layers.window import Category, Shape

CENTRES: dict[str | None, Centre | None] = {
    None: None,
    "identity": None,
    "standard": "mean",
    "revin": "mean",
    "minmax": "mean",
    "minmax1": "mean",
    "robust": "median",
    "invariant": "median",
}
TRAINER_DEFAULTS = {
    "logger": False,
    "enable_model_summary": False,
    "num_sanity_val_steps": 0,
    "gradient_clip_val": 1.0,
}


class Forecaster(Running, Reusable):
    """Subclasses take their own sizes, pass the rest on, and call `_build` with their network."""

    EXOGENOUS_CAT = True
    ALWAYS_JOINT = False

    def __init__(
        self,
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
        random_seed: int = 1,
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
        arguments.trainer_keywords(trainer_kwargs, type(self))
        arguments.whole(1, limits.MAX_STEPS_IN_WINDOW, h=h)
        input_size = defaults.input_size(h) if input_size in (None, -1) else input_size
        exog_steps = input_size if exog_input_size is None else exog_input_size
        arguments.whole(
            1, limits.MAX_STEPS_IN_WINDOW, input_size=input_size, exog_input_size=exog_steps
        )
        arguments.whole(val_check_steps=val_check_steps, step_size=step_size)
        arguments.whole(
            -1, num_lr_decays=num_lr_decays, early_stop_patience_steps=early_stop_patience_steps
        )
        arguments.whole(0, 2**32 - 1, random_seed=random_seed)
        optional = {
            "n_series": n_series,
            "max_steps": max_steps,
            "windows_batch_size": windows_batch_size,
            "inference_windows_batch_size": None
            if inference_windows_batch_size == -1
            else inference_windows_batch_size,
        }
        arguments.whole(**{name: value for name, value in optional.items() if value is not None})
        limits.check_joint_series(n_series or 1)
        arguments.positive(learning_rate=learning_rate)
        arguments.flags(
            exclude_insample_y=exclude_insample_y, start_padding_enabled=start_padding_enabled
        )
        arguments.one_of(CENTRES, scaler_type=scaler_type)
        arguments.alias(alias)
        arguments.fraction(covariate_dropout=covariate_dropout)
        if lookback_dropout is not None:
            arguments.fraction(lookback_dropout=lookback_dropout)
        if not isinstance(cat_emb_dim, str):
            arguments.whole(cat_emb_dim=cat_emb_dim)
        futr_exog_list = arguments.column_list("futr_exog_list", futr_exog_list)
        hist_exog_list = arguments.column_list("hist_exog_list", hist_exog_list)
        stat_exog_list = arguments.column_list("stat_exog_list", stat_exog_list)
        cat_exog_list = arguments.column_list("cat_exog_list", cat_exog_list)
        categorical_cardinalities = dict(categorical_cardinalities or {})
        arguments.covariates(
            hist_exog_list, futr_exog_list, stat_exog_list, cat_exog_list, categorical_cardinalities
        )
        loss = MAE() if loss is None else loss
        arguments.loss_instances(
            h, loss=loss, valid_loss=loss if valid_loss is None else valid_loss
        )
        if linear_share is not None:
            arguments.linear_share(linear_share, loss)

        self.MULTIVARIATE = self.ALWAYS_JOINT or n_series is not None
        # Some losses hold weights and state, which must not be shared between models.
        own_loss, own_valid_loss = deepcopy((loss, valid_loss))
        own_callbacks = trainer_kwargs.get("callbacks") or []
        own_callbacks = (
            list(own_callbacks) if isinstance(own_callbacks, list | tuple) else [own_callbacks]
        )
        with runtime.seeded(random_seed), runtime.quiet(), arguments.host_errors():
            # The host is not told of scalers and categories, which this class handles itself.
            super().__init__(
                h=h,
                input_size=input_size,
                n_series=n_series or 1,
                futr_exog_list=futr_exog_list,
                hist_exog_list=hist_exog_list,
                stat_exog_list=stat_exog_list,
                cat_emb_dim=cat_emb_dim,
                exclude_insample_y=exclude_insample_y,
                loss=own_loss,
                valid_loss=own_valid_loss,
                max_steps=max_steps or 1,
                learning_rate=learning_rate,
                num_lr_decays=num_lr_decays,
                early_stop_patience_steps=early_stop_patience_steps,
                val_monitor=val_monitor,
                val_check_steps=val_check_steps,
                batch_size=batch_size,
                valid_batch_size=valid_batch_size,
                windows_batch_size=windows_batch_size,
                inference_windows_batch_size=inference_windows_batch_size,
                start_padding_enabled=start_padding_enabled,
                training_data_availability_threshold=training_data_availability_threshold,
                step_size=step_size,
                random_seed=random_seed,
                alias=alias,
                optimizer=optimizer,
                optimizer_kwargs=optimizer_kwargs,
                lr_scheduler=lr_scheduler,
                lr_scheduler_kwargs=lr_scheduler_kwargs,
                **{**TRAINER_DEFAULTS, **trainer_kwargs, "callbacks": own_callbacks},
            )
        self.max_steps = max_steps
        self.inference_windows_batch_size = inference_windows_batch_size
        self.cat_exog_list, self.categorical_cardinalities = (
            cat_exog_list,
            categorical_cardinalities,
        )
        self.expected_series = n_series
        self.scaler_type, self.covariate_dropout = scaler_type, covariate_dropout
        self.lookback_dropout, self.linear_share = lookback_dropout, linear_share
        self.layout = Layout(
            h,
            input_size,
            exog_steps,
            self.MULTIVARIATE,
            hist_exog_list,
            futr_exog_list,
            stat_exog_list,
            cat_exog_list,
        )

        # Save what the caller could have written, with today's defaults spelt out.
        for name in (
            self.hparams.keys()
            - inspect.signature(type(self)).parameters.keys()
            - trainer_kwargs.keys()
        ):
            del self.hparams[name]
        self.hparams["input_size"] = input_size
        columns = 1 + len(self.layout.temporal) + len(self.layout.static)
        self.register_buffer("statistics", torch.tensor([[0.0], [1.0]]).repeat(1, columns))
        self.register_buffer("is_fitted", torch.tensor(False))
        self.register_buffer("trained_lookback", torch.tensor(0))  # 0 until the head has trained
        self.register_buffer("widening", torch.tensor(0.0))
        self.register_buffer(saving.FORMAT_TENSOR, torch.tensor(saving.FORMAT_VERSION))
        self.register_load_state_dict_pre_hook(migration.migrate)

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if Forecaster in cls.__bases__:
            cls.__doc__ = f"{(cls.__doc__ or '').rstrip()}\n{docs.SHARED_ARGUMENTS}"
        cls.__signature__ = docs.full_signature(cls, Forecaster)

    def _resolve_patch_len(self, patch_len: int | None) -> int:
        if patch_len is None:
            patch_len = defaults.patch_len(self.h, self.layout.lookback)
        arguments.whole(1, limits.MAX_STEPS_IN_WINDOW, patch_len=patch_len)
        self.hparams["patch_len"] = patch_len
        return patch_len

    def _build(
        self,
        network: Callable[..., nn.Module],
        size: EncoderSize,
        stride: int,
        centre: Centre | None,
    ) -> None:
        """Give the model its network, and say how the target's windows are centred, if at all."""
        layout = self.layout
        self.centre = centre if centre == "last" else CENTRES[self.scaler_type] or centre

        def tables(columns: list[str]) -> tuple[Category, ...]:
            return tuple(
                Category(self.categorical_cardinalities[c], self._cat_emb_dim(c)) for c in columns
            )

        shape = Shape(
            lookback=layout.lookback,
            horizon=layout.h,
            outputs=readout_for(self.loss).outputs,
            future=bool(layout.futr_columns),
            numeric=layout.numeric,
            categories=tables(layout.temporal[layout.numeric :]),
            static_numeric=layout.static_numeric,
            static_categories=tables(layout.static[layout.static_numeric :]),
        )
        limits.check_network(shape, size, stride)
        self.values_a_window = limits.values_a_window(shape, size, stride)
        self.linear_path = LinearPath(shape, layout.historic)
        with runtime.seeded(self.random_seed):
            self.network = network(shape, replace(size, covariate_dropout=self.covariate_dropout))
            for module in self.loss.modules():
                if hasattr(module, "reset_parameters"):
                    module.reset_parameters()  # IQLoss drew its weights before any seed was set
