"""The arguments of Lightning's `Trainer` that a model takes, and the few that it refuses."""

import inspect
from collections.abc import Mapping
from typing import Any

import pytorch_lightning as pl
from pytorch_lightning.strategies import DDPStrategy, DeepSpeedStrategy, SingleDeviceStrategy

from nf_timexer.config import checks

NAMES = frozenset(inspect.signature(pl.Trainer).parameters) - {"max_epochs"}
PRECISIONS = ("32", "32-true", "bf16", "bf16-mixed", "16", "16-mixed", "None")
NO_TRAINER = "forecasts run without a Trainer"
REFUSED = {
    "limit_test_batches": NO_TRAINER,
    "limit_predict_batches": NO_TRAINER,
    "overfit_batches": "every step draws new windows, so pass a shorter frame to overfit",
    "barebones": "logs, checkpoints and summaries are off already",
}
REFUSED_CALLBACKS = {
    pl.callbacks.BasePredictionWriter: NO_TRAINER,
    pl.callbacks.BatchSizeFinder: "windows_batch_size sets the batch size",
    pl.callbacks.LearningRateFinder: "the learning rate follows a schedule",
    pl.callbacks.StochasticWeightAveraging: "the weights are averaged already",
    pl.callbacks.WeightAveraging: "the weights are averaged already",
    pl.callbacks.ModelPruning: "the weights are averaged, which would undo the pruning",
}
# The others split a network between devices, while forecasts and saving need it whole.
STRATEGIES = ("auto", "ddp", "single_device")


def checked(arguments: Mapping[str, Any], model: type) -> dict[str, Any]:
    """A copy in which `callbacks` is a list of its own."""
    for name in arguments.keys() - NAMES:
        known = [*inspect.signature(model).parameters, *NAMES]
        raise TypeError(
            f"{model.__name__} has no argument {name!r} (given {arguments[name]!r})."
            f"{checks.suggestion(name, known)} See help({model.__name__})."
        )
    checks.one_of(PRECISIONS, precision=str(arguments.get("precision")))
    _check_strategy(arguments.get("strategy") or "auto")
    callbacks = arguments.get("callbacks") or []
    callbacks = list(callbacks) if isinstance(callbacks, list | tuple) else [callbacks]
    refused = {name: reason for name, reason in REFUSED.items() if arguments.get(name)} | {
        f"the callback {type(callback).__name__}": reason
        for callback in callbacks
        for kind, reason in REFUSED_CALLBACKS.items()
        if isinstance(callback, kind)
    }
    for name, reason in refused.items():
        raise ValueError(f"{model.__name__} cannot use {name}: {reason}. Leave it out.")
    return {**arguments, "callbacks": callbacks}


def _check_strategy(strategy: Any) -> None:
    if isinstance(strategy, str):
        keeps_whole = strategy.startswith(STRATEGIES)
    else:
        keeps_whole = isinstance(strategy, DDPStrategy | SingleDeviceStrategy)
    if not keeps_whole or isinstance(strategy, DeepSpeedStrategy):
        raise ValueError(f"strategy={strategy!r} is not supported. Use 'auto' or a form of 'ddp'.")
