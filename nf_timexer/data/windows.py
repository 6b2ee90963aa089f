"""Which windows train, validate and get forecast."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nf_timexer.data.panel import Panel
from nf_timexer.data.table import Cutoffs, Table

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
    def from_end(cls, table: Table, distances: np.ndarray, h: int) -> Windows:
        """The windows whose horizons start these `distances` from each series' end."""
        rows = table.lengths.astype(np.int64)[:, None] - distances
        return cls(rows, np.ones(rows.shape, bool), h)

    @classmethod
    def at_end(cls, table: Table, h: int) -> Windows:
        """The last `h` rows of every series."""
        return cls.from_end(table, np.array([h]), h)

    @classmethod
    def scored(cls, table: Table, rows: np.ndarray, h: int) -> Windows:
        """Those of `rows` that have something to forecast from, and something to compare with."""
        before, through = np.hsplit(observed_before(table, np.hstack([rows, rows + h])), 2)
        return cls(rows, (before > 0) & (through > before), h)

    @classmethod
    def rolling(cls, table: Table, ends: np.ndarray, count: int, step: int, h: int) -> Windows:
        """Up to `count` windows a series, `step` rows apart, of which the last stops at `ends`."""
        count = max(min(count, (int(ends.max()) - h - 1) // step + 1), 1)
        return cls.scored(table, ends[:, None] - h - step * np.arange(count)[::-1], h)

    def part(self, windows: slice) -> Windows:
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


def rolling(table: Table, distances: np.ndarray, joint: bool) -> Cutoffs:
    """The cutoffs at these `distances` from each series' end, whatever their horizon."""
    return Windows.from_end(table, distances, h=0).cutoffs(table, joint)


def count_before(table: Table, flags: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """How many rows are flagged in each series before its `rows` (`series, windows`)."""
    starts, flagged = table.indptr[:-1, None], np.flatnonzero(flags)
    stops = starts + rows.clip(0, table.lengths[:, None])
    return flagged.searchsorted(stops) - flagged.searchsorted(starts)


def observed_before(table: Table, rows: np.ndarray) -> np.ndarray:
    gaps = count_before(table, np.isnan(table.columns[table.target]), rows)
    return rows.clip(0, table.lengths[:, None]) - gaps


def observed_ends(table: Table) -> np.ndarray:
    """The row that follows each series' last observed one, or 0 if it has none."""
    observed = np.append(-1, np.flatnonzero(~np.isnan(table.columns[table.target])))
    last = observed[observed.searchsorted(table.indptr[1:]) - 1]
    return (last + 1 - table.indptr[:-1]).clip(0)


def mean_by_series(values: np.ndarray) -> np.ndarray:
    """Over the known values of `series, windows, h`. It is NaN for a series that has none."""
    counts = np.isfinite(values).sum((1, 2))
    return np.nansum(values, (1, 2)) / np.where(counts, counts, np.nan)


@dataclass(frozen=True)
class WindowRules:
    """NeuralForecast's conditions on a training window."""

    held_out: int = 0
    step_size: int = 1
    start_padding: bool = True
    lookback_fraction: float = 0.0
    horizon_fraction: float = 0.0


def training_windows(panel: Panel, rules: WindowRules) -> np.ndarray:
    """Every window that may train, from running counts of the observed rows.

    Per-series, a window is the first row of its horizon. Joint, it is that row's distance from
    the end, which is the same for all series.
    """
    layout = panel.layout
    usable = panel.table.observed_training_rows(rules.held_out)
    # Several arrays have an entry for every row, so they take 32 bits.
    starts, ends = panel.starts.astype(np.int32), panel.ends.astype(np.int32)
    longest = int((ends - starts).max())
    rows: np.ndarray = np.arange(len(usable), dtype=np.int32)
    position = rows - panel.per_row(ends - longest)  # series are aligned at their ends
    if layout.joint:
        counts, series = np.bincount(position[usable], minlength=longest), len(panel)
        rows = position = np.arange(longest)
        starts, ends = np.array([[0], [longest]], np.int32)
    else:
        counts, series = usable, 1
        starts, ends = panel.per_row(starts), panel.per_row(ends)
    before = np.zeros(len(counts) + 1, np.int32)
    np.cumsum(counts, dtype=np.int32, out=before[1:])

    position = position - (1 if rules.start_padding else layout.input_size)
    eligible = (position >= 0) & (position % rules.step_size == 0)
    least = max(1, int(layout.input_size * rules.lookback_fraction * series))
    eligible &= before[:-1] - before[np.maximum(rows - layout.input_size, starts)] >= least
    least = max(1, int(layout.h * rules.horizon_fraction * series))
    eligible &= before[np.minimum(rows + layout.h, ends)] - before[:-1] >= least
    return longest - rows[eligible] if layout.joint else rows[eligible]


def locate(panel: Panel, windows: np.ndarray) -> Cutoffs:
    """The series and rows of entries of `training_windows`."""
    if panel.layout.joint:
        return rolling(panel.table, windows, joint=True)
    return Cutoffs(np.searchsorted(panel.ends, windows, side="right")[:, None], windows[:, None])


def shuffled(windows: np.ndarray, size: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Endless batches that use every window once before any is used again."""
    queue = windows[:0]
    while True:
        if len(queue) < size:
            rounds = -(-size // len(windows))
            queue = np.concatenate([queue, *(rng.permutation(windows) for _ in range(rounds))])
        yield queue[:size]
        queue = queue[size:]
