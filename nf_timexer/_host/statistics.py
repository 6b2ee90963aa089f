"""Means and standard deviations fitted on the training rows."""

import warnings
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from nf_timexer._host.panel import Panel
from nf_timexer.layers.normalisation import FLAT

# Below this ratio of spread to level, float32 leaves a series fewer than about 50 distinct steps.
COARSE = 4e-6


def series_spreads(panel: Panel, held_out: int) -> np.ndarray:
    """Each target's standard deviation over the rows that train, or 1 if it is constant."""
    usable = panel.observed_training_rows(held_out)
    if panel.weighted:
        usable &= panel.values[-1] > 0
    count = np.maximum(np.add.reduceat(usable, panel.starts, dtype=np.int64), 1)
    values = np.where(usable, panel.values[0], 0).astype(np.float64)
    mean = np.add.reduceat(values, panel.starts) / count
    np.subtract(values, panel.per_row(mean), out=values, where=usable)
    spread = np.sqrt(np.add.reduceat(np.square(values, out=values), panel.starts) / count)
    if (coarse := (spread > 0) & (spread < COARSE * np.abs(mean))).any():
        warnings.warn(
            f"{coarse.sum()} series vary too little for their level (about {mean[coarse][0]:.3g}): "
            "NeuralForecast stores float32, which has rounded their detail away. Subtract a "
            "constant from the target before fitting.",
            stacklevel=2,
        )
    return np.where(spread > 0, spread, 1).astype(np.float32)


def moments(panel: Panel, held_out: int) -> np.ndarray:
    """Count, mean and variance (rows) of the target, temporal and static covariates (columns)."""
    training = panel.training_rows(held_out)
    unmasked = training & ~panel.masked
    follows_mask = [True, *panel.unflagged]
    temporal = (
        values[unmasked if follows else training]
        for values, follows in zip(panel.values, follows_mask, strict=False)
    )
    return np.array([*map(_moments, temporal), *map(_moments, panel.static.T)]).T


def _moments(values: np.ndarray) -> tuple[int, float, float]:
    values = values[~np.isnan(values)]
    if not len(values):
        return 0, 0.0, 0.0
    return len(values), values.mean(dtype=float), values.var(dtype=float)


def pool(parts: Sequence[np.ndarray]) -> Tensor:
    """Mean and standard deviation (rows) of all the data that these `moments` describe."""
    count, mean, variance = np.stack(parts, 1)
    share = count / np.maximum(count.sum(0), 1)
    centre = (share * mean).sum(0)
    spread = np.sqrt((share * (variance + (mean - centre) ** 2)).sum(0))
    return torch.tensor(np.stack([centre, spread * (spread > FLAT * np.abs(centre))])).float()


def refreshed(old: Tensor, new: Tensor) -> Tensor:
    """Keep a column's statistics while they still describe the data, since weights rely on them.

    One more winter of temperatures keeps them; another unit or another data set replaces them.
    """
    (old_mean, old_spread), (new_mean, new_spread) = old, new
    near = (new_mean - old_mean).abs() <= 3 * old_spread
    alike = (new_spread <= 5 * old_spread) & ((new_spread >= old_spread / 5) | (new_spread == 0))
    return torch.where(near & alike, old, new)
