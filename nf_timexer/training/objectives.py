"""What a fit minimises: which batch it makes of some windows, and how it scores that batch."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from nf_timexer.data.batch import Batch
from nf_timexer.data.panel import Panel
from nf_timexer.data.scaling import Scaler
from nf_timexer.data.summary import Split
from nf_timexer.data.table import Cutoffs
from nf_timexer.inference.backtest import Backtest
from nf_timexer.inference.forecast import NotFiniteError
from nf_timexer.inference.predictor import Predictor
from nf_timexer.inference.regressions import Regressions
from nf_timexer.networks.step_head import pinball_loss
from nf_timexer.outputs.distributions import AnyLoss
from nf_timexer.outputs.readouts import readout_for
from nf_timexer.training.lookback_dropout import shorten


class Objective(nn.Module):
    """The model's loss over the horizon. Another objective overrides what it does otherwise."""

    forecasts = True  # and so can be checked on held-out rows

    def prepare(self, predictor: Predictor) -> None:
        """Called before a fit, with the predictor that will train."""

    def batch(
        self, scaler: Scaler, panel: Panel, cutoffs: Cutoffs, held_out: int, dropout: float = 0.0
    ) -> Batch:
        rows = panel.gather(cutoffs, held_out)
        shorten(rows, panel.layout.lookback, dropout)
        return scaler(rows, partial(panel.history_statistics, cutoffs))

    def validation_batch(
        self,
        scaler: Scaler,
        panel: Panel,
        cutoffs: Cutoffs,
        split: Split,
        loss: AnyLoss,
        regressions: Regressions,
    ) -> Any:
        """It needs a `weight` for what it scores, and is false if there is nothing."""
        return Validation(panel, cutoffs, split.test_size, loss, regressions)

    def training_loss(self, predictor: Predictor, batch: Batch) -> Tensor:
        """Its value is the network's loss. The head's adds only its gradient."""
        loss = readout_for(predictor.loss).training_loss(predictor(batch), batch)
        if not (predictor.head and batch.head):
            return loss
        own = pinball_loss(predictor.head(batch.head.steps), *batch.head[1:])
        return loss + (own - own.detach())

    def validation_loss(self, predictor: Predictor, batch: Any) -> Tensor:
        return batch.loss_of(predictor)


class Validation(Backtest):
    """Validation rows score the whole forecast, as the user gets it."""

    def __init__(
        self,
        panel: Panel,
        cutoffs: Cutoffs,
        test_size: int,
        loss: AnyLoss,
        regressions: Regressions,
    ) -> None:
        super().__init__(panel, cutoffs, test_size, loss)
        self.panel, self.regressions = panel, regressions
        self.is_likelihood = loss.is_distribution_output

    def loss_of(self, predictor: Predictor) -> Tensor:
        forecast = predictor.forecast(self.panel, self.cutoffs, None, self.regressions)
        if self.is_likelihood:
            return forecast.blends[0].negative_log_likelihood(self.actual, self.weight)
        try:
            return torch.tensor(self.score(self.columns(forecast)))
        except NotFiniteError:  # the training loss will name the cause, or other weights will win
            return torch.tensor(torch.inf)
