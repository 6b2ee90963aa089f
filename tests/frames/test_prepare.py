"""`prepare_frame` mends what is unambiguous and names the rest."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from neuralforecast import NeuralForecast
from neuralforecast.models import NHITS

from nf_timexer import prepare_frame
from tests.helpers import (
    H,
    noise,
    shops,
    values,
    waves,
)


def daily(steps=20):
    df = waves(2, steps).assign(x=noise(2 * steps))
    return df.assign(ds=pd.date_range("2024-01-01", periods=steps, unit="us")[df["ds"]])


def changed(df, row, **cells):
    df = df.copy()
    for name, value in cells.items():
        df[name] = df[name].astype(object) if isinstance(value, str) else df[name]
        df.loc[row, name] = value
    return df


@given(
    freq=st.sampled_from(["15min", "h", "D", "7D", "B", "W-MON", "MS", "ME", "2MS", "QS", "YE"]),
    zone=st.sampled_from([None, "Europe/Paris", "Asia/Kolkata"]),
    absent=st.sets(st.integers(1, 26), max_size=12),
)
def test_absent_rows_come_back_masked(freq, zone, absent):
    times = pd.date_range("2023-03-25 23:30", periods=30, freq=freq, tz=zone)
    full = pd.DataFrame({"unique_id": "a", "ds": times, "y": np.arange(30.0)})
    gappy = full.drop(index=list(absent)).sample(frac=1, random_state=0)
    untouched = gappy.copy()
    result = prepare_frame(gappy, freq)
    assert result["ds"].tolist() == times.tolist()
    assert set(result.index[result["available_mask"] == 0]) == absent
    assert result["y"].equals(full["y"].mask(full.index.isin(absent)).ffill())
    assert gappy.equals(untouched)


@pytest.mark.parametrize(
    ("freq", "polars_freq"),
    [("h", "1h"), ("D", "1d"), ("W", "1w"), ("MS", "1mo"), ("ME", "1mo"), ("QS", "1q")],
)
def test_polars_gives_what_pandas_gives(freq, polars_freq):
    df = (
        daily()
        .assign(ds=np.tile(pd.date_range("2020-01-01", periods=20, freq=freq), 2))
        .drop(index=[3, 25])
    )
    df = changed(df, 7, x=np.nan)
    assert prepare_frame(pl.from_pandas(df), polars_freq).equals(
        pl.from_pandas(prepare_frame(df, freq))
    )


def test_polars_dates_stay_dates():
    df = pl.from_pandas(daily()).cast({"ds": pl.Date})
    assert prepare_frame(df, "1d").drop("available_mask").equals(df)


@pytest.mark.parametrize(
    "retype",
    [
        lambda df: df.assign(ds=df["ds"].astype(str)),
        lambda df: df.assign(ds=df["ds"].dt.date),
        lambda df: df.assign(ds=df["ds"].dt.strftime("%d/%m/%Y")),
        lambda df: df.assign(ds=df["ds"].dt.strftime("%m/%d/%Y")),
        lambda df: df.assign(ds=df["ds"].dt.strftime(" %Y/%m/%d")),
        lambda df: df.assign(y=df["y"].map(repr), x=df["x"].astype("Float64")),
        lambda df: df.astype({"unique_id": pd.CategoricalDtype(["s00001", "unused", "s00000"])}),
        lambda df: df.assign(**{"Unnamed: 4": np.nan}),
        lambda df: df.reindex(range(43)),
        lambda df: df.set_axis([0] * 40),
        lambda df: df.set_index(["unique_id", "ds"]),
        lambda df: df.assign(x=df["x"].map(repr).str.replace("-", "\N{MINUS SIGN}")),
    ],
)
def test_the_way_a_frame_is_typed_does_not_matter(retype):
    pd.testing.assert_frame_equal(
        prepare_frame(retype(daily()), "D"), prepare_frame(daily(), "D"), check_dtype=False
    )


def test_text_times_with_offsets_cross_a_clock_change():
    times = pd.date_range("2024-10-26 22:00", periods=8, freq="h", tz="Europe/Paris")
    result = prepare_frame(pd.DataFrame({"ds": times.astype(str), "y": range(8)}), "h")
    assert result["ds"].tolist() == times.tolist() and result["available_mask"].all()


@pytest.mark.parametrize(
    ("df", "arguments", "message"),
    [
        (pd.concat([daily(), daily().iloc[[22]]]), {}, "Duplicate times: 's00001' at 2024-01-03"),
        (
            daily(),
            {"freq": "h"},
            "freq='h' is finer than the data: rows are typically 24 steps apart",
        ),
        (daily(), {"freq": "MS"}, "freq='MS' does not fit these rows: 's00000' at 2024-01-02"),
        (daily(), {"freq": "2D"}, "freq='2D' does not fit"),
        (daily(), {"freq": 1}, "holds dates, which freq=1"),
        (daily(), {"freq": "daily"}, "freq='daily' is not a pandas frequency"),
        (
            changed(daily(), 3, ds=pd.Timestamp("2024-01-04 00:01")),
            {},
            "'s00000' at 2024-01-04 00:01",
        ),
        (
            changed(daily(), 39, ds=pd.Timestamp("3024-01-20")),
            {},
            "longest gap ends with 's00001' at 3024",
        ),
        (changed(daily(), 3, ds=pd.NaT), {}, r"no 'ds' in rows \[3\]"),
        (changed(daily(), 3, ds="soon"), {}, "'soon', which cannot be read as a date"),
        (
            daily(9).assign(ds=lambda d: d["ds"].dt.strftime("%d/%m/%Y")),
            {},
            "'02/01/2024' could have its day or its month first",
        ),
        (changed(daily(), 21, x=np.inf), {}, "'x' holds inf for 's00001' at 2024-01-02"),
        (
            changed(daily(), 21, y="1,5"),
            {},
            "'y' holds text, such as '1,5' for 's00001' at 2024-01-02",
        ),
        (changed(daily(), 21, unique_id="s00001 "), {}, "differ only in spaces"),
        (changed(daily(), 21, unique_id="S00001."), {}, r"\['S00001.', 's00001'\]. Spell them"),
        (daily().assign(note="hello"), {}, r"categorical=\['note'\]"),
        (daily().assign(when=lambda d: d["ds"]), {}, "'when' holds times"),
        (daily().assign(blank=np.nan), {}, "'blank' holds no values"),
        (daily().rename(columns={"y": "Y"}), {}, "df has no column 'y'"),
        (daily().head(0), {}, "df has no rows"),
        (daily().head(38), {"joint": True}, "1 end before 2024-01-20.*'s00001' at 2024-01-18"),
        (daily(), {"categorical": ["xx"]}, "Did you mean 'x'"),
        (
            daily(),
            {"static_df": pd.DataFrame({"unique_id": ["s00000"], "a": 1})},
            r"no row for \['s00001'\]",
        ),
        (daily(), {"static_df": shops(2)[1].iloc[[0, 1, 1]]}, "several rows"),
        (daily(), {"static_df": shops(2)[1]}, "'kind' holds text"),
        (daily(), {"static_df": shops(2)[1].assign(kind=[1, None])}, r"no 'kind' for \['s00001'\]"),
        (
            daily(),
            {"releases": daily()[["ds"]].head(3).assign(cpi=1)},
            "Say how long after its time stamp 'cpi'",
        ),
        (daily(), {"delays": {"x": 3}}, "Write it like '3h'"),
        (daily(), {"delays": {"x": "-1D"}}, "would look ahead"),
        (daily(), {"futr_df": daily().assign(unique_id="new")}, r"ids that df lacks: \['new'\]"),
    ],
)
def test_what_is_ambiguous_is_named(df, arguments, message):
    with pytest.raises(ValueError, match=message):
        prepare_frame(df, **{"freq": "D", **arguments})


def test_a_missing_covariate_keeps_its_row_and_never_borrows():
    df = changed(changed(daily(), [5, 20], x=np.nan), 9, y=np.nan).assign(sky=["sun", None] * 20)
    result = prepare_frame(df, "D", categorical=["sky"])
    assert result.index[result["available_mask"] == 0].tolist() == [9]
    assert result.index[result["x_missing"] == 1].tolist() == [5, 20]
    assert result.loc[[5, 20], "x"].tolist() == [df.loc[4, "x"], 0]
    assert result["sky_missing"].tolist() == [0, 1] * 20 and not result.isna().any(axis=None)
    assert prepare_frame(result, "D", categorical=["sky"]).equals(result)


def test_gaps_in_the_future_frame_are_marked_in_both_frames():
    df = daily().assign(past_only=1.0)
    last = df["ds"] > "2024-01-16"
    history, future = prepare_frame(
        df[~last], "D", futr_df=df.loc[last, ["unique_id", "ds", "x"]].drop(index=17)
    )
    assert history.columns[-2:].tolist() == ["available_mask", "x_missing"] and len(history) == 32
    assert future.columns.tolist() == ["unique_id", "ds", "x", "x_missing"]
    assert future["x_missing"].tolist() == [0, 1, 0, 0, 0, 0, 0, 0]


def test_releases_appear_once_they_are_published():
    shared = pd.DataFrame({"ds": ["2023-12-01", "2024-01-01"], "cpi": [1.0, 2.0]})
    own = pd.DataFrame({"unique_id": ["s00001"], "ds": ["2024-01-19"], "audit": [7.0]})
    df = daily()
    result = prepare_frame(
        df, "D", releases=[shared, own], delays={"cpi": "10D", "audit": 0, "x": "2D"}
    )
    assert result["cpi"].tolist() == ([1] * 10 + [2] * 10) * 2
    assert result["audit_missing"].tolist() == [1] * 38 + [0] * 2
    assert result["x"].equals(df.groupby("unique_id")["x"].shift(2).fillna(0))


def test_the_hosts_models_run_on_the_result(tmp_path):
    df = prepare_frame(changed(daily(40), [0, 5], x=np.nan, y=np.nan).drop(index=[30, 70]), "D")
    nf = NeuralForecast(
        [
            NHITS(
                H,
                8,
                hist_exog_list=["x"],
                max_steps=1,
                val_check_steps=1,
                logger=False,
                enable_progress_bar=False,
            )
        ],
        "D",
    )
    nf.fit(df)
    assert np.isfinite(values(nf.predict())).all()


def test_what_the_frame_marks_as_missing_is_filled_like_any_gap():
    df = changed(daily().assign(available_mask=1, x_missing=0), 3, available_mask=0, y=np.inf)
    result = prepare_frame(changed(df, 7, x_missing=1, x=-999.0), "D")
    assert result.loc[3, "y"] == df.loc[2, "y"] and result.loc[7, "x"] == df.loc[6, "x"]
    assert result.index[result["available_mask"] == 0].tolist() == [3]
    assert result.index[result["x_missing"] == 1].tolist() == [7]
