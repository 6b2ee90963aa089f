"""Where rows lie in their seasons, and which older rows are read."""

import numpy as np
import pandas as pd
import pytest
from pandas.tseries.frequencies import to_offset

from nf_timexer.data.clock import positions, seasons_of
from tests.helpers import BLENDED, dated, fit, frame, noise


@pytest.mark.parametrize(
    ("freq", "periods"),
    [
        ("5min", [288, 2016, 105192]),
        ("bh", [8, 40, 2087]),
        (pd.offsets.BusinessHour(start=["08:00", "14:00"], end=["12:00", "16:00"]), [6, 30, 1565]),
        (pd.offsets.CustomBusinessDay(weekmask="Sun Mon Tue Wed"), [4, 209, 17]),
        ("W", [52]),
        ("QS", [4]),
    ],
    ids=str,
)
def test_a_frequency_implies_its_seasons(freq, periods):
    assert [round(season.period) for season in seasons_of(to_offset(freq))] == periods


def at(times, freq, clock):
    (season,) = [season for season in seasons_of(to_offset(freq)) if season.clock == clock]
    return positions(pd.DatetimeIndex(times), to_offset(freq), season).tolist()


def test_positions_follow_the_calendar_and_not_the_rows():
    changing = pd.date_range("2024-10-27", periods=5, freq="h", tz="Europe/Berlin")
    assert at(changing, "h", "day") == [0, 1, 2, 2, 3]
    assert at(["2024-03-28", "2024-04-02"], "B", "week") == [3, 1]
    assert at(["2024-01-05 16:00", "2024-01-08 09:00"], "bh", "week") == [39, 0]
    assert at(["2023-12-25", "2024-12-25"], "D", "year") == [359, 359]
    assert at(["2023-02-01", "2023-02-28", "2023-03-31"], "D", "month") == [0, 30, 30]


@pytest.mark.parametrize(("freq", "period"), [("D", 14), ("min", 60), ("W", 6), ("h", None)])
def test_dated_data_gets_the_cycles_that_it_has_and_no_others(freq, period):
    wave = np.sin(2 * np.pi * np.arange(900) / (period or 24)) ** 3
    nf = fit(BLENDED[0].regression(), dated(frame(wave + 0.2 * noise(900)), freq), freq)
    found = [season.period for season in nf.models[0].plan.seasons if season.kind == "detected"]
    assert found == [period] * bool(period)
