"""Widens the intervals past a model's own horizon.

There the network reads its own median as history, so its quantiles know nothing of that median's
error. How much that adds is measured on each series' last rows before the first cutoff.
"""

from collections.abc import Callable

import numpy as np

from nf_timexer.data.panel import Panel
from nf_timexer.data.table import Cutoffs
from nf_timexer.data.windows import Windows, mean_by_series

EARLIER_WINDOWS = 16


def widened(bounds: np.ndarray, median: np.ndarray, growth: np.ndarray, own_h: int) -> np.ndarray:
    """`bounds` are `B N h Q`, and the others `B N h`."""
    distances = bounds - median[..., None]
    usual = np.mean(distances[:, :, :own_h] ** 2, 2, keepdims=True)
    added = (growth - 1).clip(0)[..., None] * usual
    wider = median[..., None] + np.sign(distances) * np.sqrt(distances**2 + added)
    return np.where(added > 0, wider, bounds)


def error_growth(
    panel: Panel, cutoffs: Cutoffs, h: int, median_of: Callable[[Cutoffs], np.ndarray]
) -> np.ndarray:
    """`B N h`: the variance of each step's block of `own_h` steps, over that of the first block."""
    table, own_h, joint = panel.table, panel.layout.h, panel.layout.joint
    firsts = np.full(len(table), np.iinfo(np.int64).max)
    np.minimum.at(firsts, cutoffs.series, cutoffs.rows - panel.starts[cutoffs.series])
    firsts[~np.isin(np.arange(len(table)), cutoffs.series)] = 0
    earlier = Windows.rolling(table, firsts, EARLIER_WINDOWS, own_h, h)
    blocks, errors = np.arange(h) // own_h, np.full((*earlier.rows.shape, h), np.nan)
    if earlier.wanted.any():
        median = earlier.pick(median_of(earlier.cutoffs(table, joint)), joint)
        errors[earlier.wanted] = np.abs(median - panel.values[0, earlier.horizons(table)])
    with np.errstate(all="ignore"):
        sizes = np.stack([mean_by_series(errors[..., blocks == b]) for b in np.unique(blocks)])
        growth = (sizes / sizes[0]).T[:, blocks] ** 2
    return np.where(np.isfinite(growth), growth, blocks + 1)[cutoffs.series]  # or a random walk's
