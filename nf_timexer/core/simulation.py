"""Sample paths of one model, for `simulate` and for the intervals of totals."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from neuralforecast.utils import DEFAULT_QUANTILE_GRID

from nf_timexer._neuralforecast.container import FIXED_QUANTILES
from nf_timexer.core.forecasting import Forecasts, has_point_loss
from nf_timexer.core.named_models import NamedModel
from nf_timexer.core.newcomers import STAND_INS, Newcomers
from nf_timexer.frames.frequency import steps_from
from nf_timexer.frames.slicing import times_of
from nf_timexer.frames.statics import labelled
from nf_timexer.outputs import paths
from nf_timexer.outputs.dependence import Copula
from nf_timexer.outputs.paths import Marginals


@dataclass(frozen=True)
class Simulation:
    """The paths of the wanted windows, and then of any new ids. `grid` may be empty."""

    forecasts: Forecasts
    newcomers: Newcomers | None
    entry: NamedModel
    count: int
    seed: int | None
    grid: Sequence[float] = ()

    def paths(self, method: str | None) -> np.ndarray:
        """`windows count h`, by one of NeuralForecast's methods or from the model's errors."""
        rows = np.arange(len(self.sources))
        if method is None and self.entry.dependence:
            values = self.draw(rows)
        else:
            drawn = [self._by_name(part, method or "gaussian_copula") for part in self.parts]
            values = np.concatenate(drawn)[self.sources, np.arange(self.count)]
        if not self.entry.dependence:
            return values
        return self.marginals.finished(values, self.sources, self.rng)

    def draw(self, rows: np.ndarray) -> np.ndarray:
        """`rows count h`, before counts are rounded. Ask for each row once."""
        sources = self.sources[rows]
        return self.marginals.at(self.copula.scores(sources[:, 0]), sources)

    @cached_property
    def parts(self) -> list[Forecasts]:
        return [self.forecasts, *([self.newcomers.stand_ins] if self.newcomers else [])]

    @cached_property
    def sources(self) -> np.ndarray:
        """The window of `parts` that each path is of. A new id takes its stand-ins in turn."""
        own = np.arange(len(self.forecasts.windows.series))[:, None]
        if not self.newcomers:
            return own
        turns = (STAND_INS * (np.arange(self.count) + 0.5) / self.count).astype(int)
        new = len(own) + STAND_INS * np.arange(len(self.newcomers.ids))[:, None] + turns
        return np.vstack([own.repeat(self.count, 1), new])

    @cached_property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    @cached_property
    def copula(self) -> Copula:
        assert self.entry.dependence
        return self.marginals.copula(self.entry.dependence, self.count, self.rng)

    @cached_property
    def marginals(self) -> Marginals:
        own, *new = map(self._marginals, self.parts)
        if not new:
            return own
        # Stand-ins were moved to other levels, so their own values are no longer whole.
        return own.followed_by(replace(new[0], is_count=new[0].is_count | own.is_count.all()))

    def _marginals(self, forecasts: Forecasts) -> Marginals:
        table, windows = forecasts.table, forecasts.windows
        starts, column = times_of(table)[windows.first_rows(table)], windows.wanted.nonzero()[1]
        steps = steps_from(starts[[starts.argmin()]], table.step, 0 * column, starts)[0]
        latest = np.zeros(column.max() + 1, np.int64)
        np.maximum.at(latest, column, steps)
        levels, values = self._quantiles(forecasts, paths.LEVELS)
        return Marginals.of(
            table,
            windows,
            paths.regridded(values, levels),
            forecasts.limits(self.entry),
            latest[column] - steps,
            {name: labelled(table, name, x) for name, x in table.static.items()},
        )

    def _by_name(self, forecasts: Forecasts, method: str) -> np.ndarray:
        levels, values = self._quantiles(forecasts, DEFAULT_QUANTILE_GRID)
        table = forecasts.table
        return paths.neuralforecast_paths(levels, values, table, self.count, self.seed, method)

    def _quantiles(
        self, forecasts: Forecasts, usual: list[float]
    ) -> tuple[list[float], np.ndarray]:
        """Rising levels, and their `windows h levels` values."""
        entry, levels = self.entry, list(self.grid or usual)
        if entry.gives_quantiles or (forecasts.state.conformal and has_point_loss(entry)):
            values = forecasts.with_quantiles(entry, levels)[..., 1 : len(levels) + 1]
            return levels, np.ascontiguousarray(values)
        if isinstance(entry.loss, FIXED_QUANTILES):
            return sorted(entry.loss.quantiles.tolist()), np.sort(forecasts.of(entry))
        raise ValueError(
            f"{entry.name} has the point loss {type(entry.loss).__name__}. To simulate, pass "
            "prediction_intervals to fit, or train with MQLoss."
        )
