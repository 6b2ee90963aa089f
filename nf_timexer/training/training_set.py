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


class TrainingSet:
    """The holdout is the rows held out for a fit's first steps, to calibrate its intervals."""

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

    def holdout(self, rng: np.random.Generator) -> Cutoffs:
        """A sample of the windows that reach the holdout."""
        wanted = max(HOLDOUT_WINDOWS // self.series_a_window, 16)
        drawn = rng.choice(self.windows, min(EVERY * wanted, len(self.windows)), False)
        useful = self._in_holdout(windows.locate(self.panel, drawn)).flatten(1).any(1).numpy()
        useful[0] |= not useful.any()  # so that there is a batch
        return windows.locate(self.panel, drawn[useful][:wanted])

    def holdout_batch(self, cutoffs: Cutoffs) -> Batch:
        """A batch in which only the held-out rows have weight."""
        batch = self._batch(cutoffs)
        batch.weight.mul_(self._in_holdout(cutoffs))
        return batch

    def _batch(self, cutoffs: Cutoffs, dropout: float = 0.0) -> Batch:
        batch = self.objective.batch(self.scaler, self.panel, cutoffs, self.held_out, dropout)
        return batch._replace(unit=torch.from_numpy(self.spreads[cutoffs.series, None]))

    def _in_holdout(self, cutoffs: Cutoffs) -> Tensor:
        """`B N h`. Series are aligned at their ends."""
        h, typical = self.panel.layout.h, self.panel.typical_length - self.held_out
        block = max(1, typical // BLOCKS, min(h, typical // EVERY))
        last = self.panel.ends[cutoffs.series] - self.held_out - 1
        ages = (last - cutoffs.rows)[..., None] - np.arange(h)
        return torch.from_numpy(ages // block % EVERY == 1)
