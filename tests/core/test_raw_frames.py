"""Frames go in as they come, and rows are matched by id and date."""

from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from neuralforecast.losses.pytorch import MQLoss

from nf_timexer import AutoGateformer, AutoPatchTSTx, AutoTimeXer, prepare_frame
from tests.core.helpers import (
    JOINT,
    LISTS,
    PER_SERIES,
    assert_equal,
    auto,
    blanked,
    dated,
    dated_shops,
    fitted,
    of,
)
from tests.helpers import MODES, H, assert_same, differs, values, waves


@cache
def shop_model(mode=PER_SERIES):
    return fitted(mode.tiny(**LISTS), *dated_shops()[:2])


@settings(max_examples=15)
@given(
    mode=st.sampled_from(MODES),
    gaps=st.sets(st.integers(0, 119).filter(lambda row: row % 40 < 39), max_size=30),
    seed=st.integers(0, 100),
)
def test_the_form_of_a_frame_changes_no_forecast(mode, gaps, seed):
    df, static, future = dated_shops()

    def disguised(frame):
        frame = frame.assign(unique_id="shop " + frame["unique_id"].str[3:], note="unused")
        return frame.sample(frac=1, random_state=seed)

    plain = fitted(mode.tiny(**LISTS), df.drop(index=list(gaps)), static).predict(futr_df=future)
    nf = fitted(mode.tiny(**LISTS), disguised(blanked(df, list(gaps))), disguised(static))
    other = nf.predict(futr_df=disguised(future))
    assert_same(other, plain, 0)
    assert other["ds"].equals(future["ds"])


@pytest.mark.parametrize("search", [AutoTimeXer, AutoPatchTSTx, AutoGateformer])
def test_a_search_takes_a_raw_frame(search):
    df, static, future = dated_shops()
    raw = blanked(df, [3, 50]).drop(index=[7, 8, 39]).astype({"ds": str})
    nf = fitted(auto(search, **LISTS), raw, static)
    plan = nf.make_future_dataframe().assign(price=5, weekday="m")
    assert nf.predict(futr_df=plan)["ds"].equals(plan["ds"])
    assert len(nf.cross_validation(raw, static, use_fitted=True)) >= len(future) - 1


def test_every_method_takes_polars():
    df, static, future = dated_shops()
    df = blanked(df, [3, 50]).drop(index=[7, 8, 38])

    def results(convert, freq):
        nf = fitted(
            PER_SERIES.tiny(loss=MQLoss(), **LISTS), convert(df), convert(static), freq=freq
        )
        return [
            nf.predict(futr_df=convert(future)),
            nf.simulate(futr_df=convert(future), n_paths=3, seed=0),
            nf.predict_insample(H),
            nf.cross_validation(convert(df), n_windows=2, refit=True),
            nf.make_future_dataframe(),
        ]

    def as_polars(frame):
        types = {"ds": pl.Date, "unique_id": pl.Categorical}
        return pl.from_pandas(frame).cast({name: types[name] for name in types if name in frame})

    for got, expected in zip(results(as_polars, "1d"), results(pd.DataFrame, "D"), strict=True):
        assert got.drop("cutoff", strict=False).equals(
            as_polars(expected.drop(columns="cutoff", errors="ignore"))
        )


def test_a_prepared_frame_gives_what_the_raw_one_gives():
    df, static, future = dated_shops()
    df = blanked(blanked(df, [35, 70], ["y"]), [30, 75], ["price", "weekday"]).drop(index=[33])
    prepared = prepare_frame(df, "D", futr_df=future, categorical=["weekday"])
    nf = shop_model()
    assert_equal(nf.predict(prepared[0], static, prepared[1]), nf.predict(df, static, future))


@pytest.mark.parametrize(
    ("freq", "start", "zone"),
    [
        ("h", "2024-03-29 10:00", "Europe/Paris"),
        ("D", "2024-09-17", "Europe/Paris"),
        ("D", "2024-07-31", "America/Santiago"),  # its last day has no midnight
        ("D", "2024-03-10", "dateutil/Europe/Paris"),
        (pd.DateOffset(hours=6), "2024-03-25", "Europe/Paris"),
        (pd.Timedelta("15min"), "2024-03-25", None),
        ("W-FRI", "2024-01-05", None),
        ("BME", "2020-01-31", "Asia/Tokyo"),
        ("bh", "2024-01-05 09:00", None),
        (pd.offsets.CustomBusinessDay(holidays=["2024-01-15", "2024-02-28"]), "2024-01-02", None),
    ],
)
def test_forecasts_fall_on_the_calendar_after_saving_too(freq, start, zone, tmp_path):
    counted = waves(steps=40 + H).drop(index=[30, 31])
    df, is_past = dated(counted, freq, start, zone), counted["ds"].to_numpy() < 40
    nf = fitted(PER_SERIES.tiny(), df[is_past], freq=freq)
    nf.save(tmp_path)
    forecast = nf.load(tmp_path).predict()
    assert forecast["ds"].tolist() == df["ds"][~is_past].tolist()
    assert_same(forecast, nf.predict(df[is_past]), 0)
    assert nf.cross_validation(df, use_fitted=True)["ds"].tolist() == forecast["ds"].tolist()


def test_joint_series_are_aligned_by_date_and_known_by_id(joint):
    df, static, future = dated_shops()
    nf = shop_model(joint)
    expected = nf.predict(blanked(df, [78, 79]), static, future)
    assert_equal(nf.predict(df.drop(index=[78, 79]), static, future), expected)
    backwards = pd.CategoricalDtype(static["unique_id"][::-1])
    reordered = nf.predict(df.drop(index=[78, 79]).astype({"unique_id": backwards}), None, future)
    assert_equal(reordered.astype({"unique_id": expected["unique_id"].dtype}), expected)


def test_static_values_come_from_static_df_or_df_or_the_fit():
    df, static, future = dated_shops()
    nf, few = shop_model(), of(df, 2)
    expected = of(nf.predict(futr_df=future), 2)
    for frames in [(few, static[::-1]), (few.merge(static), None), (few, None)]:
        assert_same(nf.predict(*frames, future), expected)
    assert differs(of(nf.predict(None, static.assign(area=0), future), 2), expected)


def test_a_new_category_is_unknown_and_leaves_the_others_their_numbers():
    future = dated_shops()[2]
    nf = shop_model()
    expected = nf.predict(futr_df=future)
    with pytest.warns(UserWarning, match=r"not trained on: \['a new day'\]"):
        got = nf.predict(futr_df=future.assign(weekday=["a new day", *future["weekday"][1:]]))
    assert differs(of(got, 0), of(expected, 0))
    assert_same(of(got, 1, 2), of(expected, 1, 2), 0)


def test_a_category_may_be_text_in_one_file_and_a_number_in_another():
    df, _, future = dated_shops()
    df["holiday"] = np.resize(np.array([0, "0", "a", "b"], object), len(df))
    nf = fitted(PER_SERIES.tiny(futr_exog_list=["holiday"]), df)
    assert nf.state.kinds.categories == {"holiday": ("0", "a", "b")}
    assert_equal(*(nf.predict(futr_df=future.assign(holiday=zero)) for zero in (0, "0")))


def test_a_plan_may_skip_a_day_or_be_longer_than_the_horizon():
    df, _, future = dated_shops()
    nf = shop_model()
    with pytest.warns(UserWarning, match="no row for 's00000' at 2021-02-11"):
        skipping = nf.predict(futr_df=pd.concat([df, future.drop(index=1)]))
    assert_equal(skipping, nf.predict(futr_df=blanked(future, [1], ["price", "weekday"])))
    assert_equal(nf.get_missing_future(future.drop(index=1)), future.iloc[[1], :2].set_axis([0]))


def test_dates_of_a_plan_that_read_both_ways_follow_the_history():
    df, _, future = dated_shops(steps=32)
    nf = shop_model()
    typed = future.assign(ds=future["ds"].dt.strftime("%d/%m/%Y"))
    assert_equal(nf.predict(df, futr_df=typed), nf.predict(df, futr_df=future))


def test_the_object_keeps_only_listed_columns_and_shares_none():
    df = dated(waves()).astype({"y": "float32"}).assign(unused=1.0)
    nf = fitted(PER_SERIES.tiny(), df)
    assert list(nf.state.history.columns) == ["y"]
    assert not np.shares_memory(nf.state.history.columns["y"], df["y"].to_numpy())
    assert not np.shares_memory(nf.ds, df["ds"].to_numpy())


def test_a_short_series_does_not_stop_validation(mode):
    df = dated(waves(steps=40)).drop(index=range(37))
    with pytest.warns(UserWarning, match=r"\['s00000'\] have far too little history"):
        forecast = fitted(mode.tiny(), df, val_size=8).predict()
    assert np.isfinite(values(forecast)).all() and len(forecast) == 3 * H


@pytest.mark.parametrize("mode", [PER_SERIES, JOINT], ids=str)
def test_val_df_is_matched_by_id_and_date(mode):
    df = dated(waves(steps=40, levels=[0, 100, 200]))
    late = df["ds"] > "2021-02-01"
    by_size = fitted(mode.tiny(), blanked(df, [35], ["y"]), scaler="standard", val_size=8)
    by_frame = fitted(mode.tiny(), df[~late], scaler="standard", val_df=df[late].drop(35)[::-1])
    assert_equal(by_frame.predict(), by_size.predict())
    assert by_frame.models[0].valid_trajectories == by_size.models[0].valid_trajectories


@pytest.mark.parametrize(
    ("part", "change", "message"),
    [
        (0, lambda d: pd.concat([d, d[45:46]]), "Duplicate times: 's00001' at 2021-01-06"),
        (0, lambda d: d[::2], "finer than the data.*freq='2D'"),
        (
            0,
            lambda d: d.assign(price=["n/a", *d["price"][1:]]),
            "'price' holds text, such as 'n/a'",
        ),
        (0, lambda d: d.assign(weekday=d["weekday"].str.upper()), "'weekday'.*Spell them alike"),
        (0, lambda d: d.assign(sample_weight=-1), "sample_weight is missing or negative"),
        (1, lambda d: pd.concat([d, d.assign(area=1)]), "several rows for .* differ in .* 'area'"),
        (2, lambda d: d[:-1], "futr_df has no row for 's00002' at 2021-02-13"),
        (2, lambda d: d.assign(ds=d["ds"] + pd.Timedelta("1h")), "does not fit.*01:00"),
        (2, lambda d: pd.concat([d, d[:1]]), "Duplicate times: 's00000' at 2021-02-10"),
        (2, lambda d: d.drop(columns="price"), "futr_df has no column 'price'"),
        (2, lambda d: None, r"future covariates \['weekday', 'price'\]"),
    ],
)
def test_what_is_ambiguous_is_refused(part, change, message):
    frames = list(dated_shops())
    frames[part] = change(frames[part])
    with pytest.raises(ValueError, match=message):
        shop_model().predict(*frames)


def test_a_series_without_static_values_is_named():
    df, static, _ = dated_shops()
    with pytest.raises(ValueError, match=r"static_df has no row for \['s00002'\]"):
        fitted(PER_SERIES.tiny(**LISTS), df, static[:2])


def test_a_word_among_numbers_is_not_taken_for_a_category():
    df = dated_shops()[0]
    df["price"] = df["price"].map("{:.2f}".format).str.replace(".", ",")
    with pytest.raises(ValueError, match=r"'price' holds text.*decimal=','.*cat_exog_list"):
        fitted(PER_SERIES.tiny(hist_exog_list=["price"]), df)
