"""What every model does: fit, forecast, and show what the fit chose."""

import inspect
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from itertools import chain
from typing import Any, Self

import numpy as np
from neuralforecast import NeuralForecast
from neuralforecast.utils import DEFAULT_QUANTILE_GRID
from torch import Tensor, nn
from torch.utils.data import DataLoader

from nf_timexer import runtime
from nf_timexer._neuralforecast import datasets, spark
from nf_timexer._neuralforecast.container import undone_on_failure
from nf_timexer._neuralforecast.files import ParquetTables
from nf_timexer._neuralforecast.model import HostModel
from nf_timexer.checkpoint.transfer import SERIES_TABLE
from nf_timexer.config import checks, requirements
from nf_timexer.config.plan import Plan
from nf_timexer.data import windows
from nf_timexer.data.bounds import Bounds
from nf_timexer.data.panel import Panel
from nf_timexer.data.seen_rows import SeenRows
from nf_timexer.data.summary import Split, Summary
from nf_timexer.data.table import Cutoffs, Table
from nf_timexer.inference import attribution
from nf_timexer.inference.forecast import Forecast
from nf_timexer.inference.notices import warn_of_odd_targets
from nf_timexer.inference.predictor import Predictor
from nf_timexer.inference.regressions import Regressions
from nf_timexer.outputs.readouts import IMPLICIT
from nf_timexer.training.devices import first_device
from nf_timexer.training.fit import Fit
from nf_timexer.training.report import announce

LOADER_KEYWORDS = inspect.signature(DataLoader).parameters.keys()


class Estimator(HostModel):
    """Replaces `BaseModel`'s `fit` and `predict`, which copy every window and start a trainer.

    A search may give a model `companions`, which are fitted and saved with it. Its forecast is then
    the weighted average of its own and theirs.
    """

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        # A plain list, which keeps their weights out of this model's optimiser.
        self.companions: list[tuple[float, Self]] = []
        self.seen_rows = SeenRows()
        self.metrics: dict[str, Tensor] = {}
        self.explanations: dict[str, Tensor | None] | None = None
        self.losses_are_loaded = False

    def fit(
        self,
        dataset: Any,
        val_size: int | None = 0,
        test_size: int = 0,
        random_seed: int | None = None,
        distributed_config: Any = None,
        *,
        regressions: Regressions | None = None,
    ) -> Self:
        """Train on a table or on one of NeuralForecast's data sets. A failure changes nothing."""
        split = Split(val_size or 0, test_size)
        requirements.check_split(split, self.config)
        regressions = regressions or Regressions()
        with undone_on_failure([self]):
            for _, model in self.companions:
                model.alias, model.trainer_kwargs = self.alias, dict(self.trainer_kwargs)
                model.fit(
                    dataset,
                    val_size,
                    test_size,
                    random_seed,
                    distributed_config,
                    regressions=regressions,
                )
            seed = self.random_seed if random_seed is None else random_seed
            self._fit_predictor(dataset, split, seed, distributed_config, regressions)
            announce(repr(self), self.plan)
        return self

    def _fit_predictor(
        self, dataset: Any, split: Split, seed: int, cluster: Any, regressions: Regressions
    ) -> None:
        config = self.config
        if on_spark := spark.is_partitioned(dataset):
            if config.joint:
                spark.refuse_joint(repr(self))
            summary = spark.summarise(dataset, config, split)
        else:
            tables = dataset if isinstance(dataset, ParquetTables) else [datasets.as_table(dataset)]
            summary = Summary.pooled(
                [requirements.checked_summary(t, config, split) for t in tables]
            )

        if self.seen_rows.marks and not self.plan.schedule:  # the weights are pretrained
            find = self.seen_rows.strangers
            reused = set(chain(*(dataset.on_workers(find) if on_spark else map(find, tables))))
            self._forget(reused)
            embedding = dict(self.network.named_parameters()).get(SERIES_TABLE)
            if embedding is not None and not embedding.requires_grad:  # it cannot learn new rows
                summary = replace(summary, ids=tuple(x for x in summary.ids if x not in reused))
        self.train_trajectories, self.valid_trajectories = (
            [] if self.losses_are_loaded else list(losses)
            for losses in (self.train_trajectories, self.valid_trajectories)
        )
        known = self.seen_rows.covers(summary.seen_rows)
        fit = Fit(summary, split, seed, self.trainer_kwargs, known, regressions=regressions)
        self.metrics = spark.run(fit, self, dataset, cluster) if on_spark else fit.run(self, tables)
        self.seen_rows |= summary.seen_rows
        self.val_size, self.test_size = split
        self.n_series = self.predictor.plan.layout.series_a_window(len(summary.observed))
        self.losses_are_loaded = False

    def _forget(self, ids: set[str]) -> None:
        """Other series have these ids now. They are new to the weights and to the embedding."""
        layout, predictor = self.plan.layout, copy(self.predictor)
        names = (f"{x} (retired {i})" if x in ids else x for i, x in enumerate(layout.series_ids))
        predictor.plan = replace(self.plan, layout=replace(layout, series_ids=tuple(names)))
        self.predictor, self.seen_rows = predictor, self.seen_rows.without(ids)

    def ready_predictor(self, table: Table | None = None) -> Predictor:
        """The predictor in evaluation mode on the device of the fit, if `table` suits it."""
        if table is not None:
            requirements.check_table(table, self.config)
        return self.predictor.on(first_device(self.trainer_kwargs))

    def forecast(
        self,
        table: Table,
        cutoffs: Cutoffs,
        h: int | None = None,
        random_seed: int | None = None,
        regressions: Regressions | None = None,
    ) -> Forecast:
        """Of these windows. Pass the same `regressions` for the same table, to share their work."""
        regressions, weighted = regressions or Regressions(), []
        shows_progress = self.trainer_kwargs.get("enable_progress_bar") is not False
        for weight, model in self.members:
            predictor = model.ready_predictor(table)
            panel = Panel(table, predictor.plan.layout)
            own = predictor.forecast(panel, cutoffs, h, regressions, random_seed, shows_progress)
            weighted.append((weight, own))
        forecast = Forecast.average(weighted)
        warn_of_odd_targets(forecast, regressions.codes)
        return forecast

    def explain(
        self, table: Table, cutoffs: Cutoffs, explainer_config: dict[str, Any]
    ) -> dict[str, Tensor | None]:
        """Attributions, as `NeuralForecast.explain` reads them from `explanations`."""
        with runtime.seeded(self.random_seed):
            forecast = self.forecast(table, cutoffs)
            return attribution.explain(self.ready_predictor(table), forecast, explainer_config)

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
            requirements.check_explained_horizon(h, self.config)
            self.explanations = self.explain(table, cutoffs, explainer_config)
        if self.loss.is_distribution_output and not quantiles:
            # HINT asks for its grid by writing it into the loss. That grid starts at 0.
            quantiles = self.loss.quantiles.clamp(min=1e-4).tolist()
        values = self.forecast(table, cutoffs, h, random_seed).columns(quantiles)
        if quantiles and isinstance(self.loss, IMPLICIT):
            # NeuralForecast asks for one level at a time, and for it alone.
            values = values[..., 1:]
        values = values.swapaxes(0, 1) if self.MULTIVARIATE else values
        return values.reshape(-1, values.shape[-1])

    def simulate(
        self,
        dataset: Any,
        n_paths: int = 500,
        random_seed: int | None = None,
        quantiles: Sequence[float] | None = None,
        method: str | None = None,
        **_: Any,
    ) -> np.ndarray:
        """Sample paths over the last `h` rows of each series: `series paths h`."""
        table, levels = datasets.as_table(dataset), sorted(quantiles or DEFAULT_QUANTILE_GRID)
        cutoffs = windows.rolling(table, np.array([self.h]), self.MULTIVARIATE)
        forecast = self.forecast(table, cutoffs, random_seed=random_seed)
        return forecast.paths(n_paths, levels, random_seed, method)

    @property
    def members(self) -> list[tuple[float, Self]]:
        """The weight and the model of each forecast in the average. The first is this model's."""
        return [(1 - sum(weight for weight, _ in self.companions), self), *self.companions]

    @property
    def plan(self) -> Plan:
        """What the last fit chose, such as the look-back, `patch_len` and the seasons."""
        return self.predictor.plan

    @property
    def bounds(self) -> Bounds:
        """The limits that were set on the target."""
        return self.config.bounds

    @property
    def is_fitted(self) -> bool:
        """Whether the model has been fitted or pretrained."""
        return self.plan.statistics is not None

    @property
    def gives_quantiles(self) -> bool:
        """Whether a forecast can be asked for any quantile."""
        return self.predictor.readout().gives_quantiles or not (
            self.config.chose_loss or self.is_fitted
        )

    @property
    def network(self) -> nn.Module:
        """The torch module. The first fit builds it anew for the data."""
        return self.predictor.network

    @property
    def ensemble_weight(self) -> float:
        """The regression's weight in the forecast: `linear_share`, or the check's choice."""
        return self.plan.ensemble_weight

    @property
    def statistics(self) -> Tensor:
        """The training rows' mean and spread (rows) of the target and the covariates (columns)."""
        return self.predictor.statistics()

    @property
    def widening(self) -> Tensor:
        """What calibration adds to a forecast's standard deviation, in those of its window."""
        return self.predictor.widening

    @property
    def trained_lookback(self) -> int:
        """How far back the model reads: less than `input_size` if every series was short."""
        return self.plan.trained_lookback

    @property
    def planned_steps(self) -> int | None:
        """The number of steps that the last fit planned, or None before a fit."""
        return self.plan.schedule.steps if self.plan.schedule else None

    @property
    def planned_lookback_dropout(self) -> float | None:
        """The `lookback_dropout` that the last fit used, or None before a fit."""
        return self.plan.schedule.lookback_dropout if self.plan.schedule else None
