"""The training windows of one panel, as scaled batches."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from nf_timexer.config import defaults
from nf_timexer.data import windows
from nf_timexer.data.batch import Batch
from nf_timexer.data.panel import Panel
from nf_timexer.data.scaling import Scaler
from nf_timexer.data.table import Cutoffs
from nf_timexer.training.objectives import Objective

MOST_STEPS_AT_ONCE, VALUES_AT_ONCE = 16, 250_000


class TrainingSet:
    """The holdout is each series' last training rows, which a fit's first steps leave out."""

    def __init__(
        self, panel: Panel, rules: windows.WindowRules, scaler: Scaler, objective: Objective
    ) -> None:
        self.panel, self.scaler, self.objective = panel, scaler, objective
        self.held_out = rules.held_out
        self.holdout = defaults.holdout_rows(panel.typical_length - self.held_out, panel.layout.h)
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
        usable = self._before_holdout() if holding_out else self.windows
        for drawn in windows.shuffled(usable, size * steps, rng):
            cutoffs = windows.locate(panel, drawn)
            batch = self._batch(cutoffs, dropout)
            if holding_out:
                batch.weight.masked_fill_(self._in_holdout(cutoffs), 0)
            yield from batch.split(size)

    def _batch(self, cutoffs: Cutoffs, dropout: float) -> Batch:
        batch = self.objective.batch(self.scaler, self.panel, cutoffs, self.held_out, dropout)
        return batch._replace(unit=torch.from_numpy(self.spreads[cutoffs.series, None]))

    def _in_holdout(self, cutoffs: Cutoffs) -> Tensor:
        """`B N h`. Series are aligned at their ends."""
        first = self.panel.ends[cutoffs.series] - self.held_out - self.holdout
        rows = cutoffs.rows[..., None] + np.arange(self.panel.layout.h)
        return torch.from_numpy(rows >= first[..., None])

    def _before_holdout(self) -> np.ndarray:
        """The windows with a step outside the holdout, unless there are none."""
        panel, kept = self.panel, self.held_out + self.holdout
        if panel.layout.joint:
            early = self.windows[self.windows > kept]
        else:
            early = self.windows[panel.table.training_rows(kept)[self.windows]]
        return early if len(early) else self.windows
