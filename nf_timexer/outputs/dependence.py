"""How a model's errors move together, across steps and series, as a Gaussian copula.

The normal score of a series' error is a sum of independent paths: a few factors that all series
share, one for each of its static groups, and one of its own.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

# The ranges of the autoregressions, in steps.
RANGES = (1.5, 5.0, 20.0)
# White noise, the autoregressions, a random walk, and a shift of the whole horizon.
USUAL_STEPS = (0.5, 0.1, 0.1, 0.0, 0.2, 0.1)
# Paths are picked from about this many, since drawing one takes several numbers a step.
POOL = 2048


def clocks(steps: np.ndarray) -> np.ndarray:
    """`kinds steps`. In a path of each kind, two steps have the correlation `exp(-distance)`."""
    return np.stack([50.0 * steps, *(steps / r for r in RANGES), np.log1p(steps) / 2, 0.0 * steps])


@dataclass(frozen=True)
class Dependence:
    """Saved as JSON, so it holds only numbers, text and tuples. The defaults need no data.

    Attributes:
        shared_steps: The share of each kind of `clocks` in the paths that series share.
        own_steps: The same in a series' own path.
        usual_loadings: The weight of each factor in a series that `loadings` lacks.
        loadings: Those of the series that were measured, by id.
        groups: Static covariates, each with the correlation that an equal value adds.
    """

    shared_steps: tuple[float, ...] = USUAL_STEPS
    own_steps: tuple[float, ...] = USUAL_STEPS
    usual_loadings: tuple[float, ...] = (0.45,)
    loadings: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    groups: tuple[tuple[str, float], ...] = ()


class Copula:
    """Draws `count` paths of normal scores for any of some windows, a block at a time.

    Each window has an id, static values, and a lag: how many steps it starts before the latest.
    """

    def __init__(
        self,
        dependence: Dependence,
        ids: Sequence[str],
        static: pd.DataFrame,
        lags: np.ndarray,
        h: int,
        count: int,
        rng: np.random.Generator,
    ) -> None:
        self.rng, self.count, self.lags = rng, count, lags % h
        self.shared = _pool(dependence.shared_steps, h, max(count, POOL), rng)
        self.own = _pool(dependence.own_steps, h, max(count, POOL), rng)
        usual = dependence.usual_loadings
        self.loadings = np.array([dependence.loadings.get(x, usual) for x in ids], np.float32)
        self.factors = self.shared[self._picks(len(usual))]
        self.groups, own_share = [], 1 - np.square(self.loadings).sum(1)
        for name, share in dependence.groups:
            if name in static:
                codes, labels = pd.factorize(static[name])
                weights = np.float32(share) ** 0.5 * (codes >= 0)
                self.groups.append((weights, codes, self._picks(max(len(labels), 1))))
                own_share -= weights**2
        self.own_weights = np.sqrt(own_share.clip(0))

    def _picks(self, rows: int) -> np.ndarray:
        return np.stack([self.rng.choice(len(self.own), self.count, False) for _ in range(rows)])

    def scores(self, windows: np.ndarray) -> np.ndarray:
        """`windows count h`. Ask for each window once."""
        scores = np.tensordot(self.loadings[windows], self.factors, 1)
        for weights, codes, picks in self.groups:
            scores += weights[windows, None, None] * self.shared[picks[codes[windows]]]
        # Series share what happens on a date, not at a step.
        for lag in np.setdiff1d(self.lags[windows], 0):
            behind = self.lags[windows] == lag
            scores[behind] = np.roll(scores[behind], lag, -1)
        scores += self.own_weights[windows, None, None] * self.own[self._picks(len(windows))]
        return scores


def _pool(shares: Sequence[float], h: int, size: int, rng: np.random.Generator) -> np.ndarray:
    """`size h`. Each path comes with its mirror image, or a sum of many picks would be biased."""
    kept = np.exp(-np.diff(clocks(np.arange(h)), prepend=-np.inf)).T[..., None]
    state, weights = np.zeros((len(shares), -(-size // 2))), np.sqrt(shares)
    paths = np.empty((state.shape[1], h), np.float32)
    for step in range(h):
        state = kept[step] * state + np.sqrt(1 - kept[step] ** 2) * rng.normal(size=state.shape)
        paths[:, step] = weights @ state
    return np.vstack([paths, -paths])
