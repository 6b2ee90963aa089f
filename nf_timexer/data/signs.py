"""Which series are amounts, such as sales, whose forecasts stay at or above zero."""

import numpy as np

from nf_timexer.data.table import Cutoffs, Table

# Amounts may be negative in this share of their rows, and once more if they have this many rows.
REFUND_SHARE, ROWS_FOR_A_REFUND = 0.02, 20


class Signs:
    """A few refunds do not count against a series, unless they come in a run or with the clock."""

    def __init__(self, table: Table) -> None:
        self.table, target = table, table.columns[table.target]
        self.negatives = rows = np.flatnonzero(target < 0)
        self.gaps, apart = np.flatnonzero(np.isnan(target)), np.diff(rows)
        # A code such as -9999 may come in a run too, but it does not vary.
        is_run = (rows[2:] - rows[:-2] == 2) & (target[rows[2:]] != target[rows[:-2]])
        is_even = (np.abs(np.diff(apart)) <= 0.04 * apart[1:]) & (apart[1:] > 1)
        is_regular = is_even[1:] & is_even[:-1]
        # The first and the last row of each.
        self.patterns = [
            (rows[:-2][is_run], rows[2:][is_run]),
            (rows[:-3][is_regular], rows[3:][is_regular]),
        ]

    def are_amounts(self, cutoffs: Cutoffs, rows: int = 0) -> np.ndarray:
        """`B N`: judged by the last `rows` before each cutoff, or by all."""
        starts, ends = self.table.indptr[cutoffs.series], self.table.indptr[cutoffs.series + 1]
        stops = cutoffs.rows.clip(starts, ends)
        starts = (cutoffs.rows - rows).clip(starts, stops) if rows else starts

        def count(firsts: np.ndarray, lasts: np.ndarray) -> np.ndarray:
            return lasts.searchsorted(stops) - firsts.searchsorted(starts)

        observed = stops - starts - count(self.gaps, self.gaps)
        allowed = (observed >= ROWS_FOR_A_REFUND) + REFUND_SHARE * observed
        is_rare = count(self.negatives, self.negatives) <= allowed
        for pattern in self.patterns:
            is_rare &= count(*pattern) <= 0
        return is_rare & self.table.has_true_zero

    def floor(self, cutoffs: Cutoffs, rows: int) -> np.ndarray:
        """`B N`: 0 for what are amounts both in the last `rows` and in all, and else -inf."""
        return np.where(self.are_amounts(cutoffs, rows) & self.are_amounts(cutoffs), 0, -np.inf)
