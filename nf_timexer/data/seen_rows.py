"""How far into each series a model's weights have seen."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from nf_timexer.data import series_marks
from nf_timexer.data.table import Table

NEVER = np.iinfo(np.int64).min


@dataclass(frozen=True)
class SeenRows:
    """The last time that training or validation read, by id. Dates count microseconds.

    `marks` tell each series from another that has the same id.
    """

    last_times: Mapping[str, int] = field(default_factory=dict)
    marks: Mapping[str, Sequence[int]] = field(default_factory=dict, compare=False)

    @classmethod
    def of(cls, table: Table, test_size: int = 0) -> SeenRows:
        """That of a fit on all but the last `test_size` rows of each series."""
        if table.ids is None or table.times is None:
            return cls()
        read = np.flatnonzero(table.lengths > test_size)
        ids, times = table.ids[read].astype(str).tolist(), _as_numbers(table.times)
        taken = series_marks.of(table, times, read, table.indptr[read + 1] - test_size - 1)
        last_times = dict(zip(ids, taken[:, series_marks.LAST].tolist(), strict=True))
        return cls(last_times, dict(zip(ids, taken.tolist(), strict=True)))

    def strangers(self, table: Table) -> list[str]:
        """The table's ids that belonged to other series when the weights read them."""
        if table.ids is None or table.times is None or not self.marks:
            return []
        times = _as_numbers(table.times)
        return [
            name
            for series, name in enumerate(table.ids.astype(str).tolist())
            if name in self.marks and series_marks.differs(self.marks[name], table, times, series)
        ]

    def about(self, table: Table) -> SeenRows:
        """Without the series that share only an id with the table's."""
        return self.without(self.strangers(table))

    def without(self, ids: Collection[str]) -> SeenRows:
        kept = self.last_times.keys() - set(ids)
        return SeenRows(
            {name: time for name, time in self.last_times.items() if name in kept},
            {name: mark for name, mark in self.marks.items() if name in kept},
        )

    def __or__(self, other: SeenRows) -> SeenRows:
        later = {
            name: max(time, self.last_times.get(name, time))
            for name, time in other.last_times.items()
        }
        return SeenRows({**self.last_times, **later}, {**self.marks, **other.marks})

    def covers(self, other: SeenRows) -> bool:
        """Whether most of the other's series are among these."""
        return 2 * len(other.last_times.keys() & self.last_times.keys()) > len(other.last_times)

    def has_seen(self, ids: pd.Index, times: pd.Index) -> np.ndarray:
        """Whether the weights have read each of these series up to its time, or past it."""
        last = [self.last_times.get(name, NEVER) for name in ids.astype(str).tolist()]
        return np.array(last, np.int64) >= _as_numbers(times)


def _as_numbers(times: pd.Index) -> np.ndarray:
    return times.as_unit("us").asi8 if isinstance(times, pd.DatetimeIndex) else times.to_numpy()
