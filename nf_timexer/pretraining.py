"""`pretrain`."""

from typing import Any

import numpy as np
from neuralforecast.losses.pytorch import MAE

from nf_timexer.checkpoint.transfer import successor
from nf_timexer.config import checks
from nf_timexer.config.settings import EXOG_LISTS
from nf_timexer.core import NeuralForecast
from nf_timexer.frames.frequency import read_step
from nf_timexer.frames.history import Reader
from nf_timexer.frames.reading import Keys, Style, is_frame
from nf_timexer.models.patchtstx import PatchTSTx
from nf_timexer.training.masked_patches import MaskedPatches


def pretrain(
    model: PatchTSTx,
    df: Any,
    freq: Any,
    *,
    mask_ratio: float = 0.4,
    max_steps: int | None = None,
    val_size: int | None = None,
    static_df: Any = None,
    id_col: str = "unique_id",
    time_col: str = "ds",
    target_col: str = "y",
) -> PatchTSTx:
    """Train a model's encoder to rebuild hidden patches, and return the model.

    The forecasting head stays as it was. Fit the model next, or pass it to `from_pretrained`.
    The losses, in which filling with the mean scores about 1, are left in `train_trajectories`
    and `valid_trajectories`.

    Args:
        model: It is changed in place. Its rate, batch size and devices apply.
        df: A pandas or polars frame, or a list of parquet directories. Series may be ragged or
            masked. If a frame has none of the model's covariates, the target's path alone trains.
        freq: The frequency, as you give it to `NeuralForecast`.
        mask_ratio: The share of a window's patches to hide.
        max_steps: By default the model's own.
        val_size: The rows held out at the end of each series. By default a tenth of a typical
            series plus the horizon, or none if that is over half of it or the data is on disk.
        static_df: Static covariates.
        id_col: The column that names the series.
        time_col: The column of times.
        target_col: The column to rebuild.
    """
    if not isinstance(model, PatchTSTx):
        raise TypeError(f"pretrain takes a PatchTSTx, got {type(model).__name__}.")
    checks.positive(mask_ratio=mask_ratio)
    checks.fraction(mask_ratio=mask_ratio)
    patch_len = model.plan.patch_len
    if model.input_size <= patch_len:
        raise ValueError(
            f"Hiding patches needs more than one: input_size={model.input_size} must be above "
            f"patch_len={patch_len}."
        )

    settings: dict[str, Any] = {
        **model.hparams,
        "loss": MAE(),
        "valid_loss": None,
        "linear_share": 0,
        "alias": f"Pretraining {model!r}",
    }
    settings["max_steps"] = model.max_steps if max_steps is None else max_steps
    covariates, keys = model.config.covariates, Keys(id_col, time_col, target_col)
    listed = {*covariates.temporal, *covariates.stat}
    if is_frame(df) and static_df is None and not listed & set(df.columns):
        settings |= dict.fromkeys(EXOG_LISTS)
    if val_size is None:
        typical = _typical_length(df, freq, keys) if is_frame(df) else 0
        val_size = model.h + max(typical // 10, 2 * patch_len)
        val_size *= val_size <= typical // 2

    checks.whole(0, val_size=val_size)
    settings["early_stop_patience_steps"] = -1  # it was set for the forecasting loss
    learner = type(model)(**settings)
    learner.trainer_kwargs = model.trainer_kwargs
    learner.predictor = successor(model.predictor, learner.predictor)[0]
    learner.objective = MaskedPatches(mask_ratio)
    nf = NeuralForecast([learner], freq)
    nf.fit(df, static_df, val_size, id_col=id_col, time_col=time_col, target_col=target_col)
    learner = nf.models[0]
    model.predictor = successor(learner.predictor, model.predictor)[0]
    model.exposure |= learner.exposure
    model.train_trajectories = learner.train_trajectories
    model.valid_trajectories = learner.valid_trajectories
    return model


def _typical_length(df: Any, freq: Any, keys: Keys) -> int:
    step = read_step(freq, Style.of(df, keys).polars)
    return int(np.median(Reader(keys, freq, step).history(df, None).lengths))
