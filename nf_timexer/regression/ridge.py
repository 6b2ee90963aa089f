"""Fits a linear path by ridge regression, its lags and its covariates' effects in turn."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import torch
from torch import Tensor

from nf_timexer.data.batch import Batch
from nf_timexer.data.normalisation import standardise
from nf_timexer.layers.linear_path import LinearPath
from nf_timexer.regression.smoother import fit_smoother

ROUNDS = 3
# Penalties on the lags, each worth so many windows. The rounds use the usual one.
RIDGES, USUAL_RIDGE = (10, 30, 100, 300, 1000, 3000, 10_000, 30_000, 100_000), 300
# The penalty on an effect, as a share of its own signal's energy, so that rare events count too.
EFFECT_RIDGE = 0.1
# Errors under this, in a window's standard deviations, earn it no more weight.
SMALL_ERROR = 0.1
# A window counts by its scale, up to this many times the usual: a spike in it inflates that.
LARGEST_SIZE = 5
# Few windows are weak evidence. Losses within this over their number are a tie: 6% on 100.
TOLERANCE = 6


class Weights(NamedTuple):
    effects: Tensor
    lags: Tensor


class Regression:
    """Penalties pull towards a smoother's lags or, in a later fit, the weights of the last."""

    def __init__(self, path: LinearPath, sample: Batch) -> None:
        self.path = path
        self.start = Weights(path.effects.cpu().clone(), path.lags.cpu().clone())
        self.signals = path.signals(sample.window).flatten(0, 1)
        self.actual = standardise(sample.actual, sample.loc, sample.scale).flatten(0, 1)
        size = (sample.scale / sample.unit).flatten(0, 1)
        self.size = size.clamp(max=LARGEST_SIZE * size[size > 0].nanmedian().nan_to_num())
        if sample.window.target.any() and not path.lags.any():
            rows, steps = self.size * sample.weight.flatten(0, 1), len(path.covariances)
            lags, covariances = fit_smoother(sample.window, self.actual, rows, steps)
            self.start.lags[-steps - 1 : -1] = lags
            path.covariances.copy_(covariances)
        self.target = path.filled(sample.window).flatten(0, 1)
        # Older steps matter less, as a rule. The constant is nearly free.
        age = torch.arange(path.reach, 0, -1)
        self.penalties = torch.cat([age * (1 / age).mean(), torch.tensor([0.1])]).double()

    def best_ridge(self, rows: Tensor, newest: Tensor, ridges: Sequence[float]) -> float:
        """The largest of those that forecast the `newest` rows about best, from the others."""
        scored = (rows * newest).flatten(0, 1)
        errors = [
            ((self.actual - self._forecast(weights)).abs() * self.size * scored).sum()
            for weights in self.solve(rows * ~newest, ridges)
        ]
        worse = clearly_worse(torch.stack(errors), int(scored.any(1).sum()))
        return max(compress(ridges, ~worse))

    def solve(self, rows: Tensor, ridges: Sequence[float]) -> list[Weights]:
        """The weights for each of `ridges`, with `rows` (`B N h`) as each row's weight."""
        rows, weights = rows.flatten(0, 1), self.start
        for _ in range(ROUNDS if len(weights.effects) else 1):
            actual, counts = self._reweighted(rows, weights)
            (weights,) = self._with_lags(actual, counts, weights, [USUAL_RIDGE])
            weights = self._with_effects(counts * (rows > 0), weights)
        return self._with_lags(*self._reweighted(rows, weights), weights, ridges)

    def _forecast(self, weights: Weights) -> Tensor:
        return self.path.extend(self.target, self.signals, *weights)

    def _reweighted(self, rows: Tensor, weights: Weights) -> tuple[Tensor, Tensor]:
        """Horizons with their gaps forecast, and how many windows each counts for.

        Dividing by a window's error makes squared errors act like absolute ones, which a spike
        cannot take over.
        """
        forecast, scored = self._forecast(weights), rows > 0
        actual = self.actual.where(scored, forecast)
        errors = (actual - forecast).abs().sum(1, keepdim=True) / scored.sum(1, True).clamp(min=1)
        counts = self.size * rows.mean(1, keepdim=True) / (errors + SMALL_ERROR)
        return actual, counts * (counts > 0).sum() / counts.sum().clamp(min=1e-30)

    def _with_lags(
        self, actual: Tensor, counts: Tensor, weights: Weights, ridges: Sequence[float]
    ) -> list[Weights]:
        inputs = self.path.inputs(self.target, weights.effects @ self.signals)
        left = actual - self._forecast(weights._replace(lags=self.start.lags))
        gram, moments = _normal_equations(inputs, left, counts)
        changes = (torch.linalg.solve(gram + (r * self.penalties).diag(), moments) for r in ridges)
        return [weights._replace(lags=self.start.lags + change.float()) for change in changes]

    def _with_effects(self, counts: Tensor, weights: Weights) -> Weights:
        past, ahead = self.signals.split([self.path.reach, counts.shape[1]], -1)
        # The lags carry a signal's past into the horizon; only the rest is left for its effect.
        inputs = (ahead - past @ weights.lags[:-1]).mT.flatten(0, 1)
        left = self.actual - self._forecast(weights._replace(effects=self.start.effects))
        gram, moments = _normal_equations(inputs, left.view(-1, 1), counts.view(-1, 1))
        change = torch.linalg.solve(gram + (EFFECT_RIDGE * gram.diag() + 1).diag(), moments)
        return weights._replace(effects=self.start.effects + change[:, 0].float())


def clearly_worse(losses: Tensor, windows: int) -> Tensor:
    """Which of these losses, each over so many windows, do not tie with the least."""
    return losses > losses.min() * (1 + TOLERANCE / (1 + windows))


def _normal_equations(inputs: Tensor, outputs: Tensor, counts: Tensor) -> tuple[Tensor, Tensor]:
    weighted = (inputs * counts).T
    return (weighted @ inputs).double(), (weighted @ outputs).double()
