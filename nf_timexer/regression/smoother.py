"""A first guess at a linear path's lags: the best linear forecast of a level, a trend and a season.

A short series cannot fit a weight to each lag, but it can tell how these three parts compare with
its noise. As a Gaussian process, each such guess gives all the weights by one linear solve.
"""

from itertools import product
from typing import NamedTuple

import torch
from torch import Tensor

from nf_timexer.layers.gaps import covariance_matrix, fill_gaps
from nf_timexer.layers.window import Window

MOST_WINDOWS = 256
# The steps over which the level and the trend are forgotten, and the cycles for the season's shape.
MEMORY, CYCLES = 200, 30
# Periods are compared on the nearest steps, whose errors depend least on the trend. Long ones fit
# by chance, so doubling a period must lower the error by 2%.
NEAREST_STEPS, PERIOD_PENALTY = 4, 0.03
# Guesses are averaged by their error to the power of minus this: 2% more error halves a weight.
KEENNESS = 30


class Parts(NamedTuple):
    """Variances, against 1 for the noise."""

    level: float = 0.3  # of its change in a step
    trend: float = 0.002  # of the slope
    season: float = 5
    sharpness: float = 8  # 2 is a smooth wave; at 10,000 each step of a cycle is on its own

    def covariances(self, period: int, steps: int) -> Tensor:
        """Of two points that are 0, 1, ... steps apart."""
        gap = torch.arange(steps, dtype=torch.float64)
        fading = (-gap / MEMORY).exp()
        phase = (torch.pi * gap / period).sin().square()
        return (
            (gap == 0)
            + 1e4  # an unknown mean
            + self.level * MEMORY * fading
            + self.trend * MEMORY * (MEMORY + gap) * fading
            + self.season * (-2 * self.sharpness * phase - gap / period / CYCLES).exp()
        )

    def lags(self, period: int, steps: int, h: int) -> Tensor:
        """`steps h`: the expected horizon, given the look-back."""
        matrix = covariance_matrix(self.covariances(period, steps + h), steps)
        past, ahead = matrix.split([steps, h], 1)
        return torch.cholesky_solve(ahead, torch.linalg.cholesky(past)).float()


GUESSES = [
    Parts(*values)
    for values in product(
        (0.01, 0.1, 1, 10, 100), (0, 0.002, 0.03), (0.3, 3, 30, 300), (2, 16, 10_000)
    )
]


def fit_smoother(window: Window, actual: Tensor, rows: Tensor, reach: int) -> tuple[Tensor, Tensor]:
    """Lags (`reach h`) for the horizons `actual`, and the best guess's covariances (`reach`).

    `rows` weighs the horizons; both are `(B N) h`.
    """
    chosen = torch.randperm(len(rows), generator=torch.Generator().manual_seed(0))[:MOST_WINDOWS]
    steps = min(int(window.observed.flatten(0, 1).any(0).sum()), reach)
    past, observed = (x.flatten(0, 1)[chosen, -steps:] for x in (window.target, window.observed))
    # The weights are for a full look-back, so a padded one says less about them.
    actual, rows = actual[chosen], rows[chosen] * observed.mean(1, keepdim=True)

    def log_error(lags: Tensor) -> Tensor:
        h = lags.shape[1]
        return (((past @ lags - actual[:, :h]).abs() * rows[:, :h]).sum() + 1e-30).log()

    h, periods = actual.shape[1], torch.arange(1, steps + 1)
    errors = [log_error(Parts().lags(p, steps, min(h, NEAREST_STEPS))) for p in periods.tolist()]
    period = int(periods[(torch.stack(errors) + PERIOD_PENALTY * periods.log()).argmin()])
    past = fill_gaps(past, observed == 0, Parts().covariances(period, steps))
    mean, log_weights = torch.zeros(reach, h), torch.zeros(len(GUESSES))
    for index, guess in enumerate(GUESSES):
        lags = guess.lags(period, steps, h)
        log_weights[index] = -KEENNESS * log_error(lags)
        mean[-steps:].lerp_(lags, log_weights[: index + 1].softmax(0)[-1])
    return mean, GUESSES[log_weights.argmax()].covariances(period, reach)
