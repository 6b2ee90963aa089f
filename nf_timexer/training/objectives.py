"""What a fit minimises: which batch it makes of some windows, and how it scores that batch."""

from functools import partial

from torch import Tensor, nn

from nf_timexer.data.batch import Batch
from nf_timexer.data.panel import Panel
from nf_timexer.data.scaling import Scaler
from nf_timexer.data.summary import Split
from nf_timexer.data.table import Cutoffs
from nf_timexer.inference.predictor import Predictor
from nf_timexer.outputs.distributions import AnyLoss
from nf_timexer.outputs.readouts import readout_for
from nf_timexer.training.lookback_dropout import shorten


class Objective(nn.Module):
    """The model's loss over the horizon. Another objective overrides what it does otherwise."""

    def prepare(self, predictor: Predictor) -> None:
        """Called before a fit, with the predictor that will train."""

    def batch(
        self, scaler: Scaler, panel: Panel, cutoffs: Cutoffs, held_out: int, dropout: float = 0.0
    ) -> Batch:
        rows = panel.gather(cutoffs, held_out)
        shorten(rows, panel.layout.lookback, dropout)
        return scaler(rows, partial(panel.history_statistics, cutoffs))

    def validation_batch(
        self, scaler: Scaler, panel: Panel, cutoffs: Cutoffs, split: Split
    ) -> Batch:
        return self.batch(scaler, panel, cutoffs, split.test_size)

    def training_loss(self, predictor: Predictor, batch: Batch) -> Tensor:
        return readout_for(predictor.loss).training_loss(predictor(batch), batch)

    def validation_loss(self, predictor: Predictor, batch: Batch, valid_loss: AnyLoss) -> Tensor:
        return readout_for(predictor.loss).validation_loss(predictor(batch), batch, valid_loss)
