"""The regression's side of a forecast."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import numpy as np
import torch

from nf_timexer.config.plan import Plan
from nf_timexer.data.long_history import LongHistory
from nf_timexer.data.panel import Panel
from nf_timexer.data.table import Cutoffs
from nf_timexer.regression.forecast import forecast
from nf_timexer.regression.history import History
from nf_timexer.regression.predictive import Predictive

# Histories are regressed about this many rows at a time, so that their columns stay in cache.
ROWS_AT_ONCE = 16_000

Result = TypeVar("Result")
Solved = dict[tuple[int, int], tuple[Predictive, int]]  # by window: its batch, and its place there


class Regressions:
    """Solves each window of one table once, for all the networks that are blended with it."""

    def __init__(self) -> None:
        self._solved: dict[str, Solved] = defaultdict(dict)
        self.codes: dict[int, set[float]] = defaultdict(set)  # by series, those read as gaps

    def of(
        self,
        panel: Panel,
        plan: Plan,
        allow_negative: bool,
        cutoffs: Cutoffs,
        h: int,
        seasonal: bool = True,
    ) -> Predictive:
        """`B N h`."""
        layout = replace(panel.layout, input_size=0, exog_input_size=0, series_ids=())
        spread = plan.statistics[0][1] if plan.statistics else 0.0
        settings = plan.seasons, plan.shared, allow_negative, spread, h, seasonal
        solved = self._solved[repr((layout, panel.hides_masked_rows, settings))]
        windows = list(
            zip(cutoffs.series.ravel().tolist(), cutoffs.rows.ravel().tolist(), strict=True)
        )

        def solve(history: History) -> Predictive:
            if plan.shared and history.shared_columns == len(plan.shared[0]):
                shared = torch.tensor(plan.shared)[history.nonnegative[:, 0].long()]
                history = history._replace(shared=shared)
            return forecast(history, plan.seasons, spread, seasonal)

        if missing := [window for window in dict.fromkeys(windows) if window not in solved]:
            history = LongHistory(panel, plan.seasons, allow_negative, self.codes)
            parts = in_batches(solve, history, Cutoffs(*np.array(missing).T[..., None]), h)
            batch = Predictive(*map(torch.cat, zip(*parts, strict=True)))
            solved.update((window, (batch, place)) for place, window in enumerate(missing))
        return _gathered([solved[window] for window in windows], cutoffs.rows.shape)


def in_batches(
    work: Callable[[History], Result], history: LongHistory, cutoffs: Cutoffs, h: int
) -> list[Result]:
    size = max(ROWS_AT_ONCE // (history.rows(cutoffs) + h + 100), 1)
    # A validation step may run under mixed precision.
    with torch.no_grad(), torch.autocast("cpu", enabled=False):
        return [work(history.gather(part, h)) for part in cutoffs.split(size)]


def _gathered(found: list[tuple[Predictive, int]], shape: tuple[int, ...]) -> Predictive:
    batches = {id(batch): batch for batch, _ in found}
    sizes = np.cumsum([0, *(len(batch.zero) for batch in batches.values())])
    starts = dict(zip(batches, sizes.tolist(), strict=False))
    rows = torch.tensor([starts[id(batch)] + place for batch, place in found]).view(shape)
    return Predictive(*(torch.cat(x)[rows] for x in zip(*batches.values(), strict=True)))
