"""A backtest's rows, placed in the history that came before them."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from nf_timexer.core import inputs
from nf_timexer.core.model_list import ModelList
from nf_timexer.data.layout import Layout
from nf_timexer.data.panel import Panel
from nf_timexer.data.table import Cutoffs, Table
from nf_timexer.frames import merging
from nf_timexer.frames.columns import ranks
from nf_timexer.frames.frequency import steps_from
from nf_timexer.frames.reading import FrameSchema, read_cells
from nf_timexer.frames.slicing import times_of
from nf_timexer.frames.vintages import CUTOFF, read_cutoffs
from nf_timexer.inference.naive import seasonal_naive

WINDOWS_AT_ONCE = 1024


@dataclass(frozen=True, eq=False)
class BacktestRows:
    """Each array has a value for each row of the backtest, in its order.

    Attributes:
        table: The target's history, with the backtest's actual values in it.
        series: Positions in the table.
        starts: The first row of each row's horizon, counted from its series' start.
        steps: How far each row lies after its cutoff.
        actual: The target.
    """

    table: Table
    series: np.ndarray
    starts: np.ndarray
    steps: np.ndarray
    actual: np.ndarray

    @classmethod
    def read(cls, nf: Any, backtest: Any, df: Any) -> BacktestRows:
        state, keys = nf.state, nf.state.schema.keys
        if df is None and state.history is None:
            raise ValueError("nf stores no data. Pass the history that was backtested as df.")
        schema = state.schema if df is None else FrameSchema.of(df, keys)
        reader = inputs.reader_for(ModelList(nf.models), state, nf.freq, schema)
        reader = replace(reader, future=(), historic=(), static=(), joint=False)
        table = inputs.read_history(reader, state, df, None)
        table = replace(table, columns={table.target: table.columns[table.target]})

        if len(table) > 1 and keys.id not in getattr(backtest, "columns", [keys.id]):
            raise ValueError(
                f"backtest has no column {keys.id!r}. A report is of single series and steps, so "
                "backtest without sum_by and sum_over."
            )
        if CUTOFF not in getattr(backtest, "columns", [CUTOFF]):
            raise ValueError("backtest has no column 'cutoff'. Pass what cross_validation returns.")
        cells = read_cells(backtest, "backtest", [*keys, CUTOFF], {}, (), table.ids)
        cutoffs = read_cutoffs(table, cells.pop(CUTOFF), "backtest")
        rows = merging.read_further(table, cells, keys, "backtest", "")
        rows, unknown = merging.of_known_series(table, rows)
        if len(unknown):
            raise ValueError(
                f"The history lacks the backtest's series {unknown[:10].tolist()}. Pass the frame "
                "that was backtested as df."
            )
        firsts = times_of(table)[table.indptr[:-1]]
        places, off_grid = steps_from(firsts, table.step, rows.series, rows.times)
        last, between = steps_from(firsts, table.step, rows.series, cutoffs)
        if len(odd := np.flatnonzero(off_grid | between | (last >= places) | (last < 0))):
            raise ValueError(
                f"backtest has {rows.describe(odd)}, whose times or cutoffs do not fit the "
                "history. Pass the frame that was backtested as df."
            )
        whole = merging.continued(table, rows, places + 1 - table.lengths[rows.series])
        result = cls(whole, rows.series, last + 1, places - last, rows.columns[keys.target])
        result._check_history(table)
        return result

    def _check_history(self, given: Table) -> None:
        """After a fit, an object keeps that fit's data, which may not be what was backtested."""
        places, lengths = self.starts + self.steps - 1, given.lengths[self.series]
        stored = given.columns[given.target].take(given.indptr[self.series] + places, mode="clip")
        differs = (places < lengths) & (abs(stored - self.actual) > 1e-5 * abs(self.actual))
        cutoffs = self.table.indptr[self.series] + self.starts - 1
        unknown = (self.starts > lengths) & np.isnan(self.table.columns[given.target][cutoffs])
        for problem, found in [
            ("has other values than the backtest", differs),
            ("ends before some cutoffs", unknown),
        ]:
            if found.any():
                warnings.warn(
                    f"The history of {given.named(np.unique(self.series[found]))} {problem}, which "
                    "distorts the naive forecast. Pass the frame that was backtested as df.",
                    stacklevel=4,
                )

    def _windows(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each window's first row in the table and in the backtest, and each row's window."""
        firsts = self.table.indptr[self.series] + self.starts
        return np.unique(firsts, return_index=True, return_inverse=True)

    def naive(self, period: int, quantiles: list[float]) -> np.ndarray:
        """`rows, quantiles`."""
        (firsts, one_row, window), h = self._windows(), int(self.steps.max())
        panel = Panel(self.table, Layout(h, 1, 1, joint=False))
        cutoffs = Cutoffs(self.series[one_row, None], firsts[:, None])
        parts = cutoffs.split(WINDOWS_AT_ONCE)
        values = np.concatenate([seasonal_naive(panel, x, h, period, quantiles) for x in parts])
        return values[window, 0, self.steps - 1]

    def scales(self, period: int) -> np.ndarray:
        """Each series' mean absolute change over a season before its first cutoff, or NaN.

        Where there is none, all its rows count, and failing that the change over one step.
        """
        table, stop = self.table, self.table.lengths
        np.minimum.at(stop, self.series, self.starts)
        target, scales = table.columns[table.target], np.full(len(table), np.nan)
        for lag, end in [(period, stop), (period, table.lengths), (1, table.lengths)]:
            counts = (end - lag).clip(0) * np.isnan(scales)
            series = np.arange(len(table)).repeat(counts)
            rows = table.indptr[series] + ranks(counts)
            changes = pd.Series(abs(target[rows + lag].astype(float) - target[rows]))
            means = changes.groupby(series).mean()
            scales[means.index] = means.where(means > 0)
        return scales

    def describe(self) -> str:
        rows = self.table.indptr[self.series] + self.starts + self.steps - 1
        times = times_of(self.table)[rows]
        first, last = (
            f"{t:%Y-%m-%d}" if hasattr(t, "day") else t for t in (times.min(), times.max())
        )
        count = len(self._windows()[0])
        return (
            f"{count:,} forecast{'s' * (count > 1)} of {len(np.unique(self.series)):,} series, "
            f"{first} to {last}"
        )
