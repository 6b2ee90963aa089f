"""Learns what the series share, first without the held-out rows and then with them."""

from dataclasses import replace
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch

from nf_timexer import threads
from nf_timexer.config.plan import Plan, Shared
from nf_timexer.data.long_history import LongHistory
from nf_timexer.data.panel import Panel
from nf_timexer.data.table import Cutoffs
from nf_timexer.inference.predictor import Predictor
from nf_timexer.regression.pooling import LEAST_SERIES, Evidence, evidence, pooled
from nf_timexer.training.feed import Feed

MOST_SERIES, LEAST_ROWS = 96, 8


def shared_effects(panel: Panel, plan: Plan, allow_negative: bool, held_out: int) -> Shared:
    """From evenly spread series, without their last `held_out` rows."""
    usable = np.flatnonzero(panel.ends - held_out - panel.starts >= LEAST_ROWS)
    if len(usable) < LEAST_SERIES:
        return ()
    series = usable[:: -(-len(usable) // MOST_SERIES), None]
    cutoffs = Cutoffs(series, panel.ends[series] - held_out)
    history = LongHistory(panel, plan.seasons, allow_negative, {})
    if not history.gather(next(cutoffs.split(1)), 1).shared_columns:
        return ()
    parts = threads.in_parallel(
        lambda part: evidence(history.gather(part, 1), plan.seasons), history.batches(cutoffs, 1)
    )
    found = Evidence(*map(torch.cat, zip(*parts, strict=True)))
    kinds = (Evidence(*(x[found.is_amount == kind] for x in found)) for kind in (False, True))
    effects = torch.stack([pooled(each) for each in kinds])
    return tuple(map(tuple, effects.tolist())) if effects.any() else ()


class Pooling(pl.Callback):
    """A further fit keeps what was pooled before, and so does one that builds on pretraining."""

    def __init__(self, predictor: Predictor, feed: Feed) -> None:
        self.predictor, self.feed = predictor, feed

    def on_fit_start(self, *_: Any) -> None:
        if self.feed.schedule.holdout_steps:
            self._pool(holding_out=True)

    def on_train_batch_end(self, trainer: pl.Trainer, *_: Any) -> None:
        if trainer.global_step == self.feed.schedule.holdout_steps:
            self._pool(holding_out=False)

    def _pool(self, holding_out: bool) -> None:
        predictor, (rows, _) = self.predictor, self.feed.largest_set()
        held_out, plan = rows.held_out + rows.holdout * holding_out, predictor.plan
        shared = shared_effects(rows.panel, plan, predictor.config.allow_negative, held_out)
        predictor.plan = replace(plan, shared=shared)
