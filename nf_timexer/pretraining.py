"""`pretrain`."""

from typing import Any

import numpy as np
from neuralforecast.losses.pytorch import MAE

from nf_timexer.checkpoint.transfer import successor
from nf_timexer.config import checks, defaults
from nf_timexer.config.settings import EXOG_LISTS
from nf_timexer.core import NeuralForecast
from nf_timexer.frames.frequency import read_step
from nf_timexer.frames.history import Reader
from nf_timexer.frames.reading import FrameSchema, Keys, is_frame
from nf_timexer.models.patchtstx import PatchTSTx
from nf_timexer.training.masked_patches import MaskedPatches

OBJECTIVES = ("both", "masked", "forecast")
MASK_RATIO = 0.4


def pretrain(
    model: PatchTSTx,
    df: Any,
    freq: Any,
    *,
    objective: str | None = None,
    mask_ratio: float | None = None,
    max_steps: int | None = None,
    val_size: int | None = None,
    static_df: Any = None,
    id_col: str = "unique_id",
    time_col: str = "ds",
    target_col: str = "y",
) -> PatchTSTx:
    """Train a model on related series, so that a fit on a short series has more to build on.

    The network learns to forecast those series. On request, its encoder first learns to rebuild
    hidden patches. Fit the model next, or pass it to `from_pretrained`.

    Args:
        model: The model to train. It is changed in place, and its learning rate, batch size and
            devices apply.
        df: A pandas or polars frame, or a list of parquet directories. If a frame has none of the
            model's covariates, the network learns from the target alone.
        freq: The frequency, as you give it to `NeuralForecast`.
        objective: "forecast" to learn to forecast, "masked" to rebuild hidden patches, which leaves
            the forecasting head as it was, or "both". By default it is "forecast", or "both" if
            you pass `mask_ratio`.
        mask_ratio: The fraction of a window's patches to hide. By default it is 0.4.
        max_steps: The training steps for each objective. By default they are the model's own.
        val_size: The number of rows to hold out at the end of each series. By default, forecasting
            trains on all rows. Rebuilding is validated on a tenth of a typical series plus the
            horizon, unless that is over half of it or the data is on disk.
        static_df: The static covariates.
        id_col: The column that names the series.
        time_col: The column of times.
        target_col: The column to rebuild and to forecast.

    Returns:
        The model. Its `train_trajectories` and `valid_trajectories` hold the losses of the first
            objective. In rebuilding, filling the patches with the mean scores about 1.
    """
    if not isinstance(model, PatchTSTx):
        raise TypeError(
            f"pretrain takes a PatchTSTx, got {type(model).__name__}. Fit any other model on the "
            "related series, and pass nf.models[0] to its from_pretrained."
        )
    if objective is None:
        objective = "forecast" if mask_ratio is None else "both"
    mask_ratio = MASK_RATIO if mask_ratio is None else mask_ratio
    checks.one_of(OBJECTIVES, objective=objective)
    checks.positive(mask_ratio=mask_ratio)
    checks.fraction(mask_ratio=mask_ratio)
    if val_size is not None:
        checks.whole(0, val_size=val_size)
    keys = Keys(id_col, time_col, target_col)
    shared: dict[str, Any] = {
        **model.hparams,
        "max_steps": model.max_steps if max_steps is None else max_steps,
        "early_stop_patience_steps": -1,  # it was set for the later fit's validation rows
        "alias": f"Pretraining {model!r}",
    }
    covariates = model.config.covariates
    listed = {*covariates.temporal, *covariates.stat}
    if is_frame(df) and static_df is None and not listed & set(df.columns):
        shared |= dict.fromkeys(EXOG_LISTS)

    model_class: Any = type(model)
    stages = []
    if objective != "forecast":
        learner = model_class(**shared | {"loss": MAE(), "valid_loss": None, "linear_share": 0})
        learner.objective = MaskedPatches(mask_ratio)
        _check_patches(model)
        stages.append(
            (learner, _rows_held_out(model, df, freq, keys) if val_size is None else val_size)
        )
    if objective != "masked":
        # The series that the model is meant for will be shorter than these.
        dropout = (
            defaults.LOOKBACK_DROPOUT if model.lookback_dropout is None else model.lookback_dropout
        )
        stages.append((model_class(**shared | {"lookback_dropout": dropout}), val_size or 0))

    predictor, trained = model.predictor, []
    for learner, held_out in stages:
        learner.trainer_kwargs = model.trainer_kwargs
        learner.predictor = successor(predictor, learner.predictor)[0]
        nf = NeuralForecast([learner], freq)
        nf.fit(df, static_df, held_out, id_col=id_col, time_col=time_col, target_col=target_col)
        trained.append(nf.models[0])
        predictor = successor(trained[-1].predictor, model.predictor)[0]
    model.predictor = predictor  # last, so that a failure changes nothing
    model.seen_rows |= trained[0].seen_rows
    model.train_trajectories = trained[0].train_trajectories
    model.valid_trajectories = trained[0].valid_trajectories
    return model


def _check_patches(model: PatchTSTx) -> None:
    if model.input_size <= model.plan.patch_len:
        raise ValueError(
            f"Hiding patches needs more than one: input_size={model.input_size} must be above "
            f"patch_len={model.plan.patch_len}."
        )


def _rows_held_out(model: PatchTSTx, df: Any, freq: Any, keys: Keys) -> int:
    if not is_frame(df):
        return 0
    step = read_step(freq, FrameSchema.of(df, keys).polars)
    typical = int(np.median(Reader(keys, freq, step).history(df, None).lengths))
    rows = model.h + max(typical // 10, 2 * model.plan.patch_len)
    return rows if rows <= typical // 2 else 0
