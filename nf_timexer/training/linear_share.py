"""Gives a linear path the share of the forecast that it earns on rows which neither has seen.

On little data the network and the path err in different ways, so a mix of them beats both.
"""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor

from nf_timexer import runtime
from nf_timexer.data.batch import Batch
from nf_timexer.inference.predictor import Predictor
from nf_timexer.outputs.readouts import readout_for
from nf_timexer.regression.ridge import RIDGES, USUAL_RIDGE, Regression, Weights, clearly_worse

SHARES = [tenths / 10 for tenths in range(9)]
# A tie goes to a half, or on this few windows to the largest share: a network learns little there.
FEW_WINDOWS = 50


class LinearShare:
    """`batches` scores the holdout; `holdout` and `newest` mark rows of `sample`."""

    def __init__(
        self,
        predictor: Predictor,
        batches: Callable[[], Iterable[Batch]],
        sample: Batch,
        holdout: Tensor,
        newest: Tensor,
    ) -> None:
        self.predictor, self.path, self.batches = predictor, predictor.linear_path, batches
        self.fixed = predictor.config.training.linear_share
        # If an earlier fit learnt these rows by heart, they cannot tell against its share.
        self.least_share = float(self.path.share)
        self.path.widen_bounds(sample.window)
        regression = Regression(self.path, sample)
        # A few new rows must not overturn what an earlier fit found.
        ridges = [r for r in RIDGES if r >= USUAL_RIDGE or not self.least_share]
        ridge = regression.best_ridge(sample.weight, newest, ridges)
        (self.final,) = regression.solve(sample.weight, [ridge])
        self._adopt(*regression.solve(sample.weight * ~holdout, [ridge]))
        if self.fixed is not None:
            self.path.share.fill_(self.fixed)

    @torch.no_grad()
    def choose(self) -> None:
        """Call this while the holdout has not trained."""
        predictor, readout = self.predictor, readout_for(self.predictor.loss)
        if self.fixed is not None:
            return
        scorer = readout_for(readout.centre_loss())
        shares = torch.tensor(SHARES, device=predictor.device)
        losses, windows = torch.zeros_like(shares), 0
        with runtime.evaluation_mode(predictor):
            for batch in self.batches():
                batch = batch.to(predictor.device)
                windows += int(batch.weight.any(-1).sum())
                own, linear = (
                    readout.centre(predictor.network_outputs(batch)),
                    self.path(batch.window),
                )
                for index, share in enumerate(shares):
                    loss = scorer.training_loss(own.lerp(linear, share).unsqueeze(-1), batch)
                    losses[index] += loss * batch.weight.sum()
        usual = 0.5 + (SHARES[-1] - 0.5) * FEW_WINDOWS / max(windows, FEW_WINDOWS)
        tied = shares[~clearly_worse(losses, windows)]
        self.path.share.copy_(tied[(tied - usual).abs().argmin()].clamp(min=self.least_share))

    def use_all_rows(self) -> None:
        self._adopt(self.final)

    def _adopt(self, weights: Weights) -> None:
        self.path.effects.copy_(weights.effects)
        self.path.lags.copy_(weights.lags)
