"""Which windows train, validate and get forecast."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from nf_timexer._host.panel import Cutoffs, Panel


@dataclass(frozen=True)
class WindowRules:
    """The host's conditions on a training window."""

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
    usable = panel.observed_training_rows(rules.held_out)
    # Several arrays have an entry for every row, so they take the host's 32 bits.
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
        return _all_series(panel, windows)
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


def rolling(panel: Panel, distances: np.ndarray, size: int) -> Iterator[Cutoffs]:
    """Batches of the windows whose horizons start these `distances` from each series' end."""
    total = len(distances) * (1 if panel.layout.joint else len(panel))
    for start in range(0, total, size):
        index = np.arange(start, min(start + size, total))
        if panel.layout.joint:
            yield _all_series(panel, distances[index])
        else:
            series, window = np.divmod(index[:, None], len(distances))
            yield Cutoffs(series, panel.ends[series] - distances[window])


def _all_series(panel: Panel, distances: np.ndarray) -> Cutoffs:
    rows = panel.ends - distances[:, None]
    return Cutoffs(np.broadcast_to(np.arange(len(panel)), rows.shape), rows)
