"""Which steps make up a total, and the sums of paths, against plain pandas and NumPy."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nf_timexer.totals import intervals
from nf_timexer.totals.grouping import Grouping, Totals

DAYS = pd.date_range("2024-01-20", periods=80)
WINDOWS = st.lists(st.tuples(st.integers(0, 2), st.integers(0, 9)), min_size=1, max_size=6)


def layout(windows, h, over):
    """Each window is a group and a first day."""
    groups, starts = np.array(windows).T
    times = DAYS[(starts[:, None] + np.arange(h)).ravel()]
    with warnings.catch_warnings(action="ignore"):
        totals = Totals.of(groups, times, pd.offsets.Day(), Grouping.read(None, over).over)
    return totals, pd.DataFrame({"group": groups.repeat(h), "ds": times})


@given(WINDOWS, st.integers(1, 60), st.sampled_from([1, 3, 7, "W-SUN", "W-WED", "MS", "ME"]))
def test_a_total_is_of_whole_periods_that_every_series_reaches(windows, h, over):
    totals, rows = layout(windows, h, over)
    rows["y"], expected = np.random.default_rng(0).normal(size=len(rows)), []
    for group, part in rows.groupby("group"):
        daily = part.groupby("ds")["y"].sum(min_count=len(part) // h).dropna()
        periods = np.arange(len(daily)) // over if isinstance(over, int) else None
        periods = daily.index.to_period(over.rstrip("SE")) if periods is None else periods
        for period, days in daily.groupby(periods):
            length = (
                over if isinstance(over, int) else (period.end_time - period.start_time).days + 1
            )
            expected += [(group, days.index[-1], pytest.approx(days.sum()))] * (len(days) == length)
    sums = totals.sum(rows["y"].to_numpy().reshape(-1, h))
    assert list(zip(totals.groups, totals.times, sums, strict=True)) == expected


@pytest.mark.parametrize(
    ("freq", "over", "steps", "first_end"),
    [
        ("h", "D", [23, 24], "2024-03-31 23:00"),
        ("h", "2D", [47], "2024-04-01 23:00"),
        ("B", "W", [5] * 12, "2024-04-05 05:00"),
        ("D", "2W", [14] * 4, "2024-04-14 05:00"),
    ],
)
def test_periods_follow_the_local_calendar(freq, over, steps, first_end):
    times = pd.date_range(
        "2024-03-30 05:00", periods=70 if freq == "h" else 62, freq=freq, tz="CET"
    )
    totals = Totals.of(np.zeros(1, int), times, times.freq, Grouping.read(None, over).over)
    assert totals.sum(np.ones((1, len(times)))).tolist() == steps
    assert totals.times[0] == pd.Timestamp(first_end, tz="CET")


@given(WINDOWS, st.integers(1, 3), st.integers(1, 4))
def test_blocks_of_any_size_give_the_quantiles_of_the_summed_paths(windows, over, block):
    h, count, levels = 14, 20, [0.1, 0.5, 0.9]
    totals, _ = layout(windows, h, over)
    paths = np.random.default_rng(0).exponential(size=(len(windows), count, h))
    sums = np.stack([totals.sum(paths[:, index]) for index in range(count)], 1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(intervals, "VALUES_AT_ONCE", block * count * h)
        found = intervals.total_quantiles(
            totals, paths.__getitem__, count, 2 * sums.mean(1), np.zeros(len(totals)), levels
        )
    np.testing.assert_allclose(found, 2 * np.quantile(sums, levels, axis=1).T)
