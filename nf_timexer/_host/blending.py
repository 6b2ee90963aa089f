"""Gives a linear path the share of the forecast that it earns on rows which neither has seen.

On little data the network and the path err in different ways, so a mix of them beats both.
"""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor

from nf_timexer._host import runtime
from nf_timexer._host.readouts import readout_for
from nf_timexer._host.regression import RIDGES, USUAL_RIDGE, Regression, Weights
from nf_timexer._host.scaling import Batch
from nf_timexer._host.sparing import clearly_worse

SHARES = [tenths / 10 for tenths in range(9)]
# A tie goes to a half, or on this few windows to the largest share: a network learns little there.
FEW_WINDOWS = 50


class Blending:
    """Follows one fit of `model`. `spared` and `newest` mark rows of `sample`: see `sparing`."""

    def __init__(self, model: Any, sample: Batch, spared: Tensor, newest: Tensor) -> None:
        self.model, self.path = model, model.linear_path
        # If an earlier fit learnt these rows by heart, they cannot tell against its share.
        self.least_share = float(self.path.share)
        self.path.widen_bounds(sample.window)
        regression = Regression(self.path, sample)
        # A few new rows must not overturn what an earlier fit found.
        ridges = [r for r in RIDGES if r >= USUAL_RIDGE or not self.least_share]
        ridge = regression.best_ridge(sample.weight, newest, ridges)
        (self.final,) = regression.solve(sample.weight, [ridge])
        self._adopt(*regression.solve(sample.weight * ~spared, [ridge]))
        if model.linear_share is not None:
            self.path.share.fill_(model.linear_share)

    @torch.no_grad()
    def choose_share(self, batches: Callable[[], Iterable[Batch]]) -> None:
        """Call this while the rows that `batches` scores are spared."""
        model, readout = self.model, readout_for(self.model.loss)
        if model.linear_share is not None:
            return
        scorer = readout_for(readout.centre_loss())
        shares = torch.tensor(SHARES, device=model.device)
        losses, windows = torch.zeros_like(shares), 0
        with runtime.evaluation_mode(model):
            for batch in batches():
                batch = batch.to(model.device)
                windows += int(batch.weight.any(-1).sum())
                own, linear = readout.centre(model.network_outputs(batch)), self.path(batch.window)
                for index, share in enumerate(shares):
                    loss = scorer.training_loss(own.lerp(linear, share).unsqueeze(-1), batch)
                    losses[index] += loss * batch.weight.sum()
        usual = 0.5 + (SHARES[-1] - 0.5) * FEW_WINDOWS / max(windows, FEW_WINDOWS)
        tied = shares[~clearly_worse(losses, windows)]
        self.path.share.copy_(tied[(tied - usual).abs().argmin()].clamp(min=self.least_share))

    def use_spared_rows(self) -> None:
        self._adopt(self.final)

    def _adopt(self, weights: Weights) -> None:
        self.path.effects.copy_(weights.effects)
        self.path.lags.copy_(weights.lags)
