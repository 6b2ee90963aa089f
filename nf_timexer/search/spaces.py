"""Search spaces: one description, in Ray's terms, for both back ends."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from functools import partial
from typing import Any

import cloudpickle
from ray.tune.search import sample

from nf_timexer._neuralforecast.auto import with_input_size
from nf_timexer.config.checks import column_list
from nf_timexer.config.settings import EXOG_LISTS

Space = Mapping[str, Any] | Callable[[Any], dict[str, Any]]


class Portable:
    """A user's function, which pickles even if it is a lambda or is local to another."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def __call__(self, *arguments: Any) -> Any:
        return self.function(*arguments)

    def __deepcopy__(self, memo: Any) -> Portable:
        return self

    def __getstate__(self) -> bytes:
        return cloudpickle.dumps(self.function)

    def __setstate__(self, state: bytes) -> None:
        self.function = cloudpickle.loads(state)


def completed(space: Space, fixed: Mapping[str, Any], seed: int) -> Space:
    """A space joined with the arguments of the Auto model, which it may not contradict."""
    if callable(space):
        return partial(_completed_draw, Portable(space), fixed, seed)
    return _completed(with_input_size(deepcopy(dict(space)), fixed["h"]), fixed, seed)


def _completed_draw(space: Portable, fixed: Mapping[str, Any], seed: int, trial: Any) -> Any:
    return _completed(_draw(with_input_size(space(trial), fixed["h"]), trial), fixed, seed)


def _completed(config: Mapping[str, Any], fixed: Mapping[str, Any], seed: int) -> dict[str, Any]:
    config = {name: x for name, x in config.items() if x is not None or name not in fixed}
    for name in config.keys() & fixed.keys():
        if name in ("h", "loss", "valid_loss") or config[name] != fixed[name]:
            raise ValueError(
                f"config[{name!r}] clashes with the argument {name}. Take it out of config."
            )
    return {"random_seed": seed, **config, **fixed}


def choices(value: Any) -> list[Any] | None:
    """The options of a `tune.choice` or `tune.grid_search`."""
    if isinstance(value, sample.Categorical):
        return list(value.categories)
    return (
        list(value["grid_search"]) if isinstance(value, dict) and "grid_search" in value else None
    )


def as_function(space: Mapping[str, Any]) -> Callable[[Any], dict[str, Any]]:
    """A Ray space as Optuna wants it."""
    return partial(_draw, space)


def _draw(space: Mapping[str, Any], trial: Any) -> dict[str, Any]:
    return {name: _suggest(trial, name, value) for name, value in space.items()}


def _suggest(trial: Any, name: str, value: Any) -> Any:
    if (options := choices(value)) is not None:
        if all(isinstance(option, str | int | float | None) for option in options):
            return trial.suggest_categorical(name, options)
        return options[trial.suggest_categorical(name, list(range(len(options))))]
    if not isinstance(value, sample.Domain):
        return value
    sampler = value.get_sampler()
    step = getattr(sampler, "q", None)
    log = isinstance(sampler.get_sampler() if step else sampler, sample.LogUniform)
    if not isinstance(value, sample.Integer | sample.Float) or isinstance(sampler, sample.Normal):
        raise ValueError(
            f"config[{name!r}] has no Optuna equivalent. Write config as a function of the trial."
        )
    # Ray leaves out an integer's upper bound, unless it is quantised.
    whole = isinstance(value, sample.Integer)
    suggest, upper = (
        (trial.suggest_int, value.upper - (not step))
        if whole
        else (trial.suggest_float, value.upper)
    )
    if step and not log:
        return suggest(name, value.lower, upper, step=step)
    drawn = suggest(name, value.lower, upper, log=log)
    return round(drawn / step) * step if step else drawn


class _Probe:
    """A trial that answers with real values: lower bounds, and the option at one position."""

    number = 0

    def __init__(self, position: int) -> None:
        self.position, self.most_options = position, 1

    def suggest_categorical(self, name: str, choices: Any) -> Any:
        self.most_options = max(self.most_options, len(choices))
        return choices[min(self.position, len(choices) - 1)]

    def suggest_float(self, name: str, low: Any, *_: Any, **__: Any) -> Any:
        return low

    suggest_int = suggest_uniform = suggest_loguniform = suggest_float


def examples(space: Space) -> list[dict[str, Any]]:
    """A few configurations that between them hold every option of every choice."""
    if not callable(space):
        fixed = {
            name: getattr(value.get_sampler(), "mean", value.lower)
            if isinstance(value, sample.Integer | sample.Float)
            else value
            for name, value in space.items()
        }
        space = as_function(
            {
                name: value
                for name, value in fixed.items()
                if choices(value) or not isinstance(value, sample.Domain)
            }
        )
    first = _Probe(0)
    return [space(first), *(space(_Probe(position)) for position in range(1, first.most_options))]


def all_columns(space: Space) -> dict[str, list[str]]:
    """Each exog list, with every column that some trial may use."""
    drawn = examples(space)
    return {
        name: list(
            dict.fromkeys(c for config in drawn for c in column_list(name, config.get(name)))
        )
        for name in EXOG_LISTS
    }
