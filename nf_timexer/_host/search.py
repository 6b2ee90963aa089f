"""The base of the three Auto models."""

import math
import zlib
from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any, ClassVar, Self

import numpy as np
from neuralforecast.common._base_auto import BaseAuto, MockTrial, OptunaOptions, RayOptions
from neuralforecast.losses.pytorch import MAE
from neuralforecast.tsdataset import TimeSeriesDataset
from optuna.samplers import BaseSampler
from ray import tune
from torch import nn

from nf_timexer._host import arguments, defaults, docs, engines, limits, spaces

VALIDATION_SHARE = 0.15
ENOUGH_VALIDATION_WINDOWS = 4_000
# A search is repeated once the data has grown by more than this.
GROWTH_BEFORE_NEW_SEARCH = 1.25


class Search(BaseAuto):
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
        time_budget: float | None = None,
        refit_with_val: bool = False,
        verbose: bool = False,
        alias: str | None = None,
        backend: str = "ray",
        callbacks: list[Any] | None = None,
        ray_options: RayOptions | None = None,
        optuna_options: OptunaOptions | None = None,
        random_seed: int = 1,
    ) -> None:
        arguments.whole(1, limits.MAX_STEPS_IN_WINDOW, h=h)
        arguments.one_of(["ray", "optuna"], backend=backend)
        arguments.alias(alias)
        if time_budget is not None:
            arguments.positive(time_budget=time_budget)
        if num_samples != -1 or time_budget is None:
            arguments.whole(num_samples=num_samples)
        if backend == "ray" and callable(config):
            raise TypeError("config is a function, which only backend='optuna' takes. Pass a dict.")
        if search_alg is not None and isinstance(search_alg, BaseSampler) != (backend == "optuna"):
            raise TypeError(
                f"search_alg={type(search_alg).__name__} is not for backend={backend!r}. Change "
                "one of them."
            )
        loss = MAE() if loss is None else loss
        given = {
            "n_series": n_series,
            "futr_exog_list": futr_exog_list,
            "hist_exog_list": hist_exog_list,
            "stat_exog_list": stat_exog_list,
            "cat_exog_list": cat_exog_list,
            "categorical_cardinalities": categorical_cardinalities,
        }
        fixed = {"h": h, "loss": loss, "valid_loss": valid_loss or loss}
        fixed |= {name: value for name, value in given.items() if value is not None}
        super().__init__(
            self.model_class,
            h,
            loss,
            valid_loss,
            config={} if backend == "ray" else lambda trial: {},
            search_alg=search_alg,
            num_samples=num_samples,
            time_budget=time_budget,
            refit_with_val=refit_with_val,
            verbose=verbose,
            alias=alias,
            backend=backend,
            callbacks=callbacks,
            ray_options=ray_options,
            optuna_options=optuna_options,
        )
        self.fixed, self.random_seed = fixed, random_seed
        self.asked_cpus = ray_options.cpus if ray_options else None
        self.first_trial = self._own_defaults() if config is None else None
        self._adopt(self.get_default_config(h, "ray") if config is None else config)
        self._searched: tuple[np.ndarray, int] | None = None

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if Search in cls.__bases__:
            cls.__doc__ = f"{cls.__doc__}\n\n{docs.SEARCH_ARGUMENTS}"

    @classmethod
    def get_default_config(cls, h: int, backend: str, n_series: int | None = None) -> spaces.Space:
        """The default space for this horizon: a dict for "ray", a function for "optuna"."""
        space = {name: value for name, value in cls.default_config.items() if value is not None}
        usual = defaults.input_size(h)
        sizes = {min(multiple * h, 2 * usual) for multiple in space.pop("input_size_multiplier")}
        space["input_size"] = tune.choice(sorted({usual, *(max(size, 8) for size in sizes)}))
        patch = defaults.patch_len(h, usual)
        space["patch_len"] = tune.choice(sorted({max(patch // 2, 2), patch, 2 * patch}))
        if n_series is not None:
            space["n_series"] = n_series
        return spaces.as_function(space) if backend == "optuna" else space

    def _own_defaults(self) -> dict[str, Any]:
        settings = self.model_class(self.h).hparams
        return {name: settings[name] for name in self.get_default_config(self.h, "ray")}  # type: ignore[union-attr]

    def _adopt(self, space: spaces.Space) -> None:
        """Join a space with the constructor's arguments, and check it before any trial starts."""

        def complete(config: Mapping[str, Any]) -> dict[str, Any]:
            config = {
                name: value
                for name, value in config.items()
                if value is not None or name not in self.fixed
            }
            for name in config.keys() & self.fixed.keys():
                if name in ("h", "loss", "valid_loss") or config[name] != self.fixed[name]:
                    raise ValueError(
                        f"config[{name!r}] clashes with the argument {name}. Take it out of config."
                    )
            return {"random_seed": self.random_seed, **config, **self.fixed}

        if callable(space):
            self.space: spaces.Space = lambda trial: complete(
                self._with_input_size(space(trial), trial)
            )
        else:
            self.space = complete(
                self._translate_input_size_multipliers(deepcopy(dict(space)), self.h)
            )
        examples = spaces.examples(self.space)
        self._check_some_example_builds(examples)
        columns = spaces.all_columns(self.space)
        self.futr_exog_list, self.hist_exog_list, self.stat_exog_list, _ = columns.values()
        self.expected_series = examples[0].get("n_series")
        self.MULTIVARIATE = self.model_class.ALWAYS_JOINT or self.expected_series is not None
        self.shows_progress = examples[0].get("enable_progress_bar", True)
        self.config = self.space
        if self.backend == "optuna":
            draw = self.space if callable(self.space) else spaces.as_function(self.space)
            # The host learns which columns are needed by calling the config with a mock.
            self.config = lambda trial: (
                examples[0] | columns if isinstance(trial, MockTrial) else draw(trial)
            )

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

    def _with_input_size(self, config: Mapping[str, Any], trial: Any) -> dict[str, Any]:
        return spaces.as_function(self._translate_input_size_multipliers(config, self.h))(trial)

    def fit(
        self,
        dataset: Any,
        val_size: int | None = 0,
        test_size: int = 0,
        random_seed: int | None = None,
        distributed_config: Any = None,
    ) -> Self:
        """Search, then fit the best configuration. `NeuralForecast.fit` calls this."""
        columns = spaces.all_columns(self.space)
        arguments.columns_present(
            dataset, columns["hist_exog_list"], columns["futr_exog_list"], columns["stat_exog_list"]
        )
        if self.MULTIVARIATE:
            arguments.joint_dataset(dataset, self.expected_series, repr(self))
        if distributed_config is not None and self.backend == "ray":
            raise ValueError("A search on a Spark frame needs backend='optuna'.")
        val_size = val_size or self._validation_size(dataset, test_size)
        # The host asks for the search to be reused when it fits again for conformal intervals.
        reuse = getattr(self, "_reuse_search", False) and hasattr(self, "best_config")
        if not reuse and not self._continues_searched_data(dataset, test_size):
            trial = engines.Trial(
                self.model_class,
                dataset,
                val_size,
                test_size,
                self.refit_with_val,
                distributed_config,
            )
            progress = engines.Progress(repr(self), self.num_samples, self.shows_progress)
            search = (
                engines.search_with_ray if self.backend == "ray" else engines.search_with_optuna
            )
            with progress.bar:
                self.results, self.best_config = search(self, trial, progress)
            self._remember(dataset, test_size)
        model = self.model_class(**self.best_config | {"alias": repr(self)})
        validates = self.refit_with_val or model.early_stop_patience_steps > 0
        self.model = model.fit(
            dataset, val_size * validates, test_size, random_seed, distributed_config
        )
        self.loss, self.n_series = model.loss, model.n_series
        return self

    def _validation_size(self, dataset: Any, test_size: int) -> int:
        """A share of a typical series, up to enough windows over all series."""
        in_memory = isinstance(dataset, TimeSeriesDataset)
        length = (
            int(np.median(np.diff(dataset.indptr)) if in_memory else dataset.min_size) - test_size
        )
        windows = min(
            VALIDATION_SHARE * length, ENOUGH_VALIDATION_WINDOWS / getattr(dataset, "n_groups", 1)
        )
        return self.h + max(min(math.ceil(windows), length // 2 - self.h), 0)

    def _remember(self, dataset: Any, test_size: int) -> None:
        if isinstance(dataset, TimeSeriesDataset):
            lengths = np.maximum(np.diff(dataset.indptr) - test_size, 0)
            self._searched = lengths, _fingerprint(dataset, lengths)

    def _continues_searched_data(self, dataset: Any, test_size: int) -> bool:
        """Whether this is the searched data plus a few rows, as in a backtest's next fold."""
        if self._searched is None or not isinstance(dataset, TimeSeriesDataset):
            return False
        searched, fingerprint = self._searched
        lengths = np.diff(dataset.indptr) - test_size
        return (
            len(lengths) == len(searched)
            and bool((lengths >= searched).all())
            and lengths.sum() <= GROWTH_BEFORE_NEW_SEARCH * searched.sum()
            and _fingerprint(dataset, searched) == fingerprint
        )

    def predict(
        self, dataset: Any, step_size: int = 1, h: int | None = None, **kwargs: Any
    ) -> np.ndarray:
        """Forecast with the best model. `NeuralForecast.predict` calls this."""
        forecasts = self.model.predict(dataset, step_size=step_size, h=h, **kwargs)
        self.explanations = self.model.explanations
        return forecasts

    def simulate(self, dataset: Any, **kwargs: Any) -> np.ndarray:
        """Sample paths from the best model. `NeuralForecast.simulate` calls this."""
        return self.model.simulate(dataset, **kwargs)


def _fingerprint(dataset: TimeSeriesDataset, lengths: np.ndarray) -> int:
    """A checksum of the first `lengths` rows of each series."""
    checksum, values = 0, dataset.temporal.numpy()
    for start, length in zip(dataset.indptr, lengths, strict=False):
        checksum = zlib.crc32(values[start : start + length].tobytes(), checksum)
    return checksum
