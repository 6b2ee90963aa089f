"""Which forecasts a call asks for."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from nf_timexer.data.table import Cutoffs, Table
from nf_timexer.frames.reading import FrameSchema
from nf_timexer.frames.slicing import (
    between,
    count_before,
    ids_of,
    last_times,
    observed_before,
    times_of,
)

# Forecasts by column name. Each is `windows, h`, for the wanted windows by series and then time.
Columns = dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class Windows:
    """Both arrays are `series, windows`, with each series' windows in order of time.

    Attributes:
        rows: The first row of each horizon, counted from its series' start.
        wanted: Which of them are to be forecast. The others only complete a joint model's windows.
        h: The length of each horizon.
    """

    rows: np.ndarray
    wanted: np.ndarray
    h: int

    @classmethod
    def at_end(cls, table: Table, h: int) -> "Windows":
        """The last `h` rows of every series."""
        return cls(table.lengths[:, None] - h, np.ones((len(table), 1), bool), h)

    @classmethod
    def scored(cls, table: Table, rows: np.ndarray, h: int) -> "Windows":
        """Those of `rows` that have something to forecast from, and something to compare with."""
        before, through = np.hsplit(observed_before(table, np.hstack([rows, rows + h])), 2)
        return cls(rows, (before > 0) & (through > before), h)

    @classmethod
    def rolling(cls, table: Table, ends: np.ndarray, count: int, step: int, h: int) -> "Windows":
        """Up to `count` windows a series, `step` rows apart, of which the last stops at `ends`."""
        count = max(min(count, (int(ends.max()) - h - 1) // step + 1), 1)
        return cls.scored(table, ends[:, None] - h - step * np.arange(count)[::-1], h)

    def check_room(self, table: Table, count: int, val_size: int | None, asker: str) -> None:
        """Refuse windows that leave nothing to score or, unless `val_size` is None, to train on."""
        trains = val_size is None or (
            self.rows.shape[1] == count
            and observed_before(table, self.rows[:, :1] - val_size).any()
        )
        if not (trains and self.wanted.any()):
            raise ValueError(
                f"{asker} has {count:,} windows of h={self.h} and val_size={val_size or 0}, which "
                f"leaves no observed rows to {'score' if trains else 'train on'}. The longest "
                f"series has {table.lengths.max():,} rows, and the last is at "
                f"{last_times(table).max()}. Choose fewer windows, other cutoffs or a smaller "
                "val_size."
            )

    def part(self, windows: slice) -> "Windows":
        return Windows(self.rows[:, windows], self.wanted[:, windows], self.h)

    @cached_property
    def series(self) -> np.ndarray:
        """The series of each wanted window."""
        return self.wanted.nonzero()[0]

    def first_rows(self, table: Table) -> np.ndarray:
        """Where each wanted horizon starts in the table."""
        return table.indptr[self.series] + self.rows[self.wanted]

    def horizons(self, table: Table) -> np.ndarray:
        return self.first_rows(table)[:, None] + np.arange(self.h)

    def covering(self, table: Table) -> Table:
        """The table, with empty rows where a horizon runs past its series' end."""
        stops = np.where(self.wanted, self.rows + self.h, 0).max(1)
        return between(table, 0, np.maximum(stops, table.lengths))

    def never_negative(self, table: Table) -> np.ndarray:
        """Whether each wanted window has no target below zero before it."""
        return count_before(table, table.columns[table.target] < 0, self.rows)[self.wanted] == 0

    def cutoffs(self, table: Table, joint: bool) -> Cutoffs:
        if not joint:
            return Cutoffs(self.series[:, None], self.first_rows(table)[:, None])
        rows = (table.indptr[:-1, None] + self.rows[:, self.wanted.any(0)]).T
        return Cutoffs(np.tile(np.arange(len(table)), (len(rows), 1)), rows)

    def pick(self, forecasts: np.ndarray, joint: bool) -> np.ndarray:
        """The wanted ones, from the `B N h Q` forecasts for `cutoffs`."""
        if not joint:
            return forecasts[:, 0]
        return forecasts.swapaxes(0, 1)[self.wanted[:, self.wanted.any(0)]]

    def beside_actuals(self, table: Table, columns: Columns, schema: FrameSchema) -> Any:
        """A frame of forecasts with their cutoffs and targets, for the rows that were observed."""
        table = self.covering(table)
        rows = self.horizons(table).ravel()
        actual = table.columns[table.target][rows]
        gaps = np.isnan(actual)
        kept = ~gaps if gaps.any() else slice(None)
        window, times = np.arange(len(self.series)).repeat(self.h)[kept], times_of(table)
        return schema.frame(
            {
                schema.keys.id: ids_of(table).take(self.series[window]),
                schema.keys.time: times.take(rows[kept]),
                "cutoff": times.take(self.first_rows(table) - 1).take(window),
                **{name: values.ravel()[kept] for name, values in columns.items()},
                schema.keys.target: actual[kept],
            }
        )


def mean_by_series(values: np.ndarray) -> np.ndarray:
    """Over the known values of `series, windows, h`. It is NaN for a series that has none."""
    counts = np.isfinite(values).sum((1, 2))
    return np.nansum(values, (1, 2)) / np.where(counts, counts, np.nan)
