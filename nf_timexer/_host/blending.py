"""Gives a linear path the share of the forecast that it earns on rows which neither has seen.

On little data the network and the path err in different ways, so a mix of them beats both.
"""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor

from nf_timexer._host import runtime
from nf_timexer._host.readouts import readout_for
from nf_timexer._host.regression import RIDGES, Regression, Weights
from nf_timexer._host.scaling import Batch

SHARES = [tenths / 10 for tenths in range(9)]
# Few windows are weak evidence, so an even mix is favoured. Against the network alone, it may lose
# by a quarter of this over the root of their number: 5% on 100 windows.
EVEN_PULL = 2


class Blending:
    """Follows one fit of `model`. `spared` marks those rows of `sample` that do not yet train."""

    def __init__(self, model: Any, sample: Batch, spared: Tensor) -> None:
        self.model, self.path = model, model.linear_path
        # If an earlier fit learnt these rows by heart, they cannot tell against its share.
        self.least_share = float(self.path.share)
        self.path.widen_bounds(sample.window)
        regression = Regression(self.path, sample)
        # A few new rows must not overturn what an earlier fit found.
        ridges = RIDGES[len(RIDGES) // 2 :] if self.least_share else RIDGES
        tried = dict(zip(ridges, regression.solve(sample.weight * ~spared, ridges), strict=True))
        ridge = min(ridges[::-1], key=lambda r: regression.error(tried[r], sample.weight * spared))
        (self.final,) = regression.solve(sample.weight, [ridge])
        self._adopt(tried[ridge])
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
        losses, windows = torch.zeros_like(shares), 1
        with runtime.evaluation_mode(model):
            for batch in batches():
                batch = batch.to(model.device)
                windows += int(batch.weight.any(-1).sum())
                own, linear = readout.centre(model.network_outputs(batch)), self.path(batch.window)
                for index, share in enumerate(shares):
                    loss = scorer.training_loss(own.lerp(linear, share).unsqueeze(-1), batch)
                    losses[index] += loss * batch.weight.sum()
        best = (losses * (1 + EVEN_PULL / windows**0.5 * (shares - 0.5) ** 2)).argmin()
        self.path.share.copy_(shares[best].clamp(min=self.least_share))

    def use_spared_rows(self) -> None:
        self._adopt(self.final)

    def _adopt(self, weights: Weights) -> None:
        self.path.effects.copy_(weights.effects)
        self.path.lags.copy_(weights.lags)
