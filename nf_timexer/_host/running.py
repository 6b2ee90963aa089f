"""Fitting and forecasting, as NeuralForecast calls them."""

import math
from collections.abc import Sequence
from contextlib import nullcontext
from copy import copy
from functools import partial
from typing import Any, Self

import numpy as np
import pytorch_lightning as pl
import torch
from neuralforecast.tsdataset import BaseTimeSeriesDataset, TimeSeriesDataset
from torch import Tensor

from nf_timexer._host import (
    arguments,
    defaults,
    explaining,
    inference,
    limits,
    runtime,
    sparing,
)
from nf_timexer._host.batches import PartitionData, WindowData
from nf_timexer._host.distributions import family_of
from nf_timexer._host.layout import Layout
from nf_timexer._host.panel import Cutoffs, Panel, rows_from_host
from nf_timexer._host.readouts import IMPLICIT, PointReadout, readout_for
from nf_timexer._host.sampling import WindowRules
from nf_timexer._host.scaling import Batch, Scaler
from nf_timexer._host.shortening import shorten
from nf_timexer._host.statistics import refreshed
from nf_timexer._host.training import TrainingLoop, copy_of_state
from nf_timexer.layers.normalisation import Centre


class Running(TrainingLoop):
    """Replaces the host's `fit` and `predict`, which copy every window and start a trainer each."""

    layout: Layout
    centre: Centre | None
    values_a_window: int
    lookback_dropout: float | None
    linear_share: float | None

    # What the data side asks of a model.

    def window_rules(self) -> WindowRules:
        return WindowRules(
            self.val_size + self.test_size,
            self.step_size,
            self.start_padding_enabled,
            self.min_insample_fraction,
            self.min_outsample_fraction,
        )

    def window_scaler(self, device: torch.device | str = "cpu") -> Scaler:
        reach = int(self.trained_lookback) or self.layout.lookback
        statistics = self.statistics.to(device)
        return Scaler(self.layout, statistics, self.centre, self.exclude_insample_y, reach)

    def readout(self) -> PointReadout:
        return readout_for(self.loss, float(self.widening))

    def adopt_statistics(self, statistics: Tensor) -> None:
        old = self.statistics.cpu()
        new = refreshed(old, statistics) if self.is_fitted else statistics
        if not new[:, 0].equal(old[:, 0]):
            # These were fitted to another target.
            self.widening.zero_()
            self.linear_path.forget()
        self.statistics.copy_(new)
        self.is_fitted.fill_(True)

    def adopt_longest_series(self, rows: int) -> None:
        """Read no further back than training windows do: older steps meet untrained weights."""
        reach = min(max(rows - self.h, rows // 2), self.layout.lookback)
        self.trained_lookback.clamp_(min=reach)

    def adopt_passes(self, passes: float) -> None:
        """Plan what depends on how often the windows come round."""
        asked = self.lookback_dropout
        self.planned_lookback_dropout = (
            defaults.lookback_dropout(passes) if asked is None else asked
        )
        steps = sparing.steps(self.trainer.max_steps, bool(self.trainer.early_stopping_callbacks))
        readout = self.readout()
        self.on_little_data = steps > 0 and passes >= defaults.PASSES_ON_LITTLE_DATA
        can_mix = readout.centre_loss() is not None
        chooses_share = self.linear_share is None and self.on_little_data and can_mix
        self.fits_linear_path = chooses_share or bool(self.linear_share)
        self.sparing_steps = steps if chooses_share or readout.widens else 0
        if steps and not self.fits_linear_path:
            self.linear_path.forget()  # or it would keep its share while the network moves on

    def scored_batch(
        self, scaler: Scaler, panel: Panel, cutoffs: Cutoffs, held_out: int, dropout: float = 0.0
    ) -> Batch:
        rows = panel.gather(cutoffs, held_out)
        shorten(rows, self.layout.lookback, dropout)
        return scaler(rows, partial(panel.history_statistics, cutoffs))

    def training_batch_size(self, series: int) -> int:
        series = series if self.MULTIVARIATE else 1
        size = self.windows_batch_size or defaults.training_windows(series)
        limits.check_batch(size, series, self.values_a_window)
        return size

    def inference_batch_size(self, series: int) -> int:
        series = series if self.MULTIVARIATE else 1
        asked = self.inference_windows_batch_size or -1
        size = asked if asked > 0 else defaults.inference_windows(series)
        return min(size, limits.most_inference_windows(series, self.values_a_window))

    def check_targets(self, panel: Panel) -> None:
        if self.loss.is_distribution_output:
            family_of(self.loss).check_targets(panel.values[0], panel.names[0])

    def _check_dataset(self, dataset: Any) -> None:
        arguments.columns_present(
            dataset, self.hist_exog_list, self.futr_exog_list, self.stat_exog_list
        )
        if self.MULTIVARIATE:
            arguments.joint_dataset(dataset, self.expected_series, repr(self))
            self.n_series = len(dataset)

    # What the host asks of a model.

    def fit(
        self,
        dataset: Any,
        val_size: int | None = 0,
        test_size: int = 0,
        random_seed: int | None = None,
        distributed_config: Any = None,
    ) -> Self:
        """Train on one of the host's data sets. `NeuralForecast.fit` calls this."""
        self._check_dataset(dataset)
        val_size = val_size or 0
        if 0 < val_size < self.h:
            raise ValueError(f"val_size={val_size} must be 0, or at least h={self.h}.")
        if self.early_stop_patience_steps > 0 and not val_size and self.val_monitor != "train_loss":
            raise ValueError(
                f"early_stop_patience_steps={self.early_stop_patience_steps} needs validation "
                "rows. Set val_size."
            )
        self.val_size, self.test_size = val_size, test_size
        seed = self.random_seed if random_seed is None else random_seed
        self.planned_steps = self.max_steps or self._steps_for(dataset)
        runtime.keep_freed_memory()
        before = copy_of_state(self)
        try:
            with runtime.seeded(seed), runtime.quiet():
                if isinstance(dataset, BaseTimeSeriesDataset):
                    trainer = pl.Trainer(**self._trainer_arguments())
                    trainer.fit(self, datamodule=WindowData(dataset, seed))
                    self.metrics = trainer.callback_metrics
                else:
                    self._fit_on_spark(PartitionData(dataset, seed, self), distributed_config)
        except BaseException as error:
            self.cpu().load_state_dict(before)
            if isinstance(error.__context__, KeyboardInterrupt):
                raise error.__context__ from None  # Lightning turns it into an exit
            raise
        finally:
            self.forget_fit()
        return self

    def _steps_for(self, dataset: Any) -> int:
        if not isinstance(dataset, TimeSeriesDataset):
            return defaults.max_steps(math.inf, 1)  # data that is not in memory is large
        lengths = np.maximum(np.diff(dataset.indptr) - self.val_size - self.test_size, 0)
        windows = (lengths.max() if self.MULTIVARIATE else lengths.sum()) / self.step_size
        return defaults.max_steps(windows, self.training_batch_size(len(dataset)))

    def _fit_on_spark(self, data: PartitionData, distributed_config: Any) -> None:
        launcher = copy(self)
        accelerator = "gpu" if torch.cuda.is_available() else "cpu"
        launcher.trainer_kwargs = {"accelerator": accelerator} | self._trainer_arguments()
        trained = launcher._fit_distributed(distributed_config, data, self.val_size, self.test_size)
        self.load_state_dict(trained.state_dict())
        self.metrics = trained.metrics
        self.planned_lookback_dropout = trained.planned_lookback_dropout
        self.train_trajectories += trained.train_trajectories
        self.valid_trajectories += trained.valid_trajectories

    def _trainer_arguments(self) -> dict[str, Any]:
        settings = dict(self.trainer_kwargs)
        # Early stopping remembers its best loss, so each fit gets a new one.
        callbacks = [c for c in settings.get("callbacks") or [] if c is not self._early_stop_cb]
        if self._early_stop_kwargs:
            callbacks.append(pl.callbacks.EarlyStopping(**self._early_stop_kwargs))
        has_bar = any(isinstance(c, pl.callbacks.ProgressBar) for c in callbacks)
        if settings.get("enable_progress_bar") is not False and not has_bar:
            callbacks.append(runtime.StepBar())
        batches_a_step = settings.get("accumulate_grad_batches", 1)
        return settings | {
            "callbacks": callbacks,
            "max_steps": self.planned_steps,
            "val_check_interval": min(self.val_check_steps, self.planned_steps) * batches_a_step,
            "check_val_every_n_epoch": None,
            "limit_val_batches": 1.0 if self.val_size else 0,
        }

    def predict(
        self,
        dataset: Any,
        test_size: int | None = None,
        step_size: int = 1,
        random_seed: int | None = None,
        quantiles: Sequence[float] | None = None,
        h: int | None = None,
        explainer_config: dict[str, Any] | None = None,
        panels: list[Panel] | None = None,
        **data_module_kwargs: Any,
    ) -> np.ndarray:
        """Forecast the test rows of a data set. `NeuralForecast.predict` calls this.

        The panel that is forecast is appended to `panels`, for `attention_maps`.
        """
        self._check_dataset(dataset)
        arguments.loader_keywords(data_module_kwargs)
        for quantile in quantiles or []:
            if not 0 < quantile < 1:
                raise ValueError(
                    f"Quantiles must lie between 0 and 1, and levels below 100; got {quantiles}."
                )
        if isinstance(self.loss, IMPLICIT):
            self.loss.update_quantile(quantiles or [0.5])
        panel, h = Panel(dataset, self.layout), h or self.h
        if panels is not None:
            panels.append(panel)
        if explainer_config and h > self.h:
            raise ValueError(f"explain covers the model's own horizon, h={self.h}; got h={h}.")
        # Saving the generators' states takes a tenth of a small forecast's time.
        may_draw = explainer_config or self.loss.is_distribution_output
        seed = self.random_seed if random_seed is None else random_seed
        with runtime.seeded(seed) if may_draw else nullcontext():
            self.explanations = explainer_config and explaining.explain(
                self, panel, explainer_config
            )
            return inference.forecast(self, panel, self.test_size, step_size, quantiles, h)

    def simulate(self, dataset: Any, **kwargs: Any) -> np.ndarray:
        """Sample paths. `NeuralForecast.simulate` calls this."""
        # The host reads the correlation between steps off the history, masked points included.
        dataset = copy(dataset)
        dataset.temporal = dataset.temporal.clone()
        masked = dataset.temporal[:, dataset.temporal_cols.get_loc("available_mask")] == 0
        dataset.temporal[masked, dataset.y_idx] = torch.nan
        return super().simulate(dataset, **kwargs)

    def forward(self, windows_batch: dict[str, Tensor | None]) -> Tensor:
        """Forecast windows in the host's layout: `B h (N Q)`, for the Q columns of the loss."""
        batch = self.window_scaler(self.device)(rows_from_host(windows_batch, self.layout))
        return self.readout().forecast(self.outputs(batch), batch).transpose(1, 2).flatten(2)
