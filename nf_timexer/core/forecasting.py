"""From fitted models and windows to named columns of forecasts."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from nf_timexer._neuralforecast.container import FIXED_QUANTILES, IMPLICIT_QUANTILES
from nf_timexer.core.levels import Levels
from nf_timexer.core.model_list import ModelList
from nf_timexer.core.named_models import NamedModel
from nf_timexer.core.state import State
from nf_timexer.data.table import Table
from nf_timexer.data.windows import Columns, Windows, observed_before

# A look-back is far too short with fewer observed points than this fraction of the usual number.
LITTLE_HISTORY = 0.25


def has_point_loss(entry: NamedModel) -> bool:
    """Such a model takes conformal intervals."""
    loss = entry.loss
    return loss.outputsize_multiplier == 1 and not (
        loss.is_distribution_output or isinstance(loss, IMPLICIT_QUANTILES)
    )


def check_levels(models: ModelList, levels: Levels, conformal: bool) -> None:
    """Refuse intervals that no model can give, and warn if only some models can."""

    def gives_them(entry: NamedModel) -> bool:
        has_them = set(levels.suffixes()) <= set(entry.loss.output_names)
        return entry.gives_quantiles or has_them or (conformal and has_point_loss(entry))

    if levels and (unable := [entry.name for entry in models if not gives_them(entry)]):
        problem = (
            f"The loss of {unable} does not give the level or quantiles asked for. Use an MQLoss "
            "that has them, or a point loss with prediction_intervals in fit. The default loss of "
            "nf_timexer's models gives any level."
        )
        if len(unable) == len(models.entries):
            raise ValueError(problem)
        warnings.warn(problem, stacklevel=2)


def column_quantiles(models: ModelList, levels: Levels) -> dict[str, float]:
    """The quantile of each forecast column that is one."""
    asked = [*levels.suffixes(), *levels.suffixes(conformal=True)]
    quantiles = dict[str, float]()
    for entry in models:
        loss = entry.loss
        own = loss.output_names[loss.is_distribution_output :], getattr(loss, "quantiles", [])
        pairs = [*zip(*own, strict=False), *zip(asked, 2 * levels.quantiles, strict=True)]
        quantiles |= {entry.name + suffix: float(quantile) for suffix, quantile in pairs}
    return quantiles


@dataclass(frozen=True)
class Forecasts:
    """The forecasts of some windows of a table. The state's scalers must be this table's."""

    state: State
    table: Table
    windows: Windows
    options: Mapping[str, Any] = field(default_factory=dict)

    @cached_property
    def scaled(self) -> Table:
        return self.state.scalers.scale(self.table)

    def of(self, entry: NamedModel, quantiles: Sequence[float] | None = None) -> np.ndarray:
        """What `NamedModel.forecast` gives, in the target's unit."""
        state, windows = self.state, self.windows
        values = entry.forecast(self.scaled, windows, quantiles, state.vocabularies, self.options)
        if self.table.target not in state.scalers.temporal:
            return values
        return self._floored(entry, state.scalers.unscale(self.table, values, windows.series))

    def _floored(self, entry: NamedModel, values: np.ndarray) -> np.ndarray:
        """Clip at zero again, as the model sees neither unscaled values nor conformal bounds."""
        loss, floor = entry.loss, entry.floor(self.table, self.windows)
        parameters = len(loss.param_names) if getattr(loss, "return_params", False) else 0
        forecasts = values[..., : values.shape[-1] - parameters]
        forecasts[:] = forecasts.clip(floor[:, None, None])
        return values

    def with_quantiles(self, entry: NamedModel, quantiles: Sequence[float]) -> np.ndarray:
        """The point forecast, these quantiles and any parameters."""
        if (conformal := self.state.conformal) is None or not has_point_loss(entry):
            return self.of(entry, quantiles)
        point = self.of(entry)[..., 0]
        bounds = conformal.bounds(entry.name, self.table, self.windows, point, quantiles)
        return self._floored(entry, np.dstack([point, bounds]))

    def columns(self, models: ModelList, levels: Levels) -> Columns:
        return {
            entry.name + suffix: values
            for entry in models
            for suffix, values in self._named(entry, levels).items()
        }

    def _named(self, entry: NamedModel, levels: Levels) -> Columns:
        loss, conformal = entry.loss, self.state.conformal is not None and has_point_loss(entry)
        implicit = isinstance(loss, IMPLICIT_QUANTILES)
        if not levels or not (conformal or entry.gives_quantiles):
            names = ["_ql0.5"] if implicit else loss.output_names
            return dict(zip(names, np.moveaxis(self.of(entry), -1, 0), strict=False))
        asked = dict(zip(levels.suffixes(conformal), levels.quantiles, strict=True))
        if fixed := isinstance(loss, FIXED_QUANTILES):  # its own columns come too
            asked = dict(zip(loss.output_names, loss.quantiles.tolist(), strict=True)) | asked
        quantiles = sorted(set(asked.values()))
        point, *rest = np.moveaxis(self.with_quantiles(entry, quantiles), -1, 0)
        named = {} if fixed or implicit else {"": point}
        named |= {suffix: rest[quantiles.index(quantile)] for suffix, quantile in asked.items()}
        parameters = rest[len(quantiles) :]
        return named | dict(zip(loss.param_names if parameters else [], parameters, strict=True))

    def warn_of_little_history(self, models: ModelList) -> None:
        lookback, rows = max(entry.input_size for entry in models), self.windows.rows[:, :1]
        seen = np.diff(observed_before(self.table, np.hstack([rows - lookback, rows])))[:, 0]
        usual = min(lookback, self.state.typical_length or lookback)
        if len(short := np.flatnonzero(seen < LITTLE_HISTORY * usual)):
            warnings.warn(
                f"Series {self.table.named(short)} have far too little history: as few as "
                f"{seen.min()} observed rows, where the models read {usual}. Their forecasts are "
                "little more than a guess, so pass more of their history if you have it.",
                stacklevel=2,
            )
