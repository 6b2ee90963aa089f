"""A model's arguments, grouped by what they are for. Each group checks itself when it is made."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from nf_timexer.config import checks, limits
from nf_timexer.data.bounds import Bounds
from nf_timexer.data.holiday_dates import Holidays
from nf_timexer.data.normalisation import Centre
from nf_timexer.data.table import MASK, WEIGHT
from nf_timexer.layers.encoder import EncoderSize
from nf_timexer.outputs.readouts import readout_for

EXOG_LISTS = ("futr_exog_list", "hist_exog_list", "stat_exog_list", "cat_exog_list")
CENTRES: dict[str | None, Centre | None] = {
    None: None,
    "identity": None,
    "standard": "mean",
    "revin": "mean",
    "minmax": "mean",
    "minmax1": "mean",
    "robust": "median",
    "invariant": "median",
}


@dataclass(frozen=True)
class Architecture:
    """A model's own arguments. `network` takes a `Shape`, `size` and the patch length."""

    network: Callable[..., nn.Module]
    size: EncoderSize
    centre: Centre | None
    patch_len: int | None
    stride: int | None = None

    def __post_init__(self) -> None:
        _steps(patch_len=self.patch_len, stride=self.stride)


@dataclass(frozen=True)
class Covariates:
    futr: tuple[str, ...]
    hist: tuple[str, ...]
    stat: tuple[str, ...]
    categorical: tuple[str, ...]
    cardinalities: Mapping[str, int]
    cat_emb_dim: str | int = "fastai"
    exog_input_size: int | None = None
    dropout: float = 0.0
    calendar: bool = True
    holidays: Holidays | None = None
    series_embedding: bool | None = None
    monotone: tuple[tuple[str, int], ...] = ()

    def __post_init__(self) -> None:
        _steps(exog_input_size=self.exog_input_size)
        checks.fraction(covariate_dropout=self.dropout)
        checks.flags(calendar=self.calendar, **_given(series_embedding=self.series_embedding))
        for column, direction in self.monotone:
            if column not in self.futr or column in self.categorical or direction not in (-1, 1):
                raise ValueError(
                    f"monotone has {column!r}: {direction!r}. Name a numeric column of "
                    "futr_exog_list, with 1 if it raises the target and -1 if it lowers it."
                )
        if isinstance(self.cat_emb_dim, str):
            checks.one_of(["fastai", "sqrt", "half"], cat_emb_dim=self.cat_emb_dim)
        else:
            checks.whole(cat_emb_dim=self.cat_emb_dim)
        listed = Counter([*self.hist, *self.futr, *self.stat])
        for column, count in listed.items():
            if count > 1:
                raise ValueError(
                    f"{column!r} is listed {count} times in hist_exog_list, futr_exog_list and "
                    "stat_exog_list. List it once: a future covariate includes its history."
                )
            if column in (MASK, WEIGHT):
                raise ValueError(f"{column!r} is not a covariate. Take it out of the exog lists.")
        for column in self.categorical:
            if column not in listed:
                raise ValueError(
                    f"cat_exog_list has {column!r}. Add it to hist_exog_list, futr_exog_list or "
                    "stat_exog_list as well."
                )
            count = self.cardinalities.get(column, 1)
            checks.whole(**{f"categorical_cardinalities[{column!r}]": count})

    @property
    def temporal(self) -> tuple[str, ...]:
        return (*self.hist, *self.futr)


@dataclass(frozen=True)
class Training:
    """The arguments that shape no weight, so that they may change between two fits."""

    max_steps: int | None
    learning_rate: float
    num_lr_decays: int
    early_stop_patience_steps: int
    val_monitor: str
    val_check_steps: int
    windows_batch_size: int | None
    inference_windows_batch_size: int | None
    start_padding_enabled: bool
    training_data_availability_threshold: Any
    step_size: int
    lookback_dropout: float | None
    linear_share: float | None
    random_seed: int
    optimizer: type[torch.optim.Optimizer] | None
    optimizer_kwargs: Mapping[str, Any] | None
    lr_scheduler: Any
    lr_scheduler_kwargs: Mapping[str, Any] | None

    def __post_init__(self) -> None:
        inference_size = self.inference_windows_batch_size
        checks.whole(val_check_steps=self.val_check_steps, step_size=self.step_size)
        checks.whole(
            **_given(
                max_steps=self.max_steps,
                windows_batch_size=self.windows_batch_size,
                inference_windows_batch_size=None if inference_size == -1 else inference_size,
            )
        )
        checks.whole(-1, num_lr_decays=self.num_lr_decays)
        checks.whole(-1, early_stop_patience_steps=self.early_stop_patience_steps)
        checks.whole(0, 2**32 - 1, random_seed=self.random_seed)
        checks.positive(learning_rate=self.learning_rate)
        checks.flags(start_padding_enabled=self.start_padding_enabled)
        checks.fraction(**_given(lookback_dropout=self.lookback_dropout))
        checks.share(**_given(linear_share=self.linear_share))

    @property
    def stops_early(self) -> bool:
        return self.early_stop_patience_steps > 0

    @property
    def availability(self) -> tuple[float, float]:
        """The least observed shares of a training window's look-back and horizon."""
        share = self.training_data_availability_threshold
        return (share[0], share[1]) if isinstance(share, list | tuple) else (share, share)


@dataclass(frozen=True)
class Config:
    """All that a user said of one model, apart from the arguments of Lightning's `Trainer`."""

    h: int
    input_size: int | None
    history_size: int | None
    n_series: int | None
    joint: bool
    scaler_type: str | None
    exclude_insample_y: bool
    allow_negative: bool
    bounds: Bounds
    loss: Any  # MAE if the user chose none
    chose_loss: bool
    architecture: Architecture
    covariates: Covariates
    training: Training

    def __post_init__(self) -> None:
        checks.whole(1, limits.MAX_STEPS_IN_WINDOW, h=self.h)
        _steps(input_size=self.input_size, history_size=self.history_size)
        checks.whole(**_given(n_series=self.n_series))
        limits.check_joint_series(self.n_series or 1)
        checks.one_of(CENTRES, scaler_type=self.scaler_type)
        checks.flags(exclude_insample_y=self.exclude_insample_y, allow_negative=self.allow_negative)
        check_losses(self.h, loss=self.loss)
        if self.training.linear_share and not self.mixes:
            cause = (
                "exclude_insample_y. Leave one of them out."
                if self.exclude_insample_y
                else f"this {type(self.loss).__name__}. Leave it out, or use a point or quantile "
                "loss, Normal or StudentT."
            )
            raise ValueError(
                f"linear_share={self.training.linear_share} does not work with {cause}"
            )

    @property
    def mixes(self) -> bool:
        """Whether a regression on the long history shares the forecast."""
        wanted = self.training.linear_share != 0 and not self.exclude_insample_y
        return wanted and readout_for(self.loss).mixes

    def widens(self, loss: Any) -> bool:
        """Whether the intervals of a network with this loss get no say from the regression."""
        readout = readout_for(loss)
        return (
            readout.widens
            and readout.gives_quantiles
            and (not self.mixes or loss.is_distribution_output)
        )

    @property
    def embeds_series(self) -> bool:
        asked = self.covariates.series_embedding
        return self.joint if asked is None else asked

    @property
    def centre(self) -> Centre | None:
        """What the target's windows are centred on, or None to scale by the training rows."""
        own = self.architecture.centre
        return own if own == "last" else CENTRES[self.scaler_type] or own


def encoder_size(
    hidden_size: int, n_heads: int, dropout: float, **layers_and_feed_forward: Any
) -> EncoderSize:
    """The last two come under the names that the model gives them, for the sake of the errors."""
    checks.whole(hidden_size=hidden_size, n_heads=n_heads)
    if hidden_size % n_heads:
        raise ValueError(f"hidden_size={hidden_size} must be a multiple of n_heads={n_heads}.")
    checks.fraction(dropout=dropout)
    (layers_name, layers), (width_name, width) = layers_and_feed_forward.items()
    width = 2 * hidden_size if width is None else width
    checks.whole(1, limits.MAX_LAYERS, **{layers_name: layers})
    checks.whole(**{width_name: width})
    return EncoderSize(hidden_size, n_heads, layers, width, dropout, attention_dropout=dropout)


def check_losses(h: int, **losses: Any) -> None:
    for name, loss in _given(**losses).items():
        if not isinstance(loss, nn.Module) or not hasattr(loss, "is_distribution_output"):
            raise TypeError(
                f"{name} must be an instance from neuralforecast.losses.pytorch, such as MAE(), "
                f"got {loss!r}."
            )
        weights = getattr(loss, "horizon_weight", None)
        if weights is not None and len(weights) != h:
            raise ValueError(f"{name}.horizon_weight has {len(weights)} entries; h={h} needs {h}.")


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _steps(**values: int | None) -> None:
    checks.whole(1, limits.MAX_STEPS_IN_WINDOW, **_given(**values))
