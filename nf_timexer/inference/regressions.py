"""The regression's side of a forecast."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import torch

from nf_timexer import threads
from nf_timexer.config.plan import Plan
from nf_timexer.config.settings import Config
from nf_timexer.data.long_history import LongHistory
from nf_timexer.data.panel import Panel
from nf_timexer.data.table import Cutoffs
from nf_timexer.inference.anchors import Anchors
from nf_timexer.regression.forecast import forecast
from nf_timexer.regression.history import History
from nf_timexer.regression.later_rows import later_forecasts
from nf_timexer.regression.predictive import Predictive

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
        config: Config,
        cutoffs: Cutoffs,
        h: int,
        seasonal: bool = True,
    ) -> Predictive:
        """`B N h`."""
        layout = replace(panel.layout, input_size=0, exog_input_size=0, series_ids=())
        spread = plan.statistics[0][1] if plan.statistics else 0.0
        # An earlier solve would read rows from before a `history_size`.
        anchored = seasonal and not config.history_size
        settings = plan.seasons, plan.shared, config.allow_negative, spread, h, seasonal, anchored
        solved = self._solved[repr((layout, panel.hides_masked_rows, settings))]
        windows = list(zip(*(x.ravel().tolist() for x in cutoffs), strict=True))
        if missing := [window for window in dict.fromkeys(windows) if window not in solved]:
            history = LongHistory(panel, plan.seasons, config.allow_negative, self.codes)
            solver = _Solver(history, plan, spread, h, seasonal)
            for places, batch in solver.solve(Cutoffs(*np.array(missing).T[..., None]), anchored):
                solved.update((missing[x], (batch, own)) for own, x in enumerate(places))
        return _gathered([solved[window] for window in windows], cutoffs.rows.shape)


class _Solver:
    def __init__(
        self, history: LongHistory, plan: Plan, spread: float, h: int, seasonal: bool
    ) -> None:
        self.history, self.plan, self.spread = history, plan, spread
        self.h, self.seasonal = h, seasonal

    def solve(self, cutoffs: Cutoffs, anchored: bool) -> Iterator[tuple[np.ndarray, Predictive]]:
        """The places of some of the windows, and their forecasts, until all have one."""
        anchors, left = Anchors(self.history.panel, self.plan.seasons), np.arange(len(cutoffs.rows))
        for stride in anchors.strides * anchored:
            later_rows = anchors.later_rows(cutoffs.take(left), stride)
            if len(tried := left[later_rows >= 0]):
                result, holds = self._from_anchors(
                    cutoffs.take(tried), later_rows[later_rows >= 0], stride
                )
                yield tried[holds], Predictive._make(x[holds] for x in result)
                left = np.setdiff1d(left, tried[holds])
        if len(left):
            parts = self.history.batches(cutoffs.take(left), self.h)
            yield left, _joined(threads.in_parallel(self._alone, parts))

    def _alone(self, cutoffs: Cutoffs) -> Predictive:
        return forecast(self._gather(cutoffs, 0), self.plan.seasons, self.spread, self.seasonal)

    def _from_anchors(
        self, cutoffs: Cutoffs, later_rows: np.ndarray, stride: int
    ) -> tuple[Predictive, np.ndarray]:
        pairs = np.c_[cutoffs.series, cutoffs.rows - later_rows[:, None]]
        distinct, anchor = np.unique(pairs, axis=0, return_inverse=True)
        parts = self.history.batches(Cutoffs(*distinct.T[..., None]), self.h + stride)
        size = len(parts[0].rows)

        def solve(index: int) -> tuple[Predictive, torch.Tensor]:
            part, own = parts[index], anchor // size == index
            later = torch.from_numpy(self.history.panel.targets(part, np.arange(stride - 1))[:, 0])
            windows = torch.from_numpy(anchor[own] % size), torch.from_numpy(later_rows[own])
            history = self._gather(part, stride - 1)
            return later_forecasts(history, later.double(), windows, self.plan.seasons, self.spread)

        results, holds = zip(*threads.in_parallel(solve, range(len(parts))), strict=True)
        order = torch.from_numpy((anchor // size).argsort(kind="stable").argsort())
        return Predictive._make(x[order] for x in _joined(results)), torch.cat(holds)[order].numpy()

    def _gather(self, cutoffs: Cutoffs, spare: int) -> History:
        history, shared = (
            replace(self.history.gather(cutoffs, self.h + spare), spare=spare),
            self.plan.shared,
        )
        if not shared or history.shared_columns != len(shared[0]):
            return history
        return replace(history, shared=torch.tensor(shared)[history.nonnegative[:, 0].long()])


def _joined(parts: Iterable[Predictive]) -> Predictive:
    return Predictive._make(map(torch.cat, zip(*parts, strict=True)))


def _gathered(found: list[tuple[Predictive, int]], shape: tuple[int, ...]) -> Predictive:
    batches = {id(batch): batch for batch, _ in found}
    sizes = np.cumsum([0, *(len(batch.zero) for batch in batches.values())])
    starts = dict(zip(batches, sizes.tolist(), strict=False))
    rows = torch.tensor([starts[id(batch)] + place for batch, place in found]).view(shape)
    return Predictive._make(x[rows] for x in _joined(batches.values()))
