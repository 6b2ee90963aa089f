"""One way to fit and forecast, whatever kind of model an object holds."""

import threading
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
from neuralforecast.models import HINT
from torch import nn

from nf_timexer.checkpoint.category_numbers import as_trained
from nf_timexer.config.requirements import check_explained_horizon
from nf_timexer.data.bounds import Bounds
from nf_timexer.data.categories import Vocabulary
from nf_timexer.data.seen_rows import SeenRows
from nf_timexer.data.signs import Signs
from nf_timexer.data.table import Table
from nf_timexer.data.windows import Windows
from nf_timexer.inference.forecast import Forecast
from nf_timexer.models.forecaster import Forecaster
from nf_timexer.outputs.dependence import Dependence
from nf_timexer.search.auto_model import AutoModel

# One of ours, one of NeuralForecast's, an Auto form of either, or HINT.
type Model = nn.Module | HINT
Vocabularies = Mapping[str, Vocabulary]

# For forecasts that seed the global random generator, or keep their state in the model.
ONE_AT_A_TIME = threading.RLock()


def inner(model: Model) -> Any:
    """The model that HINT reconciles, or else the model itself."""
    return model.model if isinstance(model, HINT) else model


def is_ours(model: Model) -> bool:
    return isinstance(inner(model), Forecaster | AutoModel)


class NamedModel:
    """A model of this package, with the name of its forecast column."""

    def __init__(self, model: Model, name: str) -> None:
        self.model: Any = model
        self.name = name

    @property
    def joint(self) -> bool:
        return isinstance(self.model, HINT) or self.model.MULTIVARIATE

    @property
    def loss(self) -> Any:
        return inner(self.model).loss

    @property
    def gives_quantiles(self) -> bool:
        """Whether `forecast` takes any quantiles."""
        return inner(self.model).gives_quantiles

    @property
    def is_plain(self) -> bool:
        """Whether it is one of ours, and not reconciled."""
        return isinstance(self.model, Forecaster | AutoModel)

    @property
    def has_mean(self) -> bool:
        """Whether it has a distribution, which gives a mean and the intervals of totals."""
        return self.is_plain and self.gives_quantiles

    @property
    def dependence(self) -> Dependence | None:
        return (self.trained.plan.dependence or Dependence()) if self.is_plain else None

    @property
    def bounds(self) -> Bounds:
        return inner(self.model).bounds if is_ours(self.model) else Bounds()

    @property
    def seen_rows(self) -> SeenRows:
        return inner(self.model).seen_rows

    @property
    def trained(self) -> Any:
        """The model that forecasts: after a search, the best one."""
        model = inner(self.model)
        return getattr(model, "model", model)

    @property
    def input_size(self) -> int:
        return max(model.input_size for _, model in self.trained.members)

    def floor(self, table: Table, windows: Windows) -> np.ndarray:
        """What the forecast of each wanted window does not go below."""
        return self.trained.predictor.floor(Signs(table), windows.cutoffs(table, False))[:, 0]

    def listed(self, argument: str) -> list[str]:
        """The columns of a list of covariates."""
        return list(getattr(inner(self.model), argument))

    def untrained(self) -> Model:
        return self.model.untrained()

    def check(self, val_size: int | None = None, h: int | None = None) -> None:
        """Refuse, before any model trains, what this one could not do."""

    def fit(self, table: Table, val_size: int, vocabularies: Vocabularies) -> None:
        inner(self.model).fit(as_trained(table, self.name, vocabularies), val_size=val_size)

    def forecast(
        self,
        table: Table,
        windows: Windows,
        quantiles: Sequence[float] | None,
        vocabularies: Vocabularies,
        options: Mapping[str, Any],
    ) -> np.ndarray:
        """`windows, h, columns`: the loss's own, or the point, `quantiles` and any parameters."""
        return self.run(table, windows, vocabularies, options).columns(quantiles)

    def run(
        self, table: Table, windows: Windows, vocabularies: Vocabularies, options: Mapping[str, Any]
    ) -> Run:
        table = as_trained(table, self.name, vocabularies)
        cutoffs = windows.cutoffs(table, self.joint)
        if config := options.get("explainer_config"):
            check_explained_horizon(windows.h, self.trained.config)
            self.model.explanations = self.model.explain(table, cutoffs, config)
        lock = ONE_AT_A_TIME if self.loss.is_distribution_output else nullcontext()
        with lock:
            return Run(self.model.forecast(table, cutoffs, windows.h), windows, self.joint, lock)


@dataclass(frozen=True)
class Run:
    """A model has run on the wanted windows, and can be asked for more without running again."""

    forecast: Forecast
    windows: Windows
    joint: bool
    lock: AbstractContextManager[Any]

    def columns(self, quantiles: Sequence[float] | None) -> np.ndarray:
        with self.lock:
            return self.windows.pick(self.forecast.columns(quantiles), self.joint)

    def mean(self) -> np.ndarray:
        with self.lock:
            return self.windows.pick(self.forecast.mean, self.joint)


class Reconciled(NamedModel):
    """HINT around a model of this package, which keeps its dates and categories this way."""

    def floor(self, table: Table, windows: Windows) -> np.ndarray:
        """None, since a floor would undo the reconciliation."""
        return np.full(len(windows.series), -np.inf)

    def forecast(
        self,
        table: Table,
        windows: Windows,
        quantiles: Sequence[float] | None,
        vocabularies: Vocabularies,
        options: Mapping[str, Any],
    ) -> np.ndarray:
        hint, model, count = self.model, inner(self.model), self.loss.num_samples
        if len(hint.S) != len(table):
            raise ValueError(
                f"HINT's S has {len(hint.S)} rows, but the data has {len(table)} series. Pass one "
                "series for each row of S."
            )
        base = NamedModel(model, self.name)
        if hint.SP is None:
            return base.forecast(table, windows, quantiles, vocabularies, options)
        if quantiles is None:
            quantiles = self.loss.quantiles.tolist()
        grid = ((np.arange(count) + 0.5) / count).tolist()
        generator, parts = np.random.default_rng(model.random_seed), []
        for index in np.flatnonzero(windows.wanted.any(0)):
            whole = Windows(windows.rows[:, [index]], np.ones((len(table), 1), bool), windows.h)
            values = base.forecast(table, whole, grid, vocabularies, options)[..., 1 : count + 1]
            samples = np.tensordot(hint.SP, generator.permuted(values, axis=-1), 1)
            bounds = np.moveaxis(np.quantile(samples, quantiles, axis=-1), 0, -1)
            parts.append(np.dstack([samples.mean(-1), bounds]))
        return windows.pick(np.stack(parts), joint=True)
