"""The training windows of one panel, as scaled batches."""

from collections.abc import Iterator
from itertools import repeat

import numpy as np
import torch
from torch import Tensor

from nf_timexer.config import defaults
from nf_timexer.data import windows
from nf_timexer.data.batch import Batch, StepBatch
from nf_timexer.data.panel import Panel
from nf_timexer.data.table import Cutoffs
from nf_timexer.inference.predictor import Predictor
from nf_timexer.training.objectives import Objective
from nf_timexer.training.step_batches import step_batches

MOST_STEPS_AT_ONCE, VALUES_AT_ONCE = 16, 250_000


class TrainingSet:
    """The holdout is each series' last training rows, which a fit's first steps leave out."""

    def __init__(
        self, panel: Panel, rules: windows.WindowRules, predictor: Predictor, objective: Objective
    ) -> None:
        self.panel, self.scaler, self.objective = panel, predictor.scaler(), objective
        self.reader, self.schedule = predictor.step_reader(panel), predictor.plan.schedule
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
        for_head = self._step_batches(usable, rng.spawn(1)[0], holding_out)
        for drawn in windows.shuffled(usable, size * steps, rng):
            cutoffs = windows.locate(panel, drawn)
            batch = self._batch(cutoffs, dropout)
            if holding_out:
                batch.weight.masked_fill_(self._in_holdout(cutoffs), 0)
            yield from (part._replace(head=next(for_head)) for part in batch.split(size))

    def _step_batches(
        self, usable: np.ndarray, rng: np.random.Generator, holding_out: bool
    ) -> Iterator[StepBatch | None]:
        if not (self.reader and self.schedule):
            return repeat(None)
        if self.panel.layout.joint:
            rows = windows.locate(self.panel, usable)
            usable = rows.rows[rows.rows >= self.panel.starts[rows.series]]
        held_out = self.held_out + self.holdout * holding_out
        return step_batches(self.reader, usable, self.spreads, held_out, self.schedule.steps, rng)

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
