"""A model as NeuralForecast calls it."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from copy import deepcopy
from dataclasses import fields, replace
from typing import Any, Self

import numpy as np
import torch
from neuralforecast import NeuralForecast
from neuralforecast.common._base_model import BaseModel
from neuralforecast.utils import DEFAULT_QUANTILE_GRID
from torch import Tensor
from torch.utils.data import DataLoader

from nf_timexer import runtime
from nf_timexer._neuralforecast import datasets, spark
from nf_timexer._neuralforecast.files import ParquetTables
from nf_timexer._neuralforecast.sampling import draw_paths
from nf_timexer._neuralforecast.serialization import replace_arguments
from nf_timexer.checkpoint.record import FORMAT_TENSOR, FORMAT_VERSION
from nf_timexer.config import checks, requirements
from nf_timexer.config.plan import default_plan
from nf_timexer.config.settings import Config, Training
from nf_timexer.data import windows
from nf_timexer.data.seen_rows import SeenRows
from nf_timexer.data.summary import Split, Summary
from nf_timexer.data.table import Cutoffs, Table
from nf_timexer.inference import attribution, forecasts
from nf_timexer.inference.ensemble import Regressions
from nf_timexer.inference.predictor import Predictor
from nf_timexer.outputs.readouts import IMPLICIT
from nf_timexer.training.devices import first_device
from nf_timexer.training.fit import Fit
from nf_timexer.training.module import TrainingModule

TRAINING_ARGUMENTS = frozenset(field.name for field in fields(Training))
LOADER_KEYWORDS = inspect.signature(DataLoader).parameters.keys()
HOST_ARGUMENTS = inspect.signature(BaseModel).parameters.keys()


class HostModel(TrainingModule, BaseModel):
    """Replaces `BaseModel`'s `fit` and `predict`, which copy every window and start a trainer."""

    EXOGENOUS_CAT = True
    # Set by NeuralForecast's constructor.
    h: int
    input_size: int
    random_seed: int
    early_stop_patience_steps: int
    loss: Any
    serialize: Callable[[], bytes]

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
        self.seen_rows = SeenRows()
        self.metrics: dict[str, Tensor] = {}
        self.explanations: dict[str, Tensor | None] | None = None
        self.losses_are_loaded = False
        self.__dict__.update(vars(config.training))
        self.register_buffer(FORMAT_TENSOR, torch.tensor(FORMAT_VERSION))
        names = inspect.signature(type(self)).parameters.keys() - {"trainer_kwargs"}
        given = {name: value for name, value in self.hparams.items() if name in names}
        for_trainer = {name: x for name, x in self.trainer_kwargs.items() if name != "callbacks"}
        replace_arguments(self, given | for_trainer)

    def __setattr__(self, name: str, value: Any) -> None:
        """As with NeuralForecast's models, setting `max_steps` or its like changes the next fit."""
        if name in TRAINING_ARGUMENTS and hasattr(self, "seen_rows"):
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

    def fit(
        self,
        dataset: Any,
        val_size: int | None = 0,
        test_size: int = 0,
        random_seed: int | None = None,
        distributed_config: Any = None,
    ) -> Self:
        """Train on a table or on one of NeuralForecast's data sets. A failure changes nothing."""
        config, split = self.config, Split(val_size or 0, test_size)
        requirements.check_split(split, config)
        seed = self.random_seed if random_seed is None else random_seed
        if on_spark := spark.is_partitioned(dataset):
            if config.joint:
                spark.refuse_joint(repr(self))
            summary = spark.summarise(dataset, config, split)
        else:
            tables = dataset if isinstance(dataset, ParquetTables) else [datasets.as_table(dataset)]
            summary = Summary.pooled(
                [requirements.checked_summary(t, config, split) for t in tables]
            )

        before = self.predictor, self.train_trajectories, self.valid_trajectories
        self.train_trajectories, self.valid_trajectories = (
            [] if self.losses_are_loaded else list(losses) for losses in before[1:]
        )
        fit = Fit(
            summary, split, seed, self.trainer_kwargs, self.seen_rows.covers(summary.seen_rows)
        )
        try:
            if on_spark:
                self.predictor = deepcopy(self.predictor)
                self.metrics = spark.run(fit, self, dataset, distributed_config)
            else:
                self.metrics = fit.run(self, tables)
        except BaseException:
            self.predictor, self.train_trajectories, self.valid_trajectories = before
            raise
        self.seen_rows |= summary.seen_rows
        self.val_size, self.test_size = split
        self.n_series = self.predictor.plan.layout.series_a_window(len(summary.observed))
        self.losses_are_loaded = False
        return self

    def ready_predictor(self, table: Table | None = None) -> Predictor:
        """The predictor in evaluation mode on the device of the fit, if `table` suits it."""
        if table is not None:
            requirements.check_table(table, self.config)
        return self.predictor.on(first_device(self.trainer_kwargs))

    def forecast(
        self,
        table: Table,
        cutoffs: Cutoffs,
        quantiles: Sequence[float] | None = None,
        h: int | None = None,
        random_seed: int | None = None,
        regressions: Regressions | None = None,
    ) -> np.ndarray:
        """`B N h Q`: the columns of the loss or, with `quantiles`, a point forecast and those."""
        # Saving the generators' states takes a tenth of a small forecast's time.
        may_draw = self.loss.is_distribution_output
        seed = self.random_seed if random_seed is None else random_seed
        with runtime.seeded(seed) if may_draw else nullcontext():
            predictor = self.ready_predictor(table)
            return forecasts.forecast(
                predictor, table, cutoffs, quantiles, h or self.h, regressions
            )

    def explain(
        self, table: Table, cutoffs: Cutoffs, explainer_config: dict[str, Any]
    ) -> dict[str, Tensor | None]:
        """Attributions, as `NeuralForecast.explain` reads them from `explanations`."""
        with runtime.seeded(self.random_seed):
            predictor, final = self.ready_predictor(table), self.forecast(table, cutoffs)
            return attribution.explain(predictor, table, cutoffs, final, explainer_config)

    def predict(
        self,
        dataset: Any,
        test_size: int | None = None,
        step_size: int = 1,
        random_seed: int | None = None,
        quantiles: Sequence[float] | None = None,
        h: int | None = None,
        explainer_config: dict[str, Any] | None = None,
        **data_module_kwargs: Any,
    ) -> np.ndarray:
        """Forecast the test rows of a data set: a row for each series, cutoff and step."""
        for name in data_module_kwargs.keys() - LOADER_KEYWORDS:
            known = inspect.signature(NeuralForecast.predict).parameters
            raise TypeError(f"predict has no argument {name!r}.{checks.suggestion(name, known)}")
        table, h = datasets.as_table(dataset), h or self.h
        # With no test rows, the one cutoff is the end of the data.
        distances = (
            np.arange(self.test_size, h - 1, -step_size) if self.test_size else np.array([0])
        )
        cutoffs = windows.rolling(table, distances, self.MULTIVARIATE)
        if explainer_config:
            if h > self.h:
                raise ValueError(f"explain covers the model's own horizon, h={self.h}; got h={h}.")
            self.explanations = self.explain(table, cutoffs, explainer_config)
        if self.loss.is_distribution_output and not quantiles:
            # HINT asks for its grid by writing it into the loss. That grid starts at 0.
            quantiles = self.loss.quantiles.clamp(min=1e-4).tolist()
        values = self.forecast(table, cutoffs, quantiles, h, random_seed)
        if quantiles and isinstance(self.loss, IMPLICIT):
            values = values[
                ..., 1:
            ]  # NeuralForecast asks for one level at a time, and for it alone
        values = values.swapaxes(0, 1) if self.MULTIVARIATE else values
        return values.reshape(-1, values.shape[-1])

    def simulate(
        self,
        dataset: Any,
        n_paths: int = 500,
        random_seed: int | None = None,
        quantiles: Sequence[float] | None = None,
        method: str = "gaussian_copula",
        **_: Any,
    ) -> np.ndarray:
        """Sample paths over the last `h` rows of each series: `series paths h`."""
        if not self.predictor.readout().gives_quantiles:
            raise ValueError(
                f"{self!r} has the loss {type(self.loss).__name__}, which gives no distribution to "
                "sample. Use MQLoss or a DistributionLoss, or fit with prediction_intervals."
            )
        table, levels = datasets.as_table(dataset), list(quantiles or DEFAULT_QUANTILE_GRID)
        cutoffs = windows.rolling(table, np.array([self.h]), self.MULTIVARIATE)
        values = self.forecast(table, cutoffs, levels, random_seed=random_seed)
        values = values[..., 1 : 1 + len(levels)].reshape(len(table), self.h, -1)
        history = datasets.target_dataset(table)
        return draw_paths(levels, values, history, n_paths, random_seed, method)

    def forward(self, windows_batch: Mapping[str, Tensor | None]) -> Tensor:
        """Forecast windows in NeuralForecast's layout: `B h (N Q)`, for the Q columns of the loss.

        Windows bring no ids, dates or long history, so this is the network's forecast without them.
        """
        predictor = self.predictor
        rows = datasets.rows_from_host(dict(windows_batch), predictor.plan.layout)
        batch = predictor.scaler()(rows._replace(target=rows.target.float())).to(predictor.device)
        return predictor.forecast(batch).transpose(1, 2).flatten(2)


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
