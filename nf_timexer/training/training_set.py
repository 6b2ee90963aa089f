"""The training windows of one panel, as scaled batches."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from nf_timexer.data import windows
from nf_timexer.data.batch import Batch
from nf_timexer.data.panel import Panel
from nf_timexer.data.scaling import Scaler
from nf_timexer.data.table import Cutoffs
from nf_timexer.training.objectives import Objective

MOST_STEPS_AT_ONCE, VALUES_AT_ONCE = 16, 250_000
# The holdout is two blocks of rows in ten, and is scored in about this many windows of one series.
BLOCKS, EVERY, HOLDOUT_WINDOWS = 10, 5, 2048
# The linear path is fitted on at most this many, in at most about this many values (32 MB).
SAMPLE_WINDOWS, SAMPLE_VALUES = 8192, 2**23


class TrainingSet:
    """The holdout is the rows that a fit leaves out at first, to learn how it errs on new rows."""

    def __init__(
        self, panel: Panel, rules: windows.WindowRules, scaler: Scaler, objective: Objective
    ) -> None:
        self.panel, self.scaler, self.objective = panel, scaler, objective
        self.held_out = rules.held_out
        self.windows = windows.training_windows(panel, rules)
        self.series_a_window = panel.layout.series_a_window(len(panel))
        self.spreads = panel.spreads(self.held_out)

    def batches(
        self, size: int, dropout: float, rng: np.random.Generator, holding_out: bool
    ) -> Iterator[Batch]:
        """A batch for each step, without end. While `holding_out`, the holdout does not count."""
        panel = self.panel
        # Cutting and scaling small batches costs mostly overhead, so several steps share it.
        values = size * self.series_a_window * len(panel.names) * panel.margin
        steps = max(1, min(MOST_STEPS_AT_ONCE, VALUES_AT_ONCE // values))
        for drawn in windows.shuffled(self.windows, size * steps, rng):
            cutoffs = windows.locate(panel, drawn)
            batch = self._batch(cutoffs, dropout)
            if holding_out:
                batch.weight.masked_fill_(self._in_holdout(cutoffs), 0)
            yield from batch.split(size)

    def holdout_batches(self, size: int, rng: np.random.Generator) -> Iterator[Batch]:
        """A sample of windows in which only the holdout counts."""
        wanted = max(HOLDOUT_WINDOWS // self.series_a_window, 16)
        drawn = rng.choice(self.windows, min(EVERY * wanted, len(self.windows)), False)
        useful = self._in_holdout(windows.locate(self.panel, drawn)).flatten(1).any(1).numpy()
        useful[0] = True  # so that there is a batch, even if no window reaches the holdout
        for cutoffs in windows.locate(self.panel, drawn[useful][:wanted]).split(size):
            batch = self._batch(cutoffs)
            batch.weight.mul_(self._in_holdout(cutoffs))
            yield batch

    def sample(self, effects: int, rng: np.random.Generator) -> tuple[Batch, Tensor, Tensor]:
        """Windows for the linear path in one batch, their holdout, and their newest quarter."""
        panel = self.panel
        values = panel.margin * (len(panel.names) + effects)
        wanted = max(min(SAMPLE_WINDOWS, SAMPLE_VALUES // values) // self.series_a_window, 4)
        drawn = rng.choice(self.windows, min(wanted, len(self.windows)), False)
        cutoffs = windows.locate(panel, drawn)
        newest = self._ages(cutoffs) < (panel.typical_length - self.held_out) / 4
        return self._batch(cutoffs), self._in_holdout(cutoffs), newest

    def _batch(self, cutoffs: Cutoffs, dropout: float = 0.0) -> Batch:
        batch = self.objective.batch(self.scaler, self.panel, cutoffs, self.held_out, dropout)
        return batch._replace(unit=torch.from_numpy(self.spreads[cutoffs.series, None]))

    def _in_holdout(self, cutoffs: Cutoffs) -> Tensor:
        """`B N h`. Series are aligned at their ends."""
        h, typical = self.panel.layout.h, self.panel.typical_length - self.held_out
        block = max(1, typical // BLOCKS, min(h, typical // EVERY))
        return self._ages(cutoffs) // block % EVERY == 1

    def _ages(self, cutoffs: Cutoffs) -> Tensor:
        last = self.panel.ends[cutoffs.series] - self.held_out - 1
        return torch.from_numpy((last - cutoffs.rows)[..., None] - np.arange(self.panel.layout.h))
