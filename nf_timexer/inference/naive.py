"""The seasonal naive forecast, which every other forecast should beat."""

import numpy as np
from scipy.special import ndtri

from nf_timexer.data.panel import Panel
from nf_timexer.data.table import Cutoffs

# Its errors are measured over this many cycles, and at least this many rows.
CYCLES, LEAST_ROWS = 4, 64


def seasonal_naive(
    panel: Panel, cutoffs: Cutoffs, h: int, period: int, levels: list[float]
) -> np.ndarray:
    """`B N h Q`: the latest value at the same point of the season, with normal errors.

    Where that point was never observed, the mean of the others stands in.
    """
    cycles = max(CYCLES, -(-LEAST_ROWS // period))
    past = panel.targets(cutoffs, np.arange(-cycles * period, 0))
    past = past.reshape(*past.shape[:2], cycles, period).astype(float)
    newest = (np.arange(cycles)[:, None] * (past == past)).argmax(2)[:, :, None]
    latest = np.take_along_axis(past, newest, 2)[:, :, 0]
    point = np.where(latest == latest, latest, _mean(past))[..., np.arange(h) % period]
    deviation = np.sqrt(_mean(np.diff(past, axis=2) ** 2) * (np.arange(h) // period + 1))
    return point[..., None] + deviation[..., None] * ndtri(levels)


def _mean(values: np.ndarray) -> np.ndarray:
    return (np.nansum(values, (2, 3)) / (values == values).sum((2, 3)).clip(1))[..., None]
