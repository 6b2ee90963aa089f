"""Widens the intervals past a model's own horizon.

There the model reads its own median as history, so its quantiles know nothing of that median's
error. How much that adds is measured on each series' last rows before the first cutoff.
"""

from collections.abc import Callable

import numpy as np

from nf_timexer.data.table import Table
from nf_timexer.data.windows import Windows, mean_by_series

EARLIER_WINDOWS = 16


def widened(
    bounds: np.ndarray,
    table: Table,
    windows: Windows,
    own_h: int,
    median_of: Callable[[Windows], np.ndarray],
) -> np.ndarray:
    """`bounds` are the `windows, h, quantiles` of a model whose horizon is `own_h`."""
    median = median_of(windows)[..., None]
    distances = bounds - median
    growth = _growth(table, windows, own_h, median_of)[windows.series]
    added = (growth - 1).clip(0)[..., None] * np.mean(distances[:, :own_h] ** 2, 1, keepdims=True)
    result = np.where(
        added > 0, median + np.sign(distances) * np.sqrt(distances**2 + added), bounds
    )
    floor = np.where(windows.never_negative(table)[:, None, None], bounds.clip(max=0), -np.inf)
    return result.clip(floor)


def _growth(
    table: Table, windows: Windows, own_h: int, median_of: Callable[[Windows], np.ndarray]
) -> np.ndarray:
    """The variance of each step's block over that of the first block: `series, h`."""
    blocks = np.arange(windows.h) // own_h
    earlier = Windows.rolling(table, windows.rows[:, 0], EARLIER_WINDOWS, own_h, windows.h)
    errors = np.full((*earlier.rows.shape, windows.h), np.nan)
    if earlier.wanted.any():
        actual = table.columns[table.target][earlier.horizons(table)]
        errors[earlier.wanted] = np.abs(median_of(earlier) - actual)
    with np.errstate(all="ignore"):
        sizes = np.stack([mean_by_series(errors[..., blocks == b]) for b in np.unique(blocks)])
        growth = (sizes / sizes[0]).T[:, blocks] ** 2
    return np.where(np.isfinite(growth), growth, blocks + 1)  # or as in a random walk
