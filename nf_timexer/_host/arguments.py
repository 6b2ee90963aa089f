"""Checks of constructor arguments. Each error names the argument, its value and the fix."""

import difflib
import inspect
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any

import numpy as np
import pytorch_lightning as pl
from neuralforecast import NeuralForecast
from neuralforecast.tsdataset import BaseTimeSeriesDataset
from torch import nn
from torch.utils.data import DataLoader

from nf_timexer._host import limits
from nf_timexer._host.readouts import readout_for
from nf_timexer.layers.encoder import EncoderSize

TRAINER_ARGUMENTS = frozenset(inspect.signature(pl.Trainer).parameters) - {"max_epochs"}
PRECISIONS = ("32", "32-true", "bf16", "bf16-mixed", "16", "16-mixed", "None")
RESERVED_COLUMNS = ("available_mask", "sample_weight")
LOADER_KEYWORDS = inspect.signature(DataLoader).parameters.keys()


def whole(minimum: int = 1, maximum: float = float("inf"), /, **values: Any) -> None:
    for name, value in values.items():
        if isinstance(value, bool) or not isinstance(value, Integral):
            raise TypeError(f"{name} must be a whole number, got {value!r}.")
        if int(value) < minimum:
            raise ValueError(f"{name} must be at least {minimum}, got {value}.")
        if int(value) > maximum:
            raise ValueError(f"{name} must be at most {maximum:,}, got {value:,}.")


def fraction(**values: Any) -> None:
    for name, value in values.items():
        if not isinstance(value, Real) or not 0 <= float(value) < 1:
            raise ValueError(f"{name} must be at least 0 and below 1, got {value!r}.")


def positive(**values: Any) -> None:
    for name, value in values.items():
        if not isinstance(value, Real) or not 0 < float(value) < float("inf"):
            raise ValueError(f"{name} must be a number above 0, got {value!r}.")


def flags(**values: Any) -> None:
    for name, value in values.items():
        if not isinstance(value, bool | np.bool_):
            raise TypeError(f"{name} must be True or False, got {value!r}.")


def one_of(choices: Collection[Any], /, **values: Any) -> None:
    for name, value in values.items():
        if value not in list(choices):
            raise ValueError(f"{name} must be one of {list(choices)}, got {value!r}.")


def encoder_size(
    hidden_size: int, n_heads: int, dropout: float, **layers_and_feed_forward: Any
) -> EncoderSize:
    """The last two come under the names that the model gives them, for the sake of the errors."""
    whole(hidden_size=hidden_size, n_heads=n_heads)
    if hidden_size % n_heads:
        raise ValueError(f"hidden_size={hidden_size} must be a multiple of n_heads={n_heads}.")
    fraction(dropout=dropout)
    (layers_name, layers), (width_name, width) = layers_and_feed_forward.items()
    width = 2 * hidden_size if width is None else width
    whole(1, limits.MAX_LAYERS, **{layers_name: layers})
    whole(**{width_name: width})
    return EncoderSize(hidden_size, n_heads, layers, width, dropout, attention_dropout=dropout)


def joint_dataset(dataset: Any, n_series: int | None, model: str) -> None:
    if not isinstance(dataset, BaseTimeSeriesDataset):
        raise ValueError(
            f"{model} is a joint model, and Spark splits the series between workers. Use TimeXer "
            "or PatchTSTx without n_series, or pass a pandas or polars frame."
        )
    if n_series not in (None, len(dataset)):
        raise ValueError(
            f"n_series={n_series}, but the data has {len(dataset)} series. Pass all the series "
            "that the model is for, correct n_series, or leave it out."
        )
    limits.check_joint_series(len(dataset))


def loader_keywords(keywords: Mapping[str, Any]) -> None:
    """`nf.predict` hands over every keyword that it does not know, typos included."""
    for name in keywords.keys() - LOADER_KEYWORDS:
        known = inspect.signature(NeuralForecast.predict).parameters
        raise TypeError(f"predict has no argument {name!r}.{suggestion(name, known)}")


def suggestion(name: str, known: Iterable[Any]) -> str:
    close = difflib.get_close_matches(name, [str(other) for other in known], 1)
    return f" Did you mean {close[0]!r}?" if close else ""


def trainer_keywords(keywords: Mapping[str, Any], model: type) -> None:
    for name in keywords.keys() - TRAINER_ARGUMENTS:
        known = [*inspect.signature(model).parameters, *TRAINER_ARGUMENTS]
        raise TypeError(
            f"{model.__name__} has no argument {name!r} (given {keywords[name]!r})."
            f"{suggestion(name, known)} See help({model.__name__})."
        )
    one_of(PRECISIONS, precision=str(keywords.get("precision")))


def column_list(name: str, columns: Any) -> list[str]:
    if columns is None:
        return []
    if isinstance(columns, str | set | frozenset) or not isinstance(columns, Iterable):
        fix = sorted(columns) if isinstance(columns, set | frozenset) else [columns]
        raise TypeError(f"{name} must be a list of column names, got {columns!r}. Write {fix!r}.")
    return list(columns)


def covariates(
    hist: list[str],
    futr: list[str],
    stat: list[str],
    cat: list[str],
    cardinalities: Mapping[str, int],
) -> None:
    listed = Counter([*hist, *futr, *stat])
    for column, count in listed.items():
        if count > 1:
            raise ValueError(
                f"{column!r} is listed {count} times in hist_exog_list, futr_exog_list and "
                "stat_exog_list. List it once: a future covariate includes its history."
            )
        if column in RESERVED_COLUMNS:
            raise ValueError(f"{column!r} is not a covariate. Take it out of the exog lists.")
    for column in cat:
        if column not in listed:
            raise ValueError(
                f"cat_exog_list has {column!r}. Add it to hist_exog_list, futr_exog_list or "
                "stat_exog_list as well."
            )
        if column not in cardinalities:
            raise ValueError(
                f"cat_exog_list has {column!r}. Give its number of categories, as in "
                f"categorical_cardinalities={{{column!r}: df[{column!r}].nunique()}}."
            )
        whole(**{f"categorical_cardinalities[{column!r}]": cardinalities[column]})


def loss_instances(h: int, **losses: Any) -> None:
    for name, loss in losses.items():
        if not isinstance(loss, nn.Module) or not hasattr(loss, "is_distribution_output"):
            raise TypeError(
                f"{name} must be an instance from neuralforecast.losses.pytorch, such as MAE(), "
                f"got {loss!r}."
            )
        weights = getattr(loss, "horizon_weight", None)
        if weights is not None and len(weights) != h:
            raise ValueError(f"{name}.horizon_weight has {len(weights)} entries; h={h} needs {h}.")


def linear_share(share: Any, loss: Any) -> None:
    fraction(linear_share=share)
    if share and readout_for(loss).centre_loss() is None:
        raise ValueError(
            f"linear_share={share} does not work with this {type(loss).__name__}. Leave it out, or "
            "use a point loss such as MAE, quantiles that include 0.5, Normal or StudentT."
        )


def alias(value: Any) -> None:
    if value is not None and (not isinstance(value, str) or not value or set(value) & set("/\\")):
        raise ValueError(
            "alias names a column and a saved file, so it must be text without slashes, got "
            f"{value!r}."
        )


def columns_present(dataset: Any, hist: list[str], futr: list[str], stat: list[str]) -> None:
    """Check the exog lists against one of the host's data sets."""
    temporal = list(dataset.temporal_cols)
    static = [] if dataset.static_cols is None else list(dataset.static_cols)
    for argument, wanted, frame, present in [
        ("hist_exog_list", hist, "df", temporal),
        ("futr_exog_list", futr, "df", temporal),
        ("stat_exog_list", stat, "static_df", static),
    ]:
        for column in wanted:
            if column not in present:
                found = f"has {present[:20]}" if present else "was not passed"
                raise ValueError(
                    f"{argument} has {column!r}, which is not in {frame} ({frame} {found})."
                    f"{suggestion(str(column), present)}"
                )
    target = getattr(dataset, "target_col", None) or temporal[dataset.y_idx]
    if target in futr:
        raise ValueError(
            f"futr_exog_list has the target {target!r}, which would show the model its answer. "
            "Take it out."
        )


@contextmanager
def host_errors() -> Iterator[None]:
    """The host refuses some arguments with a bare `Exception`, which callers cannot single out."""
    try:
        yield
    except Exception as error:
        if type(error) is not Exception:
            raise
        raise ValueError(str(error)) from None
