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
from nf_timexer.core.named_models import NamedModel, Run
from nf_timexer.core.state import State
from nf_timexer.data.bounds import Limits
from nf_timexer.data.table import Table
from nf_timexer.data.windows import Columns, Windows, observed_before
from nf_timexer.outputs.paths import LEVELS, changed_mean

# A look-back is far too short with fewer observed points than this fraction of the usual number.
LITTLE_HISTORY = 0.25


def has_point_loss(entry: NamedModel) -> bool:
    """Such a model takes conformal intervals."""
    loss = entry.loss
    return loss.outputsize_multiplier == 1 and not (
        loss.is_distribution_output or isinstance(loss, IMPLICIT_QUANTILES)
    )


def check_levels(models: ModelList, levels: Levels, conformal: bool, summed: bool = False) -> None:
    """Refuse intervals that no model can give, and warn if only some models can."""
    asked = ["-mean column"] * levels.mean + ["interval of a total"] * bool(summed and levels)
    if asked and (lacking := [entry.name for entry in models if not entry.has_mean]):
        warnings.warn(
            f"{lacking} give no {' and no '.join(asked)}. That needs a model of nf_timexer with "
            "the default loss, a loss of several quantiles or a distribution.",
            stacklevel=3,
        )
    if summed:
        return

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


def column_quantiles(models: ModelList, levels: Levels) -> dict[str, float | None]:
    """The quantile of each forecast column that is one, and None for a mean."""
    asked = [*levels.suffixes(), *levels.suffixes(conformal=True)]
    quantiles = dict[str, float | None]({f"{entry.name}-mean": None for entry in models})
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

    @cached_property
    def _runs(self) -> dict[str, Run]:
        return {}

    def _run(self, entry: NamedModel) -> Run:
        if entry.name not in self._runs:
            self._runs.clear()  # models are asked one after another
            arguments = self.scaled, self.windows, self.state.vocabularies, self.options
            self._runs[entry.name] = entry.run(*arguments)
        return self._runs[entry.name]

    def of(self, entry: NamedModel, quantiles: Sequence[float] | None = None) -> np.ndarray:
        """What `NamedModel.forecast` gives, in the target's unit."""
        if entry.is_plain:
            values = self._run(entry).columns(quantiles)
        else:
            vocabularies = self.state.vocabularies
            values = entry.forecast(
                self.scaled, self.windows, quantiles, vocabularies, self.options
            )
        return values if self.scaled.has_own_units else self._clipped(entry, self._unscaled(values))

    def mean(self, entry: NamedModel) -> np.ndarray:
        """`windows h`, for a model that `has_mean`."""
        run = self._run(entry)
        if self.scaled.has_own_units:
            return run.mean()
        quantiles = run.columns(LEVELS)[..., 1 : 1 + len(LEVELS)]
        # The mean was learnt from values above the floor, so only the user's bounds move it.
        mean = changed_mean(run.mean(), quantiles, self._unscaled, self._bounds(entry))
        return mean.clip(*self.limits(entry)).astype(mean.dtype)

    def additive(self, entry: NamedModel) -> np.ndarray:
        """What a total sums: the mean, or else the point forecast."""
        if entry.has_mean:
            return self.mean(entry)
        levels = entry.loss.quantiles if isinstance(entry.loss, FIXED_QUANTILES) else np.zeros(1)
        return self.of(entry)[..., int(abs(levels - 0.5).argmin())]

    def limits(self, entry: NamedModel) -> Limits:
        """`windows h`: the user's bounds, and the floor where it lies between them."""
        low, high = self._bounds(entry)
        return Limits(entry.floor(self.table, self.windows)[:, None].clip(low, high), high)

    def _bounds(self, entry: NamedModel) -> Limits:
        cutoffs = self.windows.cutoffs(self.table, False)
        return Limits(*(x[:, 0] for x in entry.bounds.at(self.table, cutoffs, self.windows.h)))

    def _unscaled(self, values: np.ndarray) -> np.ndarray:
        return self.state.scalers.unscale(self.table, values, self.windows.series)

    def _clipped(self, entry: NamedModel, values: np.ndarray) -> np.ndarray:
        """Again, as the model sees neither unscaled values nor conformal bounds."""
        loss = entry.loss
        parameters = len(loss.param_names) if getattr(loss, "return_params", False) else 0
        forecasts = values[..., : values.shape[-1] - parameters]
        forecasts[:] = self.limits(entry).clip(forecasts)
        return values

    def with_quantiles(self, entry: NamedModel, quantiles: Sequence[float]) -> np.ndarray:
        """The point forecast, these quantiles and any parameters."""
        if (conformal := self.state.conformal) is None or not has_point_loss(entry):
            return self.of(entry, quantiles)
        point = self.of(entry)[..., 0]
        bounds = conformal.bounds(entry.name, self.table, self.windows, point, quantiles)
        return self._clipped(entry, np.dstack([point, bounds]))

    def columns(self, models: ModelList, levels: Levels) -> Columns:
        columns = Columns()
        for entry in models:
            columns |= {entry.name + suffix: x for suffix, x in self._named(entry, levels).items()}
            if levels.mean and entry.has_mean:
                columns[f"{entry.name}-mean"] = self.mean(entry)
        return columns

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
