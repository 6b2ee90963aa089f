"""Every model in the tables, by the name that it has there."""

import inspect
from functools import partial

from neuralforecast import models as builtin

from benchmarks.harness import QUIET
from nf_timexer import Gateformer, PatchTSTx, TimeXer

SMALL_TIDE = partial(builtin.TiDE, hidden_size=128, windows_batch_size=128, layernorm=False)
NHITS = partial(builtin.NHITS, windows_batch_size=256)

SHORT_FIT = "TimeXer, 200 steps"

CONTENDERS = {
    "TimeXer": TimeXer,
    "TimeXer, joint": TimeXer,
    "TimeXer, one week": partial(TimeXer, history_size=168),
    SHORT_FIT: partial(TimeXer, max_steps=200),
    "PatchTSTx": PatchTSTx,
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
