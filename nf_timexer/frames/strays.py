"""Tells a mistyped date from a real gap."""

import numpy as np
import pandas as pd

from nf_timexer.frames.dates import from_digits
from nf_timexer.frames.rows import FrameRows

# A grid may be this many times longer than the data, or this many rows, whichever is more.
MAX_GROWTH = 50
ALWAYS_ALLOWED_ROWS = 100_000
# Up to this many times are strays if they lie this many usual distances from all the others.
FEW, FAR = 3, 20
YEAR = pd.Timedelta(days=360)


def check_gaps(rows: FrameRows, after: np.ndarray, steps: np.ndarray) -> None:
    """Refuse gaps that are surely mistakes. They are `steps` long, and end in the rows `after`."""
    if (total := len(rows) + (steps - 1).sum()) > max(MAX_GROWTH * len(rows), ALWAYS_ALLOWED_ROWS):
        raise ValueError(
            f"Filling the gaps would turn {len(rows):,} rows into {total:,}. The longest gap ends "
            f"with {rows.describe(after[[steps.argmax()]])}. Look for a mistyped date."
        )
    if steps.max(initial=0) <= FAR:
        return
    times = rows.times.unique().sort_values()
    if isinstance(times, pd.DatetimeIndex):
        _check_years(rows, times)
    elif times[0] >= 100_000 and not from_digits(times.astype(str)).hasnans:
        raise ValueError(
            f"The times look like dates written as numbers, and counting them leaves a gap before "
            f"{rows.describe(after[[steps.argmax()]])}. Use a freq such as 'MS' or 'D'."
        )


def _check_years(rows: FrameRows, times: pd.DatetimeIndex) -> None:
    """The times of all series are pooled, since one that sells rarely has long gaps of its own."""
    if len(times) <= 3 * FEW:
        return
    gaps = times[1:] - times[:-1]
    usual = gaps.median()
    for gap in np.flatnonzero(gaps > FAR * usual):
        apart = min(times[: gap + 1], times[gap + 1 :], key=len)
        if len(apart) > FEW:
            continue
        strays = np.flatnonzero(rows.times.isin(apart))
        if gaps[gap] >= YEAR or _belongs_in_a_hole(rows, int(strays[0])):
            raise ValueError(
                f"The year looks mistyped for {rows.describe(strays)}: {gaps[gap].days:,} days "
                "without any row lie next to it. Correct it, or if the gap is real, add its rows "
                "with a missing target."
            )


def _belongs_in_a_hole(rows: FrameRows, stray: int) -> bool:
    """Whether the row would exactly fill a one-row gap of its series in another year."""
    own = rows.times[rows.series == rows.series[stray]].sort_values()
    time, usual = rows.times[stray], (own[1:] - own[:-1]).median()
    for year in set(own.year) - {time.year}:
        moved = time + pd.DateOffset(years=year - time.year)
        near = own[abs(own - moved) <= 1.5 * usual]
        if len(near) == 2 and moved not in near:
            return True
    return False
