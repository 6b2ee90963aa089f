"""`sum_by` and `sum_over`: which steps of which windows make up each total."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.frequencies import to_offset

from nf_timexer.config import checks
from nf_timexer.frames.columns import ranks
from nf_timexer.frames.frequency import advance


@dataclass(frozen=True)
class Grouping:
    """`by` is None if each series stays apart. `over` is a number of steps or a pandas offset."""

    by: tuple[str, ...] | None
    over: Any

    @classmethod
    def read(cls, sum_by: Any, sum_over: Any) -> Grouping | None:
        if sum_by is None and sum_over is None:
            return None
        by = None if sum_by is None else tuple(dict.fromkeys(checks.column_list("sum_by", sum_by)))
        if not isinstance(sum_over, str | pd.DateOffset):
            checks.whole(sum_over=(steps := 1 if sum_over is None else sum_over))
            return cls(by, int(steps))
        try:
            offset = to_offset(sum_over)
        except ValueError:
            offset = None
        if offset is None or offset.n < 1 or type(offset) is pd.DateOffset:
            raise ValueError(
                f"sum_over={sum_over!r} is not a pandas frequency. Use one such as 'D', 'W-SUN' or "
                "'MS', or a number of steps."
            )
        return cls(by, offset)

    def check(self, steps: int, step: Any) -> None:
        """Before any model runs. `steps` are those of a horizon, and `step` is the data's."""
        if isinstance(self.over, int):
            if self.over > steps:
                raise ValueError(
                    f"sum_over={self.over} is more than the {steps} steps that are forecast. Sum "
                    "fewer steps, or set a longer h."
                )
        elif isinstance(step, int):
            raise ValueError(
                f"sum_over={self.over.freqstr!r} needs dates, and these times are whole numbers. "
                "Pass a number of steps."
            )
        elif (start := pd.Timestamp("2001-01-01") + step) + self.over + self.over <= start + step:
            raise ValueError(
                f"sum_over={self.over.freqstr!r} is shorter than a step of the data. Choose a "
                "longer period."
            )


@dataclass(frozen=True, eq=False)
class Totals:
    """Numbered by group, then by time.

    Attributes:
        numbers: `windows steps`: the total that each step is a part of, or -1.
        groups: The group of each total.
        times: Its last time.
    """

    numbers: np.ndarray
    groups: np.ndarray
    times: pd.Index

    @classmethod
    def of(cls, groups: np.ndarray, times: pd.Index, step: Any, over: Any) -> Totals:
        """`groups` are those of the windows, and `times` those of all their steps, flattened."""
        codes, dates = pd.factorize(times, sort=True)
        keys = groups[:, None] * len(dates) + codes.reshape(len(groups), -1)
        keys, slots, counts = np.unique(keys.ravel(), return_inverse=True, return_counts=True)
        group, date = np.divmod(keys, len(dates))
        reached = np.flatnonzero(counts == np.bincount(groups)[group])
        if len(reached) < len(keys):
            partial = dates[np.delete(date, reached)]
            warnings.warn(
                f"Some series of a group end before others, so its totals leave out times between "
                f"{partial.min()} and {partial.max()} that not all of them reach. To keep those, "
                "pass same_dates=True to predict or cutoffs to cross_validation, or drop the "
                "series that have ended.",
                stacklevel=2,
            )
        opens, closes, size = _periods(dates, step, over)
        group, date = group[reached], date[reached]
        starts = opens[date] | (np.diff(group, prepend=-1) > 0)
        period, firsts = starts.cumsum() - 1, np.flatnonzero(starts)
        lasts = np.append(firsts, len(date))[1:] - 1
        # Whole periods are taken `size` at a time, and what is left over is dropped.
        whole = np.flatnonzero(opens[date[firsts]] & closes[date[lasts]])
        lengths = np.bincount(group[firsts[whole]])
        whole = whole[ranks(lengths) < (lengths // size * size).repeat(lengths)]
        of_period, of_slot = np.full(len(firsts), -1), np.full(len(keys), -1)
        of_period[whole] = np.arange(len(whole)) // size
        of_slot[reached] = of_period[period]
        ends = lasts[whole[size - 1 :: size]]
        return cls(of_slot[slots].reshape(len(groups), -1), group[ends], dates[date[ends]])

    def __len__(self) -> int:
        return len(self.groups)

    def sum(self, values: np.ndarray) -> np.ndarray:
        """Of `windows h` values, in float64. Any steps before those of `numbers` are left out."""
        values = values[:, -self.numbers.shape[1] :]
        return np.bincount(self.numbers.ravel() + 1, values.ravel(), len(self) + 1)[1:]


def _periods(dates: pd.Index, step: Any, over: Any) -> tuple[np.ndarray, np.ndarray, int]:
    """Which of these times open a period and which close one, and how many periods make a total."""
    if isinstance(over, int):
        return np.ones(len(dates), bool), np.ones(len(dates), bool), over
    # Hours keep to the clock. Days, weeks and months are counted from the first whole one.
    on_clock = isinstance(over, pd.offsets.Tick) and not isinstance(over, pd.offsets.Day)
    unit, size = (over, 1) if on_clock else (over.base, over.n)
    which, steps = np.tile(np.arange(len(dates)), 3), np.repeat([-1, 0, 1], len(dates))
    codes, around = pd.factorize(advance(dates, step, which, steps), sort=True)
    counts = pd.Series(0, around).resample(unit).size().to_numpy()
    before, own, after = np.arange(len(counts)).repeat(counts)[codes].reshape(3, -1)
    return before != own, after != own, size
