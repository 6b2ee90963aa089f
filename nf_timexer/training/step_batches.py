"""What trains the per-step head: a few steps of many windows, each of one series."""

from collections.abc import Iterator

import numpy as np
import torch

from nf_timexer.data.batch import StepBatch
from nf_timexer.data.normalisation import softened
from nf_timexer.data.step_reader import StepReader
from nf_timexer.data.table import Cutoffs
from nf_timexer.layers.steps import Steps

WINDOWS, STEPS_A_WINDOW = 128, 4
# Reading costs mostly overhead, so several batches share it.
BATCHES_AT_ONCE = 8


def step_batches(
    reader: StepReader,
    windows: np.ndarray,
    spreads: np.ndarray,
    held_out: int,
    most_batches: int,
    rng: np.random.Generator,
) -> Iterator[StepBatch]:
    """Without end. `windows` are first rows of horizons, and `spreads` the series' units."""
    panel, h = reader.panel, reader.layout.layout.h
    count = min(STEPS_A_WINDOW, h)
    while True:
        rows = rng.choice(windows, (min(BATCHES_AT_ONCE, most_batches) * WINDOWS, 1))
        series = panel.ends.searchsorted(rows, "right")
        leads = ((np.arange(count) + rng.random((len(rows), count))) * h / count).astype(int)
        steps, units = reader.read(Cutoffs(series, rows), leads)
        stored = panel.values.take(rows + leads, 1, mode="clip")
        actual = softened(units.of(torch.from_numpy(stored[0])))
        weight = (rows + leads < panel.ends[series] - held_out) * np.nan_to_num(
            stored[-1] if panel.weighted else 1
        )
        weight = torch.from_numpy(weight).float() * actual.isfinite()
        # As for the network, an error counts in its series' own unit, within a limit.
        size = (units.scale / torch.from_numpy(spreads[series])).clamp(max=3).float()
        parts = (x.split(WINDOWS) for x in (*steps, actual.nan_to_num(0, 0, 0), weight, size))
        for *inputs, values, weights, sizes in zip(*parts, strict=True):
            yield StepBatch(
                Steps(*inputs), values, weights * sizes / weights.sum().clamp(min=1e-12)
            )
