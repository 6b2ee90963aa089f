"""The regression's side of a forecast."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import torch

from nf_timexer.config.plan import Plan
from nf_timexer.data.long_history import LongHistory
from nf_timexer.data.panel import Panel
from nf_timexer.data.table import Cutoffs
from nf_timexer.regression.forecast import Predictive, forecast

# Histories are regressed about this many rows at a time, so that their columns stay in cache.
ROWS_AT_ONCE = 16_000


class Regressions:
    """Solves each window of one table once, for all the networks that are blended with it."""

    def __init__(self) -> None:
        self._solved: dict[str, dict[tuple[int, int], Predictive]] = defaultdict(dict)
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
        settings = plan.seasons, allow_negative, spread, h, seasonal
        solved = self._solved[repr((layout, panel.hides_masked_rows, settings))]
        windows = list(
            zip(cutoffs.series.ravel().tolist(), cutoffs.rows.ravel().tolist(), strict=True)
        )
        if missing := [window for window in windows if window not in solved]:
            history = LongHistory(panel, plan.seasons, allow_negative, self.codes)
            wanted = Cutoffs(*np.array(missing).T[..., None])
            size = max(ROWS_AT_ONCE // (history.rows(wanted) + h + 100), 1)
            # A validation step may run under mixed precision.
            with torch.no_grad(), torch.autocast("cpu", enabled=False):
                parts = [
                    forecast(history.gather(part, h), plan.seasons, spread, seasonal)
                    for part in wanted.split(size)
                ]
            each = (Predictive(*one) for part in parts for one in zip(*part, strict=True))
            solved.update(zip(missing, each, strict=True))
        fields = zip(*(solved[window] for window in windows), strict=True)
        return Predictive(*(torch.stack(x).unflatten(0, cutoffs.rows.shape) for x in fields))
