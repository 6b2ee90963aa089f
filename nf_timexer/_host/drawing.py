"""Draws scaled training batches from one panel."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from nf_timexer._host import sampling, sparing, statistics
from nf_timexer._host.panel import Cutoffs, Panel
from nf_timexer._host.scaling import Batch, Scaler

MOST_STEPS_AT_ONCE, VALUES_AT_ONCE = 16, 250_000
# The spared rows are scored in about this many windows of one series each.
SPARED_WINDOWS = 2048
# The linear path is fitted on at most this many, in at most about this many values (32 MB).
SAMPLE_WINDOWS, SAMPLE_VALUES = 8192, 2**23


class TrainingSet:
    """The windows of `panel` that may train `model`."""

    def __init__(self, model: Any, panel: Panel) -> None:
        rules = model.window_rules()
        self.model, self.panel, self.held_out = model, panel, rules.held_out
        self.windows = sampling.training_windows(panel, rules)
        self.series_a_window = len(panel) if panel.layout.joint else 1

    @cached_property
    def _spreads(self) -> np.ndarray:
        return statistics.series_spreads(self.panel, self.held_out)

    def _batch(self, scaler: Scaler, cutoffs: Cutoffs, dropout: float = 0.0) -> Batch:
        batch = self.model.scored_batch(scaler, self.panel, cutoffs, self.held_out, dropout)
        return batch._replace(unit=torch.from_numpy(self._spreads[cutoffs.series, None]))

    def batches(self, scaler: Scaler, rng: np.random.Generator, spare: bool) -> Iterator[Batch]:
        """A batch for each step, without end. If `spare`, the spared rows do not count."""
        panel = self.panel
        size = self.model.training_batch_size(len(panel))
        # Cutting and scaling small batches costs mostly overhead, so several steps share it.
        values = size * self.series_a_window * len(panel.names) * panel.margin
        steps = max(1, min(MOST_STEPS_AT_ONCE, VALUES_AT_ONCE // values))
        for drawn in sampling.shuffled(self.windows, size * steps, rng):
            cutoffs = sampling.locate(panel, drawn)
            batch = self._batch(scaler, cutoffs, self.model.planned_lookback_dropout)
            if spare:
                batch.weight.masked_fill_(sparing.spared(panel, cutoffs, self.held_out), 0)
            yield from batch.split(size)

    def spared_batches(self, scaler: Scaler, rng: np.random.Generator) -> Iterator[Batch]:
        """A sample of windows in which only the spared rows count."""
        panel = self.panel
        wanted = max(SPARED_WINDOWS // self.series_a_window, 16)
        drawn = rng.choice(self.windows, min(sparing.EVERY * wanted, len(self.windows)), False)
        spared = sparing.spared(panel, sampling.locate(panel, drawn), self.held_out)
        # If no window has a spared row, one stays so that there is a batch.
        useful = spared.flatten(1).any(1).numpy() | (drawn == drawn[0])
        drawn, spared = drawn[useful][:wanted], spared[useful][:wanted]
        size = self.model.inference_batch_size(len(panel))
        for start in range(0, len(drawn), size):
            batch = self._batch(scaler, sampling.locate(panel, drawn[start : start + size]))
            batch.weight.mul_(spared[start : start + size])
            yield batch

    def sample(self, scaler: Scaler, rng: np.random.Generator) -> tuple[Batch, Tensor, Tensor]:
        """Windows for the linear path in one batch, and their spared and newest rows."""
        panel = self.panel
        values = panel.margin * (len(panel.names) + len(self.model.linear_path.effects))
        wanted = max(min(SAMPLE_WINDOWS, SAMPLE_VALUES // values) // self.series_a_window, 4)
        drawn = rng.choice(self.windows, min(wanted, len(self.windows)), False)
        cutoffs = sampling.locate(panel, drawn)
        place = panel, cutoffs, self.held_out
        return self._batch(scaler, cutoffs), sparing.spared(*place), sparing.newest(*place)
