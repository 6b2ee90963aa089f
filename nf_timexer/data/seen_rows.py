"""How far into each series a model's weights have seen."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from nf_timexer.data.table import Table

NEVER = np.iinfo(np.int64).min


@dataclass(frozen=True)
class SeenRows:
    """The last time that training or validation read, by id. Dates count microseconds."""

    last_times: Mapping[str, int] = field(default_factory=dict)

    @classmethod
    def of(cls, table: Table, test_size: int = 0) -> "SeenRows":
        """That of a fit on all but the last `test_size` rows of each series."""
        if table.ids is None or table.times is None:
            return cls()
        read = table.lengths > test_size
        times = _as_numbers(table.times[table.indptr[1:][read] - test_size - 1])
        return cls(dict(zip(table.ids[read].astype(str).tolist(), times.tolist(), strict=True)))

    def __or__(self, other: "SeenRows") -> "SeenRows":
        later = {
            name: max(time, self.last_times.get(name, time))
            for name, time in other.last_times.items()
        }
        return SeenRows({**self.last_times, **later})

    def covers(self, other: "SeenRows") -> bool:
        """Whether most of the other's series are among these."""
        return 2 * len(other.last_times.keys() & self.last_times.keys()) > len(other.last_times)

    def has_seen(self, ids: pd.Index, times: pd.Index) -> np.ndarray:
        """Whether the weights have read each of these series up to its time, or past it."""
        last = [self.last_times.get(name, NEVER) for name in ids.astype(str).tolist()]
        return np.array(last, np.int64) >= _as_numbers(times)


def _as_numbers(times: pd.Index) -> np.ndarray:
    return times.as_unit("us").asi8 if isinstance(times, pd.DatetimeIndex) else times.to_numpy()
