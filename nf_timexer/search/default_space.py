"""The settings that are worth searching, and the trials that every default search starts with.

The network's width, depth and dropout are left out, since changing them gained nothing. So are the
regression's settings, for which a good validation loss says too little of the next rows.
"""

from collections.abc import Mapping
from inspect import signature
from typing import Any

from ray import tune

from nf_timexer.config import defaults

SHARED_SPACE = {
    "h": None,
    "loss": None,
    "input_size_multiplier": [1, 2, 4, 14],
    "covariate_dropout": tune.choice([0.0, 0.2]),
    "lookback_dropout": tune.choice([None, 0.8]),
    "series_embedding": tune.choice([None, True]),
    "learning_rate": tune.loguniform(2e-3, 1e-2),
    "max_steps": tune.choice([None, 300]),
}
LONGEST_LOOKBACK = 336


def input_size(multiple: int, h: int) -> int:
    return min(max(multiple * h, 8), max(defaults.input_size(h), LONGEST_LOOKBACK))


def first_trials(
    model_class: type, space: Mapping[str, Any], h: int, num_samples: int
) -> list[dict[str, Any]]:
    """The defaults, then changes of them. An average gains most from members that are unlike."""
    usual = {name: each.default for name, each in signature(model_class).parameters.items()}
    one, two, four, fourteen = ({"input_size": input_size(n, h)} for n in (1, 2, 4, 14))
    all_covariates, ids = {"covariate_dropout": 0.0}, {"series_embedding": True}
    changes: list[dict[str, Any]] = [
        {},
        two | all_covariates,
        one,
        fourteen,
        ids | all_covariates,
        four | {"lookback_dropout": 0.8, "learning_rate": 1e-2},
        {"use_norm": False, "revin": False},
        four | {"learning_rate": 2e-3},
        one | all_covariates | ids,
        two | {"max_steps": 300},
    ]
    trials = [{name: change.get(name, usual[name]) for name in space} for change in changes]
    distinct = [trial for index, trial in enumerate(trials) if trial not in trials[:index]]
    return distinct if num_samples < 0 else distinct[:num_samples]
