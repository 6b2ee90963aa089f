"""The rows that a search ranks its trials on, and whether later rows call for a new search."""

import math
import zlib
from typing import Any, NamedTuple

import numpy as np
from neuralforecast.tsdataset import TimeSeriesDataset

from nf_timexer._neuralforecast.datasets import as_table
from nf_timexer.data.table import Table

VALIDATION_SHARE = 0.15
ENOUGH_VALIDATION_WINDOWS = 4_000
# A search is repeated once the data has grown by more than this.
GROWTH_BEFORE_NEW_SEARCH = 1.25


def table_in_memory(dataset: Any) -> Table | None:
    return as_table(dataset) if isinstance(dataset, Table | TimeSeriesDataset) else None


def size(data: Any, h: int, test_size: int) -> int:
    """A share of a typical series, up to enough windows over all series."""
    if isinstance(data, Table):
        length, series = int(np.median(data.lengths)) - test_size, len(data)
    else:
        length, series = data.min_size - test_size, getattr(data, "n_groups", 1)
    windows = min(VALIDATION_SHARE * length, ENOUGH_VALIDATION_WINDOWS / series)
    return h + max(min(math.ceil(windows), length // 2 - h), 0)


class SearchedRows(NamedTuple):
    lengths: np.ndarray
    checksum: int

    @classmethod
    def of(cls, table: Table, test_size: int) -> "SearchedRows":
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
