"""Which rows a fit leaves out at first, to learn how it errs on rows that it has not seen."""

import numpy as np
import torch
from torch import Tensor

from nf_timexer._host.panel import Cutoffs, Panel

# Two blocks in ten are spared, for this share of a fit. A very short fit learns nothing by heart.
BLOCKS, EVERY, SPARED_STEPS, LEAST_STEPS = 10, 5, 0.4, 100
# With early stopping, `max_steps` may be far more than will run, and the rows would never train.
MOST_STEPS_IF_STOPPING = 1000
# Few windows are weak evidence. Losses within this over their number are a tie: 6% on 100.
TOLERANCE = 6


def steps(total: int, stops_early: bool) -> int:
    """How many of a fit's first steps leave the spared rows out, if anything needs them."""
    count = round(SPARED_STEPS * total) if total >= LEAST_STEPS else 0
    return min(count, MOST_STEPS_IF_STOPPING) if stops_early else count


def spared(panel: Panel, cutoffs: Cutoffs, held_out: int) -> Tensor:
    """`B N h`: which rows of these horizons are spared. Series are aligned at their ends."""
    h, typical = panel.layout.h, panel.typical_length - held_out
    block = max(1, typical // BLOCKS, min(h, typical // EVERY))
    return _ages(panel, cutoffs, held_out) // block % EVERY == 1


def newest(panel: Panel, cutoffs: Cutoffs, held_out: int) -> Tensor:
    """`B N h`: which rows lie in the last quarter, to test a fit that has seen nothing later."""
    return _ages(panel, cutoffs, held_out) < (panel.typical_length - held_out) / 4


def clearly_worse(losses: Tensor, windows: int) -> Tensor:
    """Which of these losses, each over so many windows, do not tie with the least."""
    return losses > losses.min() * (1 + TOLERANCE / (1 + windows))


def _ages(panel: Panel, cutoffs: Cutoffs, held_out: int) -> Tensor:
    last = panel.ends[cutoffs.series] - held_out - 1
    return torch.from_numpy((last - cutoffs.rows)[..., None] - np.arange(panel.layout.h))
