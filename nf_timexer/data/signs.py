"""Which series are amounts, such as sales, whose forecasts stay at or above zero."""

import numpy as np

from nf_timexer.data.table import Cutoffs, Table

# Amounts may be negative in this share of their rows, and once more if they have this many rows.
REFUND_SHARE, ROWS_FOR_A_REFUND = 0.02, 20


class Signs:
    """A few refunds do not count against a series, but three different negatives in a row do."""

    def __init__(self, table: Table) -> None:
        self.table, target = table, table.columns[table.target]
        self.negatives = rows = np.flatnonzero(target < 0)
        is_run = (rows[2:] - rows[:-2] == 2) & (target[rows[2:]] != target[rows[:-2]])
        self.runs, self.gaps = rows[:-2][is_run], np.flatnonzero(np.isnan(target))

    def are_amounts(self, cutoffs: Cutoffs, rows: int = 0) -> np.ndarray:
        """`B N`: judged by the last `rows` before each cutoff, or by all."""
        starts, ends = self.table.indptr[cutoffs.series], self.table.indptr[cutoffs.series + 1]
        stops = cutoffs.rows.clip(starts, ends)
        starts = (cutoffs.rows - rows).clip(starts, stops) if rows else starts

        def count(flagged: np.ndarray, stops: np.ndarray) -> np.ndarray:
            return flagged.searchsorted(stops) - flagged.searchsorted(starts)

        observed = stops - starts - count(self.gaps, stops)
        allowed = (observed >= ROWS_FOR_A_REFUND) + REFUND_SHARE * observed
        is_rare = (count(self.negatives, stops) <= allowed) & (count(self.runs, stops - 2) <= 0)
        return is_rare & self.table.has_true_zero

    def floor(self, cutoffs: Cutoffs, rows: int) -> np.ndarray:
        """`B N`: 0 for what are amounts both in the last `rows` and in all, and else -inf."""
        return np.where(self.are_amounts(cutoffs, rows) & self.are_amounts(cutoffs), 0, -np.inf)
