"""What a model needs of NeuralForecast's `BaseModel`."""

import inspect
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import fields, replace
from typing import Any

import torch
from neuralforecast.common._base_model import BaseModel
from torch import Tensor

from nf_timexer import runtime
from nf_timexer._neuralforecast import datasets
from nf_timexer._neuralforecast.serialization import replace_arguments
from nf_timexer.checkpoint.record import FORMAT_TENSOR, FORMAT_VERSION
from nf_timexer.config.plan import default_plan
from nf_timexer.config.settings import Config, Training
from nf_timexer.layers.window import Window
from nf_timexer.training.module import TrainingModule

TRAINING_ARGUMENTS = frozenset(field.name for field in fields(Training))
HOST_ARGUMENTS = inspect.signature(BaseModel).parameters.keys()


class HostModel(TrainingModule, BaseModel):
    """Gives `BaseModel` the arguments that it expects, and keeps them in step with `config`."""

    EXOGENOUS_CAT = True
    # Set by NeuralForecast's constructor.
    h: int
    input_size: int
    random_seed: int
    early_stop_patience_steps: int
    loss: Any

    def __init__(
        self, config: Config, valid_loss: Any, alias: str | None, trainer_kwargs: dict[str, Any]
    ) -> None:
        self.MULTIVARIATE = config.joint
        with runtime.seeded(config.training.random_seed), runtime.quiet():
            try:
                super().__init__(config, alias=alias, **_host_arguments(config, valid_loss))
            except Exception as error:
                if type(error) is not Exception:
                    raise
                raise ValueError(str(error)) from None  # so that a caller can single it out
        # The predictor trains a copy of the loss. These two name columns and score validation rows.
        self.loss.requires_grad_(False)
        self.valid_loss.requires_grad_(False)
        self.trainer_kwargs = trainer_kwargs
        self.cat_exog_list = list(config.covariates.categorical)
        self.categorical_cardinalities = dict(config.covariates.cardinalities)
        self.__dict__.update(vars(config.training))
        self.register_buffer(FORMAT_TENSOR, torch.tensor(FORMAT_VERSION))
        names = inspect.signature(type(self)).parameters.keys() - {"trainer_kwargs"}
        given = {name: value for name, value in self.hparams.items() if name in names}
        for_trainer = {name: x for name, x in self.trainer_kwargs.items() if name != "callbacks"}
        replace_arguments(self, given | for_trainer)

    def __setattr__(self, name: str, value: Any) -> None:
        """As with NeuralForecast's models, setting `max_steps` or its like changes the next fit."""
        if name in TRAINING_ARGUMENTS and hasattr(self, FORMAT_TENSOR):
            training = replace(self.config.training, **{name: value})
            self.predictor.config = replace(self.config, training=training)
            self.hparams[name] = value
        elif name == "predictor":
            self.input_size = value.plan.layout.input_size
        super().__setattr__(name, value)

    @property
    def config(self) -> Config:
        return self.predictor.config

    def on_fit_start(self) -> None:
        """NeuralForecast's would give every rank the same seed."""

    def on_validation_epoch_end(self) -> None:
        """NeuralForecast's pools the validation loss, which a callback does here."""

    def forward(self, windows_batch: Mapping[str, Tensor | None]) -> Tensor:
        """Forecast windows in NeuralForecast's layout: `B h (N Q)`, for the Q columns of the loss.

        Windows bring no ids, dates or long history, so this is the network's forecast without them.
        """
        predictor = self.predictor
        rows = datasets.rows_from_host(dict(windows_batch), predictor.plan.layout)
        batch = predictor.scaler()(rows._replace(target=rows.target.float())).to(predictor.device)
        # Darts turns the weights into float64 if its series are, as they are by default.
        dtype = next(predictor.parameters()).dtype
        window = Window(*(x.to(dtype) if x.is_floating_point() else x for x in batch.window))
        forecast = predictor.network_output(batch._replace(window=window)).in_scale()
        return forecast.to(dtype).transpose(1, 2).flatten(2)


def _host_arguments(config: Config, valid_loss: Any) -> dict[str, Any]:
    """NeuralForecast checks these and keeps them. It is not told of scalers or categories."""
    training = {name: x for name, x in vars(config.training).items() if name in HOST_ARGUMENTS}
    loss, valid_loss = deepcopy((config.loss, valid_loss))
    return training | {
        "h": config.h,
        "input_size": default_plan(config).layout.input_size,
        "n_series": config.n_series or 1,
        "futr_exog_list": config.covariates.futr,
        "hist_exog_list": config.covariates.hist,
        "stat_exog_list": config.covariates.stat,
        "exclude_insample_y": config.exclude_insample_y,
        "loss": loss,
        "valid_loss": valid_loss,
        "max_steps": config.training.max_steps or 1,
        "batch_size": 1,
        "valid_batch_size": None,
    }
