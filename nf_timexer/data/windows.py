"""Which windows train, validate and get forecast."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from nf_timexer.data.panel import Panel
from nf_timexer.data.table import Cutoffs, Table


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
        starts, ends = np.array(0), np.array(longest)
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


def rolling(table: Table, distances: np.ndarray, joint: bool) -> Cutoffs:
    """The windows whose horizons start these `distances` from each series' end."""
    rows = table.indptr[1:].astype(np.int64) - distances[:, None]
    series = np.broadcast_to(np.arange(len(table)), rows.shape)
    if joint:
        return Cutoffs(series, rows)
    return Cutoffs(series.T.reshape(-1, 1), rows.T.reshape(-1, 1))
