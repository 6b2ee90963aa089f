"""The whole forecaster: its members, their weights, the floor and the calibration."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace
from functools import cache, partial

import numpy as np
import torch
from torch import Tensor, nn
from tqdm.auto import tqdm

from nf_timexer import runtime
from nf_timexer.config import defaults, limits
from nf_timexer.config.plan import Plan
from nf_timexer.config.settings import Config
from nf_timexer.data.batch import Batch
from nf_timexer.data.panel import Panel
from nf_timexer.data.scaling import Scaler
from nf_timexer.data.signs import Signs
from nf_timexer.data.step_reader import StepReader
from nf_timexer.data.table import Cutoffs
from nf_timexer.inference.blend import Blend
from nf_timexer.inference.forecast import Forecast
from nf_timexer.inference.head_output import HeadOutput
from nf_timexer.inference.longer_horizons import error_growth
from nf_timexer.inference.network_output import NetworkOutput
from nf_timexer.inference.regressions import Regressions
from nf_timexer.inference.weighting import member_odds
from nf_timexer.networks.step_head import StepHead
from nf_timexer.outputs.point import PointReadout
from nf_timexer.outputs.readouts import readout_for
from nf_timexer.threads import in_parallel

BAR_DELAY = 3  # seconds


class Predictor(nn.Module):
    """All that a fit learns. `forecast` takes a panel and cutoffs, and gives a `Forecast`."""

    def __init__(self, config: Config, plan: Plan) -> None:
        super().__init__()
        self.config, self.plan = config, plan
        architecture, shape = config.architecture, plan.shape(config)
        size = replace(architecture.size, covariate_dropout=config.covariates.dropout)
        # Some losses hold weights, which train with the network's.
        self.loss = deepcopy(plan.loss(config))
        with runtime.seeded(config.training.random_seed):
            self.network = architecture.network(shape, size, plan.patch_len)
            self.head = StepHead(plan.step_layout.shape) if plan.step_layout else None
            for module in self.loss.modules():
                if hasattr(module, "reset_parameters"):
                    module.reset_parameters()  # IQLoss drew its weights before any seed was set
        if plan.learns_quantiles:  # a short fit then starts from the window's mean, not from noise
            for parameter in self.network.get_submodule("head").parameters():
                nn.init.zeros_(parameter)
        self.widening = nn.Buffer(torch.tensor(0.0))

    def forward(self, batch: Batch) -> Tensor:
        """The network's `B N h K` outputs, in float32 under mixed precision too."""
        return self.network(batch.window).float()

    @torch.no_grad()
    def forecast(
        self,
        panel: Panel,
        cutoffs: Cutoffs,
        h: int | None = None,
        regressions: Regressions | None = None,
        seed: int | None = None,
        shows_progress: bool = False,
    ) -> Forecast:
        """Pass the same `regressions` for the same table, and no window is solved twice."""
        h, regressions = h or self.config.h, regressions or Regressions()
        past = cache(panel.without_masked_rows)

        def blend_of(part: Cutoffs) -> Blend:
            blend = self._blend(panel, part, h, regressions, seed)
            if blend.weight and self.config.training.linear_share is None:
                lookback = panel.targets(part, np.arange(-panel.layout.input_size, 0))
                errors = partial(self._latest_errors, past(), part, regressions)
                blend = replace(blend, odds=member_odds(blend, torch.from_numpy(lookback), errors))
            bar.update(part.rows.size)
            return blend

        parts = list(cutoffs.split(self.inference_batch_size(len(panel))))
        bar = tqdm(
            None,
            "Forecasting",
            cutoffs.rows.size,
            unit="window",
            delay=BAR_DELAY,
            leave=False,
            disable=not shows_progress,
        )
        with bar:
            # Sampled quantiles draw from torch's one generator.
            is_serial = self.loss.is_distribution_output or not self.plan.ensemble_weight
            blends = list(map(blend_of, parts)) if is_serial else in_parallel(blend_of, parts)

        def median_of(earlier: Cutoffs) -> np.ndarray:
            return self.forecast(past(), earlier, h, regressions, seed).median

        growth = cache(partial(error_growth, panel, cutoffs, h, median_of))
        return Forecast(
            panel.table,
            cutoffs,
            [(1, blends)],
            growth if h > self.config.h else None,
            self.config.bounds,
            self.plan.dependence,
        )

    def _blend(
        self, panel: Panel, cutoffs: Cutoffs, h: int, regressions: Regressions, seed: int | None
    ) -> Blend:
        """The members' forecasts, at the weights that the fit chose."""
        config, plan = self.config, self.plan
        network = list(self._network_outputs(panel, cutoffs, h, seed))
        floor = torch.from_numpy(self.floor(panel.signs, cutoffs))
        if not (plan.ensemble_weight or plan.layout.monotone):
            return Blend(network, h, floor)
        regression = regressions.of(panel, plan, config, cutoffs, h)
        blend = Blend(network, h, floor, regression.widened(plan.width), plan.ensemble_weight)
        if not (self.head and plan.head_shares and (reader := self.step_reader(panel))):
            return blend
        head = HeadOutput.of(self.head, reader, cutoffs, h).widened(plan.width)
        return replace(blend, head=head, head_shares=plan.head_shares)

    def step_reader(self, panel: Panel) -> StepReader | None:
        layout = self.plan.step_layout
        return StepReader(panel, layout, self.statistics()) if layout else None

    def _network_outputs(
        self, panel: Panel, cutoffs: Cutoffs, h: int, seed: int | None
    ) -> Iterator[NetworkOutput]:
        """The model's own horizon, then further ones that take the median so far for history."""
        scaler, own_h, medians = self.scaler(), self.config.h, list[Tensor]()
        for start in range(0, h, own_h):
            batch = scaler.to_forecast(panel, cutoffs, torch.cat(medians, 2) if start else None)
            yield (output := self.network_output(batch.to(self.device), seed))
            if start + own_h < h:
                medians.append(output.median())

    def network_output(self, batch: Batch, seed: int | None = None) -> NetworkOutput:
        seed = self.config.training.random_seed if seed is None else seed
        return NetworkOutput(self(batch), batch.scales(), self.readout(), seed, self.plan.width)

    def _latest_errors(
        self, panel: Panel, cutoffs: Cutoffs, regressions: Regressions, wanted: Tensor
    ) -> Tensor:
        """`M B N`: of each member's forecast from one horizon before the wanted cutoffs."""
        layout, steps = panel.layout, self.config.h
        errors = torch.full((2 + len(self.plan.head_shares), *wanted.shape), torch.nan).double()
        if self.config.history_size:  # which these forecasts must keep to as well
            steps = min(steps, layout.history - layout.lookback)
            panel = panel.reading(layout.history - steps)
        if steps > 0:
            chosen = wanted.any(1).numpy()
            earlier = Cutoffs(cutoffs.series[chosen], cutoffs.rows[chosen] - steps)
            blend = self._blend(panel, earlier, steps, regressions, None)
            actual = torch.from_numpy(panel.targets(earlier, np.arange(steps)))
            points = blend.members([0.5])[..., 0].double()
            found = (points.maximum(blend.floor[..., None]) - actual).abs().nanmean(-1)
            assert blend.regression
            errors[:, chosen] = found.where(blend.regression.is_known[..., 0], torch.nan)
        return errors

    def floor(self, signs: Signs, cutoffs: Cutoffs) -> np.ndarray:
        """`B N`: what no forecast of each window goes below."""
        if self.config.allow_negative:
            return np.full(cutoffs.rows.shape, -np.inf)
        return signs.floor(cutoffs, self.plan.layout.reach)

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
                each.step_layout and each.step_layout.shape,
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
        periods = tuple(season.period for season in self.plan.seasons)
        return Scaler(
            layout, self.statistics(), config.centre, config.exclude_insample_y, reach, periods
        )

    def readout(self) -> PointReadout:
        return readout_for(self.loss, float(self.widening))

    def inference_batch_size(self, series: int) -> int:
        """Windows at once, on data of so many series."""
        series = self.plan.layout.series_a_window(series)
        asked = self.config.training.inference_windows_batch_size or -1
        size = asked if asked > 0 else defaults.inference_windows(series)
        values = self.plan.values_a_window(self.config)
        return min(size, limits.most_inference_windows(series, values))

    def on(self, device: torch.device) -> Predictor:
        """Ready to forecast there. A copy moves, so that threads may share this one."""
        runtime.keep_freed_memory()
        if self.training:
            self.eval()
        return self if device == self.device else deepcopy(self).to(device)
