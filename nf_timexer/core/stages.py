"""What a backtest may train on when dated series end at different times.

Windows count back from each series' own end, so one series' training rows may be dated after
another's cutoff. Series share shocks, and weights that had seen those rows would know the future.
A fit for each end would cost too much, so the series form two groups with a fit each.
"""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd

from nf_timexer.data.table import Table
from nf_timexer.data.windows import Windows, observed_ends
from nf_timexer.frames.frequency import advance, steps_from
from nf_timexer.frames.slicing import times_of


def is_staggered(table: Table, windows: Windows) -> bool:
    """Whole numbers do not count, since each series may number its own rows."""
    if not isinstance(table.times, pd.DatetimeIndex):
        return False
    firsts = table.times[table.indptr[:-1]]
    return advance(firsts, table.step, np.arange(len(table)), windows.rows[:, 0]).nunique() > 1


def warn_of_untested_series(table: Table, windows: Windows) -> None:
    """With a joint model, windows count back from the common end and can miss a whole series."""
    if len(ended := np.flatnonzero(observed_ends(table) <= windows.rows[:, 0])):
        warnings.warn(
            f"The backtest leaves out {table.named(ended)}, which ended before its first window. "
            "A joint model forecasts all series on the same dates. Pass earlier cutoffs to test "
            "them too.",
            stacklevel=3,
        )


def cutoff_times(table: Table, windows: Windows) -> pd.Index:
    return times_of(table)[windows.first_rows(table) - 1]


def rows_before(table: Table, windows: Windows) -> np.ndarray:
    """Where each series passes the earliest cutoff of any wanted window."""
    cutoffs, firsts = cutoff_times(table, windows), times_of(table)[table.indptr[:-1]]
    earliest = cutoffs[[cutoffs.argmin()]].repeat(len(table))
    return steps_from(firsts, table.step, np.arange(len(table)), earliest)[0] + 1


def trainable(table: Table, windows: Windows, least: int) -> Windows:
    """Without the windows by whose cutoff no series has `least` rows, unless that leaves none."""
    observed = np.flatnonzero(~np.isnan(table.columns[table.target]))
    starts = observed.searchsorted(table.indptr)
    enough = starts[:-1][np.diff(starts) >= least] + least - 1
    if not len(enough):
        return windows
    early = cutoff_times(table, windows) < (ready := times_of(table)[observed[enough]].min())
    if early.all() or not early.any():
        return windows
    warnings.warn(
        f"The backtest leaves out the windows of {table.named(np.unique(windows.series[early]))} "
        f"with cutoffs before {ready}, since no series had the {least} rows to train on by then. "
        "Choose fewer windows, or add earlier rows.",
        stacklevel=3,
    )
    wanted = windows.wanted.copy()
    wanted[windows.wanted] = ~early
    return replace(windows, wanted=wanted)


def groups(table: Table, windows: Windows, together: np.ndarray) -> list[Windows]:
    """The windows of the series that end early, if any, and then those of the others.

    They are split where the weights miss the fewest rows, summed over the series. Series with the
    same number in `together` are not parted.
    """
    series, first = np.unique(windows.series, return_index=True)
    times = times_of(table).asi8[~np.isnan(table.columns[table.target])]
    known = np.sort(times).searchsorted(cutoff_times(table, windows).asi8[first], "right")
    known = pd.Series(known).groupby(together[series]).transform("min").to_numpy()
    ordered = np.sort(known)
    split = ordered[((ordered - ordered[0]) * np.arange(len(ordered), 0, -1)).argmax()]
    if len(stale := series[2 * np.where(known < split, ordered[0], split) < known]):
        warnings.warn(
            f"Series {table.named(stale)} are backtested with weights that saw under half of the "
            "rows before their cutoffs, because other series end earlier still. Their errors may "
            "be too high. Pass cutoffs to test all series on the same dates.",
            stacklevel=4,
        )
    is_late = np.isin(np.arange(len(table)), series[known >= split])[:, None]
    masks = windows.wanted & ~is_late, windows.wanted & is_late
    return [replace(windows, wanted=wanted) for wanted in masks if wanted.any()]
