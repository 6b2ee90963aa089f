"""Every model in the tables, by the name that it has there."""

import inspect
from functools import partial

from neuralforecast import models as builtin

from benchmarks.harness import QUIET
from nf_timexer import Gateformer, PatchTSTx, TimeXer

SMALL_TIDE = partial(builtin.TiDE, hidden_size=128, windows_batch_size=128, layernorm=False)
NHITS = partial(builtin.NHITS, windows_batch_size=256)

LADDER = {
    f"TimeXer, {steps} steps": partial(TimeXer, max_steps=steps)
    for steps in (25, 50, 100, 200, 400, 600, 1000, 1200, 1400)
}
# Chosen on the validation rows of EPF.
ALL_TUNED = {"covariate_dropout": 0.1, "linear_share": 0}
TUNED = ALL_TUNED | {"scaler_type": "robust", "max_steps": 4000, "lookback_dropout": 0}
THREE_WEEKS = ALL_TUNED | {"input_size": 504, "max_steps": 5000, "lookback_dropout": 0.7}
# This contender averages the forecasts of a TimeXer for each of these settings.
MEAN = "mean of three TimeXers"
MEMBERS = [ALL_TUNED | {"max_steps": 8000}, THREE_WEEKS, THREE_WEEKS | {"scaler_type": "robust"}]

CONTENDERS = {
    "TimeXer": TimeXer,
    "TimeXer, joint": TimeXer,
    "TimeXer, network alone": partial(TimeXer, linear_share=0),
    "TimeXer, plain": partial(TimeXer, linear_share=0, lookback_dropout=0),
    **LADDER,
    "TimeXer, tuned": partial(TimeXer, **TUNED),
    "PatchTSTx": PatchTSTx,
    "PatchTSTx, joint": PatchTSTx,
    "Gateformer": Gateformer,
    "built-in TimeXer": partial(builtin.TimeXer, patch_len=24, inference_windows_batch_size=256),
    "built-in TimeXer, tuned": partial(
        builtin.TimeXer,
        patch_len=24,
        hidden_size=64,
        d_ff=128,
        n_heads=4,
        dropout=0.0,
        windows_batch_size=64,
        inference_windows_batch_size=256,
        learning_rate=2e-3,
        num_lr_decays=4,
        scaler_type="standard",
    ),
    "built-in PatchTST": partial(
        builtin.PatchTST,
        hidden_size=16,
        n_heads=4,
        linear_hidden_size=128,
        windows_batch_size=64,
        max_steps=1000,
        learning_rate=1e-3,
    ),
    "NHITS": NHITS,
    "NHITS, standard": partial(NHITS, scaler_type="standard"),
    "NHITS, robust": partial(NHITS, scaler_type="robust"),
    "TiDE, standard": partial(SMALL_TIDE, scaler_type="standard"),
    "XLinear": builtin.XLinear,
    "XLinear, standard": partial(builtin.XLinear, scaler_type="standard"),
}


def build(name, task, **settings):
    make = CONTENDERS[name]
    n_series = inspect.signature(make).parameters.get("n_series")
    if name.endswith("joint") or (n_series and n_series.default is n_series.empty):
        settings["n_series"] = task.series
    return make(**task.arguments | QUIET | settings)
