"""The levels or quantiles that a call asks for, and the names of their columns."""

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real
from typing import Any

from neuralforecast.utils import level_to_quantiles

from nf_timexer.config import checks


@dataclass(frozen=True)
class Levels:
    """`quantiles` are in rising order. `levels` is empty if the user named quantiles."""

    quantiles: tuple[float, ...] = ()
    levels: tuple[float, ...] = ()
    mean: bool = False  # whether that is asked for too

    @classmethod
    def read(cls, level: Any, quantiles: Any, mean: bool = False) -> Levels:
        checks.flags(mean=mean)
        if level is not None and quantiles is not None:
            raise ValueError("Both level and quantiles were given. Pass only one of them.")
        levels = _numbers("level", level, 100)
        bounds = sorted(level_to_quantiles(levels) + [0.5] * (0 in levels))  # both ends of level 0
        return cls(tuple(bounds) or _numbers("quantiles", quantiles, 1), levels, mean)

    def __bool__(self) -> bool:
        return bool(self.quantiles)

    def suffixes(self, conformal: bool = False) -> list[str]:
        """NeuralForecast spells those of conformal intervals a little differently."""
        if not self.levels:
            return [f"{'-' if conformal else '_'}ql{quantile}" for quantile in self.quantiles]
        names = [f"{level:g}" for level in self.levels]
        return [*(f"-lo-{name}" for name in reversed(names)), *(f"-hi-{name}" for name in names)]


def _numbers(name: str, values: Any, limit: int) -> tuple[float, ...]:
    if values is None:
        return ()
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise TypeError(f"{name} must be a list of numbers, got {values!r}.")
    values = list(values)
    numbers = all(isinstance(value, Real) and 0 <= float(value) < limit for value in values)
    if not numbers or (name == "quantiles" and 0 in values):
        raise ValueError(
            "Quantiles must lie between 0 and 1, and levels between 0 and 100, but the call has "
            f"{name}={values}."
        )
    return tuple(sorted(set(values)))
