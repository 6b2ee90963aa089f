"""Dates and files as people write them give the clean result, or a message with the cause."""

import io

import numpy as np
import pandas as pd
import pytest

from nf_timexer import prepare_frame


def series(freq="D", start="2020-01-13", periods=40, **keywords):
    times = pd.date_range(start, periods=periods, freq=freq, **keywords)
    return pd.DataFrame({"unique_id": "a", "ds": times, "y": np.arange(periods * 1.0)})


@pytest.mark.parametrize(
    ("freq", "start", "spelling"),
    [
        *(("D", "2020-05-13", s) for s in ["%d %b %Y", "%A, %B %d, %Y", "%d-%b-%y", "%d.%m.%Y"]),
        *(("D", "2020-01-13", s) for s in ["%m/%d/%y", "%Y%m%d", "%b %dth, %Y", "%Y年%m月%d日"]),
        *(("h", "2020-01-13", s) for s in ["%m/%d/%Y %I:%M %p", "%d/%m/%Y %H:%M", "%Y-%m-%d %I%p"]),
        *(("MS", "2020-01", s) for s in ["%b %Y", "%b-%y", "%Y-%m", "%m/%Y", "%YM%m", "%d/%m/%Y"]),
        ("MS", "1967-01", "%b-%y"),
        ("W-MON", "2020-01-06", "%m/%d/%Y"),
        ("YS", "1990", "%Y"),
    ],
)
def test_written_dates_are_read(freq, start, spelling):
    df = series(freq, start)
    result = prepare_frame(df.assign(ds=df["ds"].dt.strftime(spelling)), freq)
    assert result["ds"].tolist() == df["ds"].tolist()


@pytest.mark.parametrize(
    ("freq", "retype"),
    [
        ("MS", lambda times: times.dt.strftime("%Y%m").astype(int)),
        ("D", lambda times: times.dt.strftime("%Y%m%d").astype(float)),
        ("QS", lambda times: times.dt.to_period("Q")),
        ("h", lambda times: times.astype(str).str.replace(" 00:00:00", "").str.replace("-", "/")),
    ],
)
def test_dates_of_other_types_are_read(freq, retype):
    df = series(freq)
    assert prepare_frame(df.assign(ds=retype(df["ds"])), freq)["ds"].tolist() == df["ds"].tolist()


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "Europe/Berlin", "America/New_York"])
def test_times_with_offsets_keep_their_day_and_their_instant(zone):
    days, hours = series(periods=400, tz=zone), series("h", "2020-03-07", 600, tz=zone)
    result = prepare_frame(days.astype({"ds": str}), "D")
    assert result["ds"].dt.date.tolist() == days["ds"].dt.date.tolist()
    assert prepare_frame(hours.astype({"ds": str}), "h")["ds"].tolist() == hours["ds"].tolist()


@pytest.mark.parametrize(
    ("real", "given"),
    [
        ("W-FRI", "W"),
        ("MS", "ME"),
        ("ME", "MS"),
        ("B", "h"),
        ("15min", "h"),
        ("QS-JAN", "D"),
        ("h", "D"),
    ],
)
def test_the_frequency_that_fits_is_named_in_spite_of_gaps(real, given):
    named = real.replace("QS-JAN", "QS-")
    with pytest.raises(ValueError, match=f"Their series has freq='{named}"):
        prepare_frame(series(real).drop(index=[3, 20]), given)


def test_months_written_as_numbers_are_not_counted():
    df = series("MS")
    with pytest.raises(ValueError, match="dates written as numbers"):
        prepare_frame(df.assign(ds=df["ds"].dt.strftime("%Y%m").astype(int)), 1)


@pytest.mark.parametrize(("row", "year"), [(200, 2042), (0, 2002), (399, 2022), (100, 2021)])
def test_a_mistyped_year_is_named(row, year):
    df = series(periods=400)
    df.loc[row, "ds"] = df.loc[row, "ds"].replace(year=year)
    with pytest.raises(ValueError, match=f"mistyped for 'a' at {year}"):
        prepare_frame(df, "D")


def test_real_gaps_are_not_taken_for_mistyped_years():
    df = series(periods=900)
    closed, resumed = df.drop(index=range(100, 800)), df.drop(index=range(800, 899))
    rare = pd.concat([df, df.drop(index=range(1, 800)).assign(unique_id="b")])
    assert [len(prepare_frame(x, "D")) for x in (closed, resumed, rare)] == [900, 900, 1800]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (series().to_csv(index=False, sep=";"), "another separator: read it with sep=';'"),
        (series().to_csv(index=False, sep="\t"), r"sep='\\t'"),
        ("Sales report\n" + series().to_csv(index=False), "under a title"),
        ("Sales report,,\n,,\n" + series().to_csv(index=False), "under a title"),
        (series().rename(columns=str.upper).to_csv(index=False), "'UNIQUE_ID' differs .* in case"),
        (series().to_csv(index=False).replace(",y", ", y"), "' y' differs .* spacing"),
    ],
    ids=["semicolon", "tab", "title", "padded title", "case", "space"],
)
def test_a_misread_file_is_explained(text, message):
    with pytest.raises(ValueError, match=message):
        prepare_frame(pd.read_csv(io.StringIO(text)), "D")


@pytest.mark.parametrize(("delay", "days"), [("1W", 7), ("2W", 14), ("1ME", 28), ("1QS", 89)])
def test_a_delay_is_a_length_of_time(delay, days):
    df = prepare_frame(series(periods=200).assign(x=range(200)), "D", delays={"x": delay})
    assert days <= (df["y"] - df["x"])[df["x_missing"] == 0].min() <= days + 3


def test_a_month_after_the_end_of_february_is_the_end_of_march():
    release = pd.DataFrame({"ds": ["2020-02-29"], "cpi": [1.0]})
    df = prepare_frame(series(periods=100), "D", releases=release, delays={"cpi": "1ME"})
    assert df["ds"][df["cpi_missing"] == 0].min() == pd.Timestamp("2020-03-31")


def test_a_column_that_only_ends_like_a_mark_is_the_users():
    df = series(periods=4).assign(items=[9, 8, 7, 6], items_missing=[0, 3, 6, 9])
    assert prepare_frame(df, "D")["items_missing"].tolist() == [0, 3, 6, 9]
    for counts in ([0, 3, 6, 9], [0, 0, 1, 0]):
        with pytest.raises(ValueError, match="'items_missing', which holds other values"):
            prepare_frame(df.assign(items=[9, None, 7, 6], items_missing=counts), "D")
