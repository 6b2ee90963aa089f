"""What a back end is told of an Auto model's arguments."""

from dataclasses import dataclass
from typing import Any

from nf_timexer._neuralforecast.auto import OptunaOptions, RayOptions
from nf_timexer.search.spaces import Space


@dataclass(frozen=True)
class SearchSettings:
    space: Space
    fixed: dict[str, Any]
    first_trials: list[dict[str, Any]]  # of the default space, starting with the model's defaults
    search_alg: Any
    num_samples: int
    time_budget: float | None
    callbacks: list[Any]
    ray_options: RayOptions
    optuna_options: OptunaOptions
    asked_cpus: float | None
    random_seed: int
    verbose: bool
