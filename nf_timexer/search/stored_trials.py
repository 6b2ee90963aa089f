"""What a trial leaves in an Optuna study, which may be a database that later searches share."""

import hashlib
import json
import uuid
from collections.abc import Callable, Mapping
from typing import Any, cast

import numpy as np
import optuna
from optuna.trial import FrozenTrial
from torch import Tensor, nn

from nf_timexer.data.table import Table
from nf_timexer.search.trials import NO_BAR, OBJECTS, Trial

CONFIG, OBJECT_NAMES, TASK = "ALL_PARAMS", "OBJECTS", "TASK"


def task_of(trial: Trial, fixed: Mapping[str, Any]) -> str:
    """The same for two searches only if their trials' losses can be compared."""
    table = trial.dataset
    if not isinstance(table, Table):
        return uuid.uuid4().hex  # files may have changed since
    settings = {name: x for name, x in {**fixed, **NO_BAR}.items() if name != "callbacks"}
    facts = [trial.model_class, trial.split, trial.is_short, trial.refit_with_val, settings]
    ends = None if table.times is None else table.times[table.indptr[1:] - 1].astype(str).tolist()
    digest = hashlib.sha256(_as_json([*facts, str(table.step), ends]).encode())
    columns = sorted([*table.columns.items(), *table.static.items()], key=lambda x: str(x[0]))
    for name, values in [("", table.indptr), *columns]:
        digest.update(str(name).encode() + values.tobytes())
    return digest.hexdigest()


def store(attempt: optuna.Trial, config: Mapping[str, Any]) -> None:
    """A database takes only JSON, so an optimiser's class or a loss is stored as a description."""
    objects = {
        name: _as_json(x) for name, x in config.items() if name in OBJECTS or not _is_plain(x)
    }
    attempt.set_user_attr(CONFIG, {name: x for name, x in config.items() if name not in objects})
    attempt.set_user_attr(OBJECT_NAMES, objects)


def restore(
    done: FrozenTrial, draw: Callable[[Any], dict[str, Any]], fixed: Mapping[str, Any]
) -> dict[str, Any] | None:
    """A trial's configuration, or None if today's space no longer gives its objects."""
    config, objects = {**done.user_attrs[CONFIG], **fixed}, done.user_attrs[OBJECT_NAMES]
    if not (lacking := objects.keys() - config.keys()):
        return config
    try:
        drawn = draw(optuna.trial.FixedTrial(done.params))
    except ValueError:
        return None
    if any(_as_json(drawn.get(name)) != objects[name] for name in lacking):
        return None
    return config | {name: drawn[name] for name in lacking}


def _is_plain(value: Any) -> bool:
    if isinstance(value, dict):
        return all(map(_is_plain, value.values()))
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    return value is None or isinstance(value, str | int | float)


def _as_json(value: Any) -> str:
    return json.dumps(value, default=_described, sort_keys=True)


def _described(value: Any) -> Any:
    """Without the addresses in a `repr`, which differ from run to run."""
    if isinstance(value, Tensor | np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, nn.Module):
        settings = {n: x for n, x in vars(value).items() if not n.startswith("_") and _is_plain(x)}
        return [type(value).__qualname__, settings, getattr(value, "horizon_weight", None)]
    return getattr(value, "__qualname__", type(value).__qualname__)


class PrunerWithinTask(optuna.pruners.SuccessiveHalvingPruner):
    """Compares a trial only with those of the same task."""

    def prune(self, study: optuna.Study, trial: FrozenTrial) -> bool:
        return super().prune(cast(optuna.Study, _Within(study, trial.user_attrs[TASK])), trial)


class _Within:
    def __init__(self, study: optuna.Study, task: str) -> None:
        self.study, self.task = study, task

    def get_trials(self, **options: Any) -> list[FrozenTrial]:
        trials = self.study.get_trials(**options)
        return [trial for trial in trials if trial.user_attrs.get(TASK) == self.task]

    def __getattr__(self, name: str) -> Any:
        return getattr(self.study, name)
