"""The network's side of a forecast."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass

import torch
from torch import Tensor

from nf_timexer import runtime
from nf_timexer.data.batch import Batch
from nf_timexer.outputs.point import PointReadout


@dataclass(frozen=True)
class NetworkOutput:
    """`B N h K` outputs on the network's device, with what it takes to read them."""

    values: Tensor
    batch: Batch
    readout: PointReadout
    seed: int  # for a distribution whose quantiles are sampled
    width: float = 1.0  # multiplies each quantile's distance from the median

    def in_scale(self, quantiles: Sequence[float] | None = None) -> Tensor:
        """The readout's `B N h Q` columns, on the device and measured from `batch.origin`."""
        readout = self.readout
        # Saving the generators' states takes a tenth of a small forecast's time.
        with runtime.seeded(self.seed) if readout.loss.is_distribution_output else nullcontext():
            columns = readout.forecast(self.values, self.batch, quantiles)
        if self.width == 1:
            return columns
        return readout.forecast(self.values, self.batch, [0.5])[..., :1].lerp(columns, self.width)

    def columns(self, quantiles: Sequence[float] | None) -> Tensor:
        """The same on the CPU, in the unit and the precision of the target."""
        origin = self.batch.origin
        columns = self.in_scale(quantiles).cpu().to(origin.dtype)
        if origin.dtype == torch.float64:
            columns[..., self.readout.located_columns(quantiles)] += origin.unsqueeze(-1)
        return columns

    def median(self) -> Tensor:
        """`B N h`, or the point forecast of a loss that has no quantiles."""
        return self.columns([0.5])[..., int(self.readout.gives_quantiles)]
