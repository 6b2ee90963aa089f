"""The times at which the regression is solved, where a day has many rows.

They are fixed by the clock, so that a forecast is the same whichever others are made with it.
"""

import numpy as np
import pandas as pd

from nf_timexer.data.panel import Panel
from nf_timexer.data.table import Cutoffs
from nf_timexer.regression.seasons import Season

# A cutoff uses the solve of at most so many rows ago, or the next if a row since was a surprise.
STRIDES = (24, 4)


class Anchors:
    def __init__(self, panel: Panel, seasons: tuple[Season, ...]) -> None:
        self.panel, self.seasons, layout = panel, seasons, panel.layout
        is_fine = any(season.kind == "week" for season in seasons)
        # A row's weight, and a declared covariate's recent value, belong to each cutoff.
        is_plain = panel.table.times is not None and not (panel.weighted or layout.monotone)
        self.strides = STRIDES * (is_fine and is_plain)

    def later_rows(self, cutoffs: Cutoffs, stride: int) -> np.ndarray:
        """From the anchor of each of these `B 1` windows. It is -1 where a few more rows matter."""
        panel, table, day = self.panel, self.panel.table, self.seasons[0]
        series, rows = (x[:, 0] for x in cutoffs)
        last = (rows - 1).clip(0, panel.ends[-1] - 1)
        if not isinstance(table.times, pd.DatetimeIndex):
            position = np.asarray(table.times)[last] // table.step
        elif day.clock:
            position = panel.clock_positions(day)[panel.distinct_times[0][last]].astype(int)
        else:
            return np.full(len(rows), -1)
        is_long = rows - panel.starts[series] >= panel.layout.history // 2 + stride
        return np.where(is_long & (rows <= panel.ends[series]), (position + 1) % stride, -1)
