"""A network with the plan that it was built from: all that a fit learns."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace

import torch
from torch import Tensor, nn

from nf_timexer import runtime
from nf_timexer.config import defaults, limits
from nf_timexer.config.plan import Plan
from nf_timexer.config.settings import Config
from nf_timexer.data.batch import Batch
from nf_timexer.data.scaling import Scaler
from nf_timexer.inference.linear_path import LinearPath
from nf_timexer.outputs.point import PointReadout
from nf_timexer.outputs.readouts import readout_for


class Predictor(nn.Module):
    """Maps a batch to `B N h K` outputs, which its readout turns into forecasts."""

    def __init__(self, config: Config, plan: Plan) -> None:
        super().__init__()
        self.config, self.plan = config, plan
        architecture, shape = config.architecture, plan.shape(config)
        size = replace(architecture.size, covariate_dropout=config.covariates.dropout)
        # Some losses hold weights, which train with the network's.
        self.loss = deepcopy(plan.loss(config))
        with runtime.seeded(config.training.random_seed):
            self.network = architecture.network(shape, size, plan.patch_len)
            for module in self.loss.modules():
                if hasattr(module, "reset_parameters"):
                    module.reset_parameters()  # IQLoss drew its weights before any seed was set
        if plan.learns_quantiles:  # a short fit then starts from the window's mean, not from noise
            for parameter in self.network.get_submodule("head").parameters():
                nn.init.zeros_(parameter)
        self.linear_path = LinearPath(shape, plan.layout.historic) if plan.has_linear_path else None
        self.widening = nn.Buffer(torch.tensor(0.0))

    def forward(self, batch: Batch) -> Tensor:
        """In float32, under mixed precision too."""
        return self.network(batch.window).float()

    def forecast(self, batch: Batch, quantiles: Sequence[float] | None = None) -> Tensor:
        """The network's `B N h Q` columns, as its readout describes them."""
        output, readout = self(batch), self.readout()
        if self.linear_path:
            path = batch.loc + batch.scale * self.linear_path(batch.window)
            shift = self.linear_path.share * (path - readout.forecast(output, batch, [0.5])[..., 0])
            batch = batch._replace(loc=batch.loc + shift)
        return readout.forecast(output, batch, quantiles)

    @property
    def device(self) -> torch.device:
        return self.widening.device

    def fits(self, plan: Plan) -> bool:
        """Whether these weights have the shapes and the meaning that `plan` needs."""
        old, new = (
            (
                each.shape(self.config),
                each.patch_len,
                each.layout.channels,
                each.layout.static,
                each.has_linear_path,
            )
            for each in (self.plan, plan)
        )
        return old == new

    def statistics(self) -> Tensor:
        """The training rows' mean and spread (rows) of the target and the covariates (columns)."""
        layout = self.plan.layout
        neutral = [(0.0, 1.0)] * (1 + len(layout.temporal) + len(layout.static))
        return torch.tensor(self.plan.statistics or neutral, dtype=torch.float64).T

    def scaler(self) -> Scaler:
        config, layout = self.config, self.plan.layout
        reach = self.plan.trained_lookback or layout.lookback
        return Scaler(layout, self.statistics(), config.centre, config.exclude_insample_y, reach)

    def readout(self) -> PointReadout:
        return readout_for(self.loss, float(self.widening))

    def inference_batch_size(self, series: int) -> int:
        """Windows at once, on data of so many series."""
        series = self.plan.layout.series_a_window(series)
        asked = self.config.training.inference_windows_batch_size or -1
        size = asked if asked > 0 else defaults.inference_windows(series)
        values = self.plan.values_a_window(self.config)
        return min(size, limits.most_inference_windows(series, values))

    def on(self, device: torch.device) -> "Predictor":
        """Ready to forecast there. A copy moves, so that threads may share this one."""
        runtime.keep_freed_memory()
        if self.training:
            self.eval()
        return self if device == self.device else deepcopy(self).to(device)
