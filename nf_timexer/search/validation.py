"""The rows that a search ranks its trials on, and whether later rows call for a new search."""

import math
import zlib
from typing import Any, NamedTuple

import numpy as np
from neuralforecast.tsdataset import TimeSeriesDataset

from nf_timexer._neuralforecast.datasets import as_table
from nf_timexer.config import defaults
from nf_timexer.data.layout import Layout
from nf_timexer.data.panel import Panel
from nf_timexer.data.summary import Split
from nf_timexer.data.table import Table
from nf_timexer.inference.backtest import FEW_GROUPS, Backtest, lacks_columns, sampled_cutoffs

VALIDATION_SHARE = 0.15
ENOUGH_VALIDATION_WINDOWS = 4_000
# A search is repeated once the data has grown by more than this.
GROWTH_BEFORE_NEW_SEARCH = 1.25


def table_in_memory(dataset: Any) -> Table | None:
    return as_table(dataset) if isinstance(dataset, Table | TimeSeriesDataset) else None


def size(data: Any, h: int, test_size: int, is_sampled: bool) -> int:
    """A fraction of a typical series, up to enough windows over all series.

    Where only a sample of the windows is scored, even a large panel gets cutoffs on many dates.
    """
    if isinstance(data, Table):
        length, series = int(np.median(data.lengths)) - test_size, len(data)
        enough = max(ENOUGH_VALIDATION_WINDOWS / series, FEW_GROUPS * h * is_sampled)
    else:
        length = data.min_size - test_size
        enough = ENOUGH_VALIDATION_WINDOWS / getattr(data, "n_groups", 1)
    return h + max(min(math.ceil(min(VALIDATION_SHARE * length, enough)), length // 2 - h), 0)


def backtest(table: Table, h: int, joint: bool, split: Split, loss: Any) -> Backtest:
    """With no loss that scores plain columns, each series counts in its standard deviations."""
    lookback = defaults.input_size(h)
    panel = Panel(table, Layout(h, lookback, lookback, joint))
    units = panel.spreads(split.held_out) if lacks_columns(loss) else None
    cutoffs = sampled_cutoffs(table, joint, split, h)
    if not (result := Backtest(panel, cutoffs, split.test_size, loss, units)):
        raise ValueError(
            f"The validation rows (val_size={split.val_size}) hold no observed target with some "
            f"history before it, so trials cannot be compared. Choose a val_size of at least h={h} "
            "that reaches observed rows and leaves some before them."
        )
    return result


class SearchedRows(NamedTuple):
    lengths: np.ndarray
    checksum: int

    @classmethod
    def of(cls, table: Table, test_size: int) -> SearchedRows:
        lengths = np.maximum(table.lengths - test_size, 0)
        return cls(lengths, _checksum(table, lengths))

    def are_continued_by(self, table: Table, test_size: int) -> bool:
        """Whether the table holds these rows and a few more, as in a backtest's next fold."""
        lengths = np.maximum(table.lengths - test_size, 0)
        return (
            len(lengths) == len(self.lengths)
            and bool((lengths >= self.lengths).all())
            and lengths.sum() <= GROWTH_BEFORE_NEW_SEARCH * self.lengths.sum()
            and _checksum(table, self.lengths) == self.checksum
        )


def _checksum(table: Table, lengths: np.ndarray) -> int:
    """Of the target's first `lengths` rows in each series."""
    stops = np.repeat(table.indptr[:-1] + lengths, table.lengths)
    return zlib.crc32(table.columns[table.target][np.arange(len(stops)) < stops].tobytes())
