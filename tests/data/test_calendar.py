"""The calendar and holidays."""

import holidays
import numpy as np
import pandas as pd
import pytest
from pandas.tseries.frequencies import to_offset

from nf_timexer.data.calendar import Calendar, days_a_step
from nf_timexer.data.holiday_dates import Holidays
from tests.helpers import MODES, assert_same, backtest, dated, fit, frame, mae, noise, values, waves

TIMEXER = MODES[0]


@pytest.mark.parametrize(
    ("freq", "rows", "cycles"),
    [
        ("h", 100, ("hour",)),
        ("15min", 1100, ("hour", "weekday")),
        ("D", 600, ("weekday", "day of the month", "year")),
        ("B", 60, ("weekday", "day of the month")),
        ("W", 100, ("day of the month", "year")),
        ("MS", 30, ("year",)),
        ("YS", 30, ()),
    ],
)
def test_the_cycles_follow_the_frequency_and_the_length(freq, rows, cycles):
    df = dated(frame(noise(1, rows)), freq)
    assert fit(TIMEXER.tiny(max_steps=1), df, freq).models[0].plan.layout.calendar.cycles == cycles


def test_the_network_learns_a_payday_that_its_lookback_cannot_show(one_of_each):
    df = dated(frame(0.2 * noise(3, 500)))
    df["y"] += 1.0 * (df["ds"].dt.day < 8)
    model, blind = (
        one_of_each.small(input_size=8, max_steps=200, calendar=x) for x in (True, False)
    )
    assert mae(backtest(model, df, 90, "D")) < 0.85 * mae(backtest(blind, df, 90, "D"))


def test_hours_are_local():
    times = pd.DatetimeIndex(["2024-03-30 06:00", "2024-04-02 06:00"], tz="Europe/Berlin")
    assert_same(Calendar(1 / 24, ("hour",)).columns(times), [[1, 1], [0, 0]])


def test_a_daily_shape_keeps_to_the_wall_clock_after_a_clock_change():
    df = dated(frame(0.05 * noise(1, 24 * 30)), "h", "2024-03-05", "Europe/Berlin")
    df["y"] += 3.0 * (df["ds"].dt.hour == 8)
    result = backtest(TIMEXER.regression(h=24), df, 1, "h")
    assert result["ds"].dt.hour[result["TimeXer"].idxmax()] == 8 and mae(result) < 0.1


def test_a_moving_holiday_and_the_day_before_it_are_learnt(one_of_each):
    df = dated(frame(20 + 0.3 * noise(1, 1190)))
    closed = df["ds"].dt.date.isin(holidays.country_holidays("DE", years=range(2021, 2025)))
    df["y"] += -10 * closed + 5 * closed.shift(-1, fill_value=False)
    past, future = df[df["ds"] < "2024-03-27"], df[df["ds"] >= "2024-03-27"][:4]  # Good Friday
    forecast = fit(one_of_each.regression(1, holidays="DE"), past, "D").predict()
    assert_same(values(forecast)[:, 0], future["y"].to_numpy(), 1.5)


def holiday_counts(step_days, place, times):
    return Calendar(step_days, (), Holidays.read(place)).columns(times, place)[:3]


def test_a_week_counts_its_holidays():
    weeks = pd.date_range("2023-12-18", periods=3, freq="W-MON")
    assert_same(holiday_counts(7, "DE", weeks), np.array([[2, 1, 0], [0, 2, 1], [0, 0, 2]]))


@pytest.mark.parametrize(
    ("freq", "period"),
    [
        *((name, "W") for name in ["W-MON", "W-SUN"]),
        *((name, "M") for name in ["MS", "ME", "BMS", "BME"]),
        *[("W-SAT", "W-SAT"), ("QS", "Q"), ("QE", "Q"), ("YS", "Y"), ("YE", "Y")],
    ],
)
def test_a_period_counts_its_own_holidays_whichever_end_labels_it(freq, period):
    times = pd.date_range("2021", "2025", freq=freq)
    days = pd.DatetimeIndex(list(holidays.country_holidays("DE", "SN", range(2019, 2028))))
    counts = days.to_period(period).value_counts()
    expected = [counts.reindex(times.to_period(period) + i, fill_value=0) for i in (1, 0, -1)]
    columns = holiday_counts(days_a_step(to_offset(freq)), "DE-SN", times)
    assert_same(columns, np.array(expected))


def test_years_that_the_holidays_package_lacks_are_reported():
    last = holidays.country_holidays("LK").end_year
    with pytest.warns(UserWarning, match=f"covers 'LK' only from .* to {last}"):
        holiday_counts(1, "LK", pd.date_range(f"{last}-12-01", periods=60))


def test_what_has_no_calendar_is_named():
    with pytest.raises(ValueError, match="holidays='Narnia' is not known"):
        TIMEXER.tiny(holidays="Narnia")
    with pytest.raises(ValueError, match="holidays needs dates"):
        fit(TIMEXER.tiny(holidays="DE"), waves())
