"""Four numbers by which a series is known again: its first and last time, and two patterns.

A pattern is the order of the target's first or last few values, so a change of unit keeps it.
"""

from collections.abc import Sequence

import numpy as np

from nf_timexer.data.table import Table

LAST = 1  # where a mark has the last time
ROWS = 15
# A pattern has four bits for each row's rank. The highest value means that there is none.
SHIFTS, UNOBSERVED = 4 * np.arange(ROWS), 15


def of(table: Table, times: np.ndarray, series: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """`series 4`, for their rows up to `ends`. `times` are the table's, as numbers."""
    starts, patterns = table.indptr[series], []
    for first in (starts, ends - ROWS + 1):
        values = _values(table, first[:, None], starts[:, None], ends[:, None])
        ranks = (values[:, :, None] > values[:, None]).sum(2)
        patterns.append((np.where(np.isnan(values), UNOBSERVED, ranks) << SHIFTS).sum(1))
    return np.column_stack([times[starts], times[ends], *patterns])


def differs(mark: Sequence[int], table: Table, times: np.ndarray, series: int) -> bool:
    """Whether this is plainly another series. One corrected value does not make it so."""
    (first, last, *patterns), (start, stop) = mark, table.indptr[series : series + 2]
    own = times[start:stop]
    if max(own[0] - last, first - own[-1]) > last - first:
        return True  # further away than the marked series was long
    for time, pattern, back in zip((first, last), patterns, (0, ROWS - 1), strict=True):
        if not own[0] <= time <= own[-1]:
            continue
        if own[row := own.searchsorted(time)] != time:
            return True
        values, ranks = _values(table, start + row - back, start, stop - 1), pattern >> SHIFTS & 15
        both = ~np.isnan(values) & (ranks != UNOBSERVED)
        values, ranks = values[both], ranks[both]
        swapped = (np.sign(values[:, None] - values) != np.sign(ranks[:, None] - ranks)).sum(1)
        if swapped.sum() > 2 * swapped.max(initial=0):
            return True
    return False


def _values(table: Table, first: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    rows = first + np.arange(ROWS)
    values = table.columns[table.target].take(rows, mode="clip")
    return np.where((rows >= low) & (rows <= high), values, np.nan)
