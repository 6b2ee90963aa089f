"""The base of the three Auto models."""

import inspect
from collections.abc import Mapping, Sequence
from copy import deepcopy
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from neuralforecast.losses.pytorch import MAE
from optuna.samplers import BaseSampler
from ray import tune
from torch import nn

from nf_timexer._neuralforecast import spark
from nf_timexer._neuralforecast.auto import HostAuto, OptunaConfig, OptunaOptions, RayOptions
from nf_timexer.config import checks, limits, requirements
from nf_timexer.data.bounds import Bounds
from nf_timexer.data.holiday_dates import Holidays
from nf_timexer.data.seen_rows import SeenRows
from nf_timexer.data.summary import Split
from nf_timexer.data.table import Table
from nf_timexer.inference.forecast import Forecast
from nf_timexer.inference.regressions import Regressions
from nf_timexer.outputs.readouts import readout_for
from nf_timexer.search import default_space, docstrings, spaces, validation
from nf_timexer.search.optuna_search import search_with_optuna
from nf_timexer.search.progress import Progress
from nf_timexer.search.ray_search import search_with_ray
from nf_timexer.search.refit import refit
from nf_timexer.search.selection import Selection, select
from nf_timexer.search.settings import SearchSettings
from nf_timexer.search.trials import Trial


class AutoModel(HostAuto):
    """Subclasses name their model and its default space."""

    model_class: ClassVar[Any]
    default_config: ClassVar[dict[str, Any]]

    def __init__(
        self,
        h: int,
        n_series: int | None = None,
        *,
        futr_exog_list: Sequence[str] | None = None,
        hist_exog_list: Sequence[str] | None = None,
        stat_exog_list: Sequence[str] | None = None,
        cat_exog_list: Sequence[str] | None = None,
        categorical_cardinalities: Mapping[str, int] | None = None,
        loss: nn.Module | None = None,
        valid_loss: nn.Module | None = None,
        config: spaces.Space | None = None,
        search_alg: Any = None,
        num_samples: int = 10,
        max_models: int = 4,
        time_budget: float | None = None,
        refit_with_val: bool = False,
        verbose: bool = False,
        alias: str | None = None,
        backend: str = "ray",
        callbacks: list[Any] | None = None,
        ray_options: RayOptions | None = None,
        optuna_options: OptunaOptions | None = None,
        random_seed: int = 1,
        **model_arguments: Any,
    ) -> None:
        checks.whole(1, limits.MAX_STEPS_IN_WINDOW, h=h)
        checks.one_of(["ray", "optuna"], backend=backend)
        checks.alias(alias)
        checks.whole(max_models=max_models)
        if time_budget is not None:
            checks.positive(time_budget=time_budget)
        if num_samples != -1 or time_budget is None:
            checks.whole(num_samples=num_samples)
        if backend == "ray" and callable(config):
            raise TypeError("config is a function, which only backend='optuna' takes. Pass a dict.")
        if search_alg is not None and isinstance(search_alg, BaseSampler) != (backend == "optuna"):
            raise TypeError(
                f"search_alg={type(search_alg).__name__} is not for backend={backend!r}. Change "
                "one of them."
            )
        given = {
            "n_series": n_series,
            "futr_exog_list": futr_exog_list,
            "hist_exog_list": hist_exog_list,
            "stat_exog_list": stat_exog_list,
            "cat_exog_list": cat_exog_list,
            "categorical_cardinalities": categorical_cardinalities,
        }
        fixed: dict[str, Any] = {"h": h, "loss": loss, "valid_loss": valid_loss, **model_arguments}
        if holidays := Holidays.read(fixed.get("holidays")):
            fixed["holidays"] = holidays.argument()  # a frame can be neither compared nor saved
        fixed |= {name: value for name, value in given.items() if value is not None}
        super().__init__(
            self.model_class,
            h,
            MAE() if loss is None else loss,
            valid_loss,
            search_alg=search_alg,
            num_samples=num_samples,
            time_budget=time_budget,
            refit_with_val=refit_with_val,
            verbose=verbose,
            alias=alias,
            backend=backend,
            ray_options=ray_options,
            optuna_options=optuna_options,
        )
        first_trials: list[dict[str, Any]] = []
        if config is None:
            whole: Any = self.get_default_config(h, "ray")
            config = {name: values for name, values in whole.items() if name not in fixed}
            first_trials = default_space.first_trials(self.model_class, config, h, num_samples)
        space = spaces.completed(config, fixed, random_seed)
        self.max_models = max_models
        self.settings = SearchSettings(
            space,
            fixed,
            first_trials,
            search_alg,
            num_samples,
            time_budget,
            [spaces.Portable(c) if inspect.isfunction(c) else c for c in callbacks or []],
            self.ray_options,
            self.optuna_options,
            ray_options.cpus if ray_options else None,
            random_seed,
            verbose,
        )
        examples, columns = spaces.examples(space), spaces.all_columns(space)
        self._check_some_example_builds(examples)
        self.example: dict[str, Any] = examples[0] | columns
        self.futr_exog_list, self.hist_exog_list, self.stat_exog_list, self.cat_exog_list = (
            columns.values()
        )
        self.categorical_cardinalities = self.example.get("categorical_cardinalities") or {}
        self.n_series = self.example.get("n_series")
        self.MULTIVARIATE = self.model_class.ALWAYS_JOINT or self.n_series is not None
        draw = space if callable(space) else spaces.as_function(space)
        self.config = OptunaConfig(draw, self.example) if backend == "optuna" else space
        self.model: Any = None
        self.results: Any = None
        self.selection: Selection | None = None
        self.explanations: Any = None
        self.searched_rows: validation.SearchedRows | None = None

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if AutoModel in cls.__bases__:
            cls.__doc__ = f"{cls.__doc__}\n\n{docstrings.SEARCH_ARGUMENTS}"

    @classmethod
    def get_default_config(cls, h: int, backend: str, n_series: int | None = None) -> spaces.Space:
        """The default search space, which you can change and pass as `config`.

        Args:
            h: The horizon, on which the look-backs depend.
            backend: "ray" for a dict, which works on both back ends, or "optuna" for a function.
            n_series: The number of series, if they are to be forecast jointly.
        """
        space = {name: value for name, value in cls.default_config.items() if value is not None}
        sizes = {default_space.input_size(n, h) for n in space.pop("input_size_multiplier")}
        space["input_size"] = tune.choice([None, *sorted(sizes)])
        if n_series is not None:
            space["n_series"] = n_series
        return spaces.as_function(space) if backend == "optuna" else space

    def _check_some_example_builds(self, examples: list[dict[str, Any]]) -> None:
        errors = []
        for config in examples:
            try:
                self.model_class(**config)
            except ValueError as error:
                errors.append(error)
            else:
                return
        # With searched settings, other combinations than these may still be valid.
        if len({str(error) for error in errors}) == 1:
            raise errors[0]

    def fit(
        self,
        dataset: Any,
        val_size: int | None = 0,
        test_size: int = 0,
        random_seed: int | None = None,
        distributed_config: Any = None,
    ) -> Self:
        """Search, then fit the chosen trials on all rows. A failure changes nothing."""
        table = validation.table_in_memory(dataset)
        self._check_data(dataset, table)
        is_sampled = (
            not self.refit_with_val and self.example.get("early_stop_patience_steps", 0) < 1
        )
        val_size = val_size or validation.size(table or dataset, self.h, test_size, is_sampled)
        split = Split(val_size, test_size)
        results, selection, searched = self.results, self.selection, self.searched_rows
        continues = searched and table and searched.are_continued_by(table, test_size)
        searches = selection is None or not (continues or self.asked_to_reuse_search)
        shown = self.example.get("enable_progress_bar", True)
        with Progress(repr(self), self.num_samples * searches, shown) as progress:
            if searches:
                results, selection = self._search(
                    dataset, table, split, distributed_config, progress
                )
                searched = validation.SearchedRows.of(table, test_size) if table else None
            assert selection
            build = partial(self.model_class, alias=repr(self))
            options = {
                "random_seed": random_seed,
                "distributed_config": distributed_config,
                "regressions": Regressions(),
            }
            model = refit(build, selection, dataset, split, self.refit_with_val, options)
            progress.update()
        if searches and shown:
            print(f"{self!r}: {selection.summary()}")
        self.model, self.n_series = model, model.n_series
        self.results, self.selection, self.searched_rows = results, selection, searched
        return self

    def _search(
        self,
        dataset: Any,
        table: Table | None,
        split: Split,
        distributed_config: Any,
        progress: Progress,
    ) -> tuple[Any, Selection]:
        settings, backtest = self.settings, None
        if table:
            loss = settings.fixed["valid_loss"] or settings.fixed["loss"]
            backtest = validation.backtest(table, self.h, self.MULTIVARIATE, split, loss)
        trial = Trial(
            self.model_class,
            table or dataset,
            split,
            backtest,
            bool(settings.first_trials and table),
            self.refit_with_val,
            distributed_config,
        )
        search = search_with_ray if self.backend == "ray" else search_with_optuna
        results, outcomes = search(settings, trial, progress)
        has_defaults = bool(outcomes and settings.first_trials) and (
            settings.first_trials[0].items() <= outcomes[0].config.items()
        )
        # A distribution's parameters, its counts or the outputs of an unknown loss have no average.
        averages = readout_for(self.loss).mixes and not getattr(self.loss, "return_params", False)
        most = self.max_models if averages else 1
        return results, select(repr(self), outcomes, backtest, most, has_defaults)

    def _check_data(self, dataset: Any, table: Table | None) -> None:
        """Before any trial starts."""
        if spark.is_partitioned(dataset):
            if self.MULTIVARIATE:
                spark.refuse_joint(repr(self))
            if self.backend == "ray":
                raise ValueError("A search on a Spark frame needs backend='optuna'.")
        elif self.MULTIVARIATE:
            requirements.check_joint_series(
                len(table) if table else dataset.n_groups, self.example.get("n_series")
            )
        if table:
            lists = self.hist_exog_list, self.futr_exog_list, self.stat_exog_list
            requirements.check_columns(table, *lists)
            requirements.check_bounds(table, self.bounds, self.hist_exog_list)

    def untrained(self) -> Self:
        """A new Auto model with the same arguments, which will search again."""
        fresh = deepcopy(self, {id(self.model): None, id(self.results): None})
        fresh.selection = fresh.searched_rows = None
        return fresh

    @property
    def best_config(self) -> dict[str, Any] | None:
        return self.selection.configs[0][1] if self.selection else None

    @property
    def trials(self) -> pd.DataFrame | None:
        return self.selection.frame() if self.selection else None

    @property
    def summary(self) -> str | None:
        return self.selection.summary() if self.selection else None

    @property
    def is_fitted(self) -> bool:
        return self.model is not None

    @property
    def bounds(self) -> Bounds:
        return Bounds.read(self.example.get("bounds"))

    @property
    def seen_rows(self) -> SeenRows:
        return self.model.seen_rows if self.is_fitted else SeenRows()

    @property
    def gives_quantiles(self) -> bool:
        return self.settings.fixed["loss"] is None or readout_for(self.loss).gives_quantiles

    def forecast(self, *arguments: Any, **keywords: Any) -> Forecast:
        return self.model.forecast(*arguments, **keywords)

    def explain(self, *arguments: Any, **keywords: Any) -> Any:
        return self.model.explain(*arguments, **keywords)

    def predict(
        self, dataset: Any, step_size: int = 1, h: int | None = None, **kwargs: Any
    ) -> np.ndarray:
        """Forecast with the final model. `NeuralForecast.predict` calls this."""
        forecasts = self.model.predict(dataset, step_size=step_size, h=h, **kwargs)
        self.explanations = self.model.explanations
        return forecasts

    def simulate(self, dataset: Any, **kwargs: Any) -> np.ndarray:
        """Sample paths from the final model. `NeuralForecast.simulate` calls this."""
        return self.model.simulate(dataset, **kwargs)
