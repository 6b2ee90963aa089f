"""The totals that a call asks for with `sum_by` and `sum_over`."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from nf_timexer.core import inputs
from nf_timexer.core.forecasting import Forecasts
from nf_timexer.core.levels import Levels
from nf_timexer.core.model_list import ModelList
from nf_timexer.core.named_models import NamedModel
from nf_timexer.core.newcomers import Newcomers
from nf_timexer.core.simulation import Simulation
from nf_timexer.core.state import State
from nf_timexer.data.table import Table
from nf_timexer.data.windows import Columns, Windows, observed_before
from nf_timexer.frames.reading import FrameSchema
from nf_timexer.frames.slicing import covering, steps_behind, times_of
from nf_timexer.frames.vintages import CUTOFF
from nf_timexer.totals.grouping import Grouping, Totals
from nf_timexer.totals.intervals import path_count, total_quantiles
from nf_timexer.totals.labels import read_groups


@dataclass(frozen=True, eq=False)
class Sums:
    """`groups` has the row of `labels` of each id that is forecast. `gap` steps are skipped."""

    grouping: Grouping
    groups: np.ndarray
    labels: pd.DataFrame
    gap: int = 0

    @classmethod
    def read(
        cls,
        grouping: Grouping,
        state: State,
        schema: FrameSchema,
        tables: list[Table],
        ids: pd.Index,
        frames: tuple[Any, ...],
    ) -> Sums:
        """`frames` are the user's, with `static_df` first."""
        stored = inputs.known_static(state)
        return cls(grouping, *read_groups(grouping.by, schema.keys, ids, tables, frames, stored))

    def ends(self, table: Table) -> np.ndarray:
        """The row of each series at which its group ends, so that a group shares its cutoffs."""
        if self.grouping.by is None:
            return table.lengths
        behind = pd.Series(steps_behind(table))
        return table.lengths + (behind - behind.groupby(self.groups).transform("min")).to_numpy()

    def complete(self, table: Table, windows: Windows) -> Windows:
        """A backtest's windows, less those in which a series of the group has nothing to score."""
        started = observed_before(table, windows.rows) > 0
        stops = np.minimum(windows.rows[:, -1] + windows.h, self.ends(table))
        if (ended := table.lengths < stops).any():
            warnings.warn(
                f"Series {table.named(np.flatnonzero(ended))} end before others of their group, "
                "so its totals leave out the later times. To keep those, drop these series or add "
                "their rows.",
                stacklevel=3,
            )
        lacking = np.zeros((len(self.labels), windows.rows.shape[1]), bool)
        np.logical_or.at(lacking, self.groups, started & ~windows.wanted)
        windows = replace(windows, wanted=windows.wanted & ~lacking[self.groups])
        if not windows.wanted.any() or np.isnan(self._actual(table, windows)[1]).all():
            raise ValueError(
                "The backtest has no total to score, since each would have an unobserved row or "
                "cover only part of a period. Choose other cutoffs, groups or periods."
            )
        return windows

    def totals(self, table: Table, groups: np.ndarray, rows: np.ndarray) -> Totals:
        """Of some windows' groups, and the rows of their horizons."""
        times = times_of(table).take(rows[:, self.gap :].ravel())
        return Totals.of(groups, times, table.step, self.grouping.over)

    def columns(
        self,
        totals: Totals,
        forecasts: Forecasts,
        new: Newcomers | None,
        models: ModelList,
        levels: Levels,
    ) -> dict[str, np.ndarray]:
        columns = {}
        for entry in models:
            values = forecasts.additive(entry)
            if new:
                pooled = new.pooled(new.stand_ins.additive(entry), None if entry.has_mean else 0.5)
                values = np.vstack([values, pooled])
            columns[entry.name] = point = totals.sum(values)
            if levels and entry.has_mean:
                bounds = _intervals(totals, point, forecasts, new, entry, levels)
                columns |= zip((entry.name + x for x in levels.suffixes()), bounds, strict=True)
            if levels.mean and entry.has_mean:
                columns[f"{entry.name}-mean"] = point.copy()
        return columns

    def frame(self, schema: FrameSchema, groups: np.ndarray, columns: dict[str, Any]) -> Any:
        if clashes := [name for name in self.labels if name in columns]:
            raise ValueError(f"sum_by has {clashes[0]!r}, which the result needs too. Rename it.")
        return schema.frame({**self.labels.take(groups).reset_index(drop=True), **columns})

    def on_steps(self, forecasts: Forecasts, models: ModelList, levels: Levels) -> Columns:
        """Each total at all its steps, so that a backtest can join its parts as it usually does."""
        totals, _ = self._actual(forecasts.table, forecasts.windows)
        columns = self.columns(totals, forecasts, None, models, levels)
        return {name: np.append(x, np.nan)[totals.numbers] for name, x in columns.items()}

    def beside_actuals(
        self, table: Table, windows: Windows, columns: Columns, schema: FrameSchema
    ) -> Any:
        """The frame of what `on_steps` gave, for the totals whose rows were all observed."""
        table = covering(table, windows)
        totals, actual = self._actual(table, windows)
        kept = ~np.isnan(actual)
        cells = np.unique(totals.numbers, return_index=True)[1][-len(totals) :][kept]
        window = cells // totals.numbers.shape[1]
        found = {
            schema.keys.time: totals.times[kept],
            CUTOFF: times_of(table).take(windows.first_rows(table)[window] - 1),
            **{name: values.ravel()[cells] for name, values in columns.items()},
            schema.keys.target: actual[kept],
        }
        return self.frame(schema, self.groups[windows.series[window]], found)

    def _actual(self, table: Table, windows: Windows) -> tuple[Totals, np.ndarray]:
        """A backtest's totals, by group and then cutoff, and their targets."""
        table, (series, column) = covering(table, windows), windows.wanted.nonzero()
        groups, rows = self.groups[series] * windows.rows.shape[1] + column, windows.horizons(table)
        totals = self.totals(table, groups, rows)
        return totals, totals.sum(table.columns[table.target][rows])


def _intervals(
    totals: Totals,
    means: np.ndarray,
    forecasts: Forecasts,
    new: Newcomers | None,
    entry: NamedModel,
    levels: Levels,
) -> np.ndarray:
    """`levels totals`. The seed is the model's, so the same call gives the same intervals."""
    count = path_count(len(totals.numbers), forecasts.windows.h)
    simulation = Simulation(forecasts, new, entry, count, entry.trained.random_seed)
    marginals, windows = simulation.marginals, simulation.sources[:, 0]
    low, high = totals.sum(marginals.low[windows]), totals.sum(marginals.high[windows])
    values = total_quantiles(totals, simulation.draw, count, means, low, levels.quantiles).T
    fractions = totals.sum(
        np.broadcast_to(~marginals.is_count[windows, None], totals.numbers.shape)
    )
    return np.where(fractions, values, values.round()).clip(low, high)
