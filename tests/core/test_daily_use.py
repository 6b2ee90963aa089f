"""After the first fit: new rows, given cutoffs, a changing assortment, and odd plans."""

import warnings
from copy import deepcopy

import numpy as np
import pandas as pd
import polars as pl
import pytest
from neuralforecast import NeuralForecast
from neuralforecast.losses.pytorch import DistributionLoss, MQLoss
from neuralforecast.utils import PredictionIntervals

import nf_timexer
from nf_timexer import TimeXer, datasets
from tests.core.helpers import (
    JOINT,
    LISTS,
    PER_SERIES,
    assert_equal,
    auto,
    blanked,
    built_in,
    dated,
    dated_shops,
    fitted,
    of,
)
from tests.helpers import (
    BLENDED,
    MODES,
    H,
    assert_same,
    frame,
    noise,
    run_python,
    split,
    values,
    waves,
)

DF = dated(waves(steps=40))


@pytest.mark.parametrize("make", [*(m.tiny for m in MODES), auto], ids=[*map(str, MODES), "Auto"])
def test_updates_give_the_forecast_of_the_whole_frame(make, tmp_path):
    df, static, future = dated_shops()
    wrong = df.assign(y=df["y"].mask(df.index == 35, 99))
    fitted(make(**LISTS), wrong[wrong["ds"] < "2021-02-07"], static).save(tmp_path)
    nf = NeuralForecast.load(tmp_path)
    expected = nf.predict(df.drop(index=78), static, future)
    for _, day in df[df["ds"] >= "2021-02-07"].drop(index=78).groupby("ds"):
        nf.update(pl.from_pandas(day[::-1]))
    nf.update(df[35:36].astype({"ds": str}))
    nf.save(tmp_path, overwrite=True)
    assert_equal(NeuralForecast.load(tmp_path).predict(futr_df=future), expected)


def told(call, *arguments, **keywords):
    with warnings.catch_warnings(record=True, action="always") as caught:
        call(*arguments, **keywords)
    return [str(each.message) for each in caught if str(each.message).startswith("df ")]


@pytest.mark.parametrize("mode", [PER_SERIES, JOINT], ids=str)
@pytest.mark.parametrize("first", ["2021-02-05", "2021-02-06"], ids=["overlapping", "next"])
def test_a_fit_on_the_newest_rows_keeps_the_history_before_them(mode, first):
    newest, whole = (fitted(mode.tiny(), DF[DF["ds"] <= "2021-02-05"]) for _ in range(2))
    assert told(newest.fit, of(DF[DF["ds"] >= first], 0, 1)) == []
    whole.fit(DF.drop(index=range(116, 120)))
    assert_equal(newest.history(), whole.history())
    assert_equal(newest.predict(same_dates=True), whole.predict(same_dates=True))


@pytest.mark.parametrize(
    ("days", "ids", "rows", "warns"),
    [
        (slice(20, 40), "", 60, True),  # mostly old rows
        (slice(10, 40), "", 90, False),
        (slice(39, 60), "", 171, False),  # it starts within h steps
        (slice(40, 60), "", 60, True),
        (slice(36, 60), "x", 72, True),
    ],
)
def test_any_other_frame_replaces_the_data_and_a_great_loss_is_told(days, ids, rows, warns):
    df = dated(waves(steps=60))
    nf = fitted(PER_SERIES.tiny(), df.groupby("unique_id").head(36))
    later = df[np.isin(df.index % 60, np.arange(60)[days])]
    messages = told(nf.fit, later.assign(unique_id=later["unique_id"] + ids))
    assert len(nf.history()) == rows
    assert ["call update(df)" in message for message in messages] == [True] * warns


@pytest.mark.parametrize(("mode", "series"), [(MODES[4], 4), (JOINT, 3)], ids=str)
def test_a_fit_adds_a_series_to_a_joint_model_without_n_series(mode, series):
    nf = fitted(mode.tiny(), DF[DF["ds"] <= "2021-01-20"])
    messages = told(nf.fit, DF[DF["ds"] > "2021-01-20"].replace("s00002", "new"))
    assert len(nf.uids) == series and len(messages) == (series == 3)


@pytest.mark.parametrize("library", [pd.DataFrame, pl.from_pandas], ids=["pandas", "polars"])
def test_the_history_is_what_was_given_and_a_correction_needs_no_covariates(library):
    df, static, _ = dated_shops()
    df = df.drop(index=5).assign(sample_weight=2.0)
    nf = fitted(PER_SERIES.tiny(**LISTS), library(df), library(static))
    nf.update(library(df[30:31][["unique_id", "ds"]].assign(y=0.25)))
    df.loc[31, "y"] = 0.25
    history, expected = nf.history(["s00002", "s00000"]), of(df.merge(static), 0, 2)
    assert type(history) is type(library(df))
    history = history if isinstance(history, pd.DataFrame) else history.to_pandas()
    pd.testing.assert_frame_equal(history, expected, check_dtype=False, check_like=True)
    history.loc[:, "y"] = 0
    assert nf.history()["y"][30] == 0.25
    with pytest.raises(ValueError, match=r"no column 'weekday', which its new rows need.*02-10"):
        nf.update(df[:1][["unique_id", "y"]].assign(ds="2021-02-10"))


@pytest.mark.parametrize(
    "make", [BLENDED[0].tiny, BLENDED[1].tiny, built_in], ids=["per-series", "joint", "built-in"]
)
def test_an_update_names_rows_far_from_their_forecast_or_far_ahead(make):
    df = dated(waves(steps=62, levels=100))
    past, new = df.groupby("unique_id").head(60), df.groupby("unique_id").tail(2)
    nf = nf_timexer.NeuralForecast([make()], "D")
    nf.fit(past)
    assert told(deepcopy(nf).update, new) == []
    for rows in (new, past.groupby("unique_id").head(2)):
        for factor in (100, 0.01):
            wrong = rows.assign(y=rows["y"] * np.repeat([1, factor, 1], 2))
            (message,) = told(deepcopy(nf).update, wrong)
            assert "values of ['s00001'] far outside" in message
    (message,) = told(deepcopy(nf).update, of(new, 2).assign(ds=["2021-03-02", "2021-04-03"]))
    assert "dated far ahead: 's00002' at 2021-04-03" in message
    with warnings.catch_warnings(action="error"), pytest.raises(UserWarning):
        nf.update(new.assign(y=1e6))
    assert len(nf.history()) == len(past)


def test_an_update_is_held_to_the_forecast_and_not_to_the_range():
    df = dated(frame(100 + noise(1, 120) + np.arange(120) * 5))
    nf = fitted(PER_SERIES.regression(), df[:-1])
    assert told(deepcopy(nf).update, df[-1:]) == []
    assert len(told(nf.update, df[-1:].assign(y=200.0))) == 1


@pytest.mark.parametrize("mode", [PER_SERIES, JOINT], ids=str)
def test_some_of_the_stored_series_are_forecast(mode):
    df, static, future = dated_shops()
    df = df.assign(y=df["y"] * np.repeat([1, 10, 100], 40))
    nf = fitted([mode.tiny(**LISTS), built_in(**LISTS)], df, static, scaler="standard")
    some = nf.predict(futr_df=future if mode.joint else of(future, 1, 2), ids=["s00002", "s00001"])
    pd.testing.assert_frame_equal(some, of(nf.predict(futr_df=future), 1, 2), rtol=1e-4)
    for ids, message in [(["s00001", "b"], r"\['b'\], which the data lacks"), ([], "is empty")]:
        with pytest.raises(ValueError, match=message):
            nf.predict(futr_df=future, ids=ids)
    for call in (nf.predict, nf.cross_validation, nf.make_future_dataframe):
        with pytest.raises(ValueError, match="h must be at most 100,000"):
            call(h=100_001)


def test_an_update_may_add_a_series_and_rows_before_the_start():
    df, static, future = dated_shops()
    first = of(df, 0, 2)[30:]
    nf = fitted([PER_SERIES.tiny(**LISTS), built_in(**LISTS)], first, static, scaler="standard")
    nf.update(pd.concat([of(df, 1), df[:30]]))
    assert_same(nf.predict(futr_df=future), nf.predict(df, static, future), 1e-6)


@pytest.mark.parametrize(
    ("mode", "change", "message"),
    [
        (PER_SERIES, {"ds": pd.Timestamp("2031-02-10")}, "mistyped for 's00000' at 2031-02-10"),
        (PER_SERIES, {"ds": pd.Timestamp("2021-02-10 12:00")}, "does not fit"),
        (PER_SERIES, {"unique_id": "S00000"}, "differ only in"),
        (PER_SERIES, {"y": np.inf}, "infinite"),
        (JOINT, {"unique_id": "new"}, "fixed set of series"),
    ],
)
def test_a_refused_update_changes_nothing(mode, change, message):
    nf = fitted(mode.tiny(), DF)
    before = nf.predict()
    with pytest.raises(ValueError, match=message):
        nf.update(DF[39:40].assign(**change))
    assert_equal(nf.predict(), before)


@pytest.mark.parametrize("mode", [PER_SERIES, JOINT], ids=str)
@pytest.mark.parametrize("refit", [False, 2])
def test_a_backtest_from_given_cutoffs_is_that_of_the_same_windows(mode, refit):
    def backtest(**when):
        nf = NeuralForecast([mode.tiny(), built_in()], "D")
        return nf.cross_validation(DF.drop(index=30), refit=refit, **when)

    fridays = pd.date_range("2021-01-20", "2021-02-05", freq="W-FRI")
    assert_equal(backtest(cutoffs=fridays[::-1]), backtest(n_windows=3, step_size=7))


def test_cutoffs_are_dates_whatever_a_series_own_end():
    df = dated(waves(steps=80), "h", "2024-03-29", "Europe/Paris").drop(index=range(130, 160))
    noons = ["2024-03-30 12:00", "2024-03-31 12:00", "2024-04-01 06:00"]
    nf = NeuralForecast([PER_SERIES.tiny()], "h")
    result = nf.cross_validation(df, cutoffs=noons)
    assert result.groupby("unique_id").size().tolist() == [2 * H + 2, H, 2 * H + 2]
    assert result["cutoff"].dt.hour.unique().tolist() == [12, 6]
    assert nf.predict_insample()["ds"].max() == result["cutoff"].min()
    with pytest.raises(ValueError, match=r"12:30:00.*falls between"):
        nf.cross_validation(df, cutoffs=["2024-03-30 12:30"])


def assortment():
    """Sales in proportion to a size, ten times as high in malls, and doubled by a promotion."""
    size, mall = np.exp(noise(40)), np.arange(40) % 2 == 0
    promo = noise(40, 64, seed=1) > 0.5
    level = 10 * size * np.where(mall, 10, 1) * np.exp(0.2 * noise(40, seed=2))
    df = frame(level[:, None] * (1 + promo) * np.exp(0.05 * noise(40, 64, seed=3)), promo=promo)
    kind = np.where(mall, "mall", "street")
    return df, pd.DataFrame({"unique_id": df["unique_id"].unique(), "size": size, "kind": kind})


def test_a_new_id_is_forecast_from_the_series_like_it(tmp_path):
    df, static = assortment()
    past, future = split(df)
    lists = {"futr_exog_list": ["promo"], "stat_exog_list": ["size", "kind"]}
    model = PER_SERIES.small(loss=MQLoss(level=[80]), max_steps=100, **lists)
    fitted(model, past[past["unique_id"] >= "s00010"], static, freq=1).save(tmp_path)
    nf = NeuralForecast.load(tmp_path)
    with pytest.warns(UserWarning, match=r"without any history: \['s00000', "):
        forecast = nf.predict(futr_df=future)
        paths = nf.simulate(futr_df=future, n_paths=42, seed=0)
    assert forecast["unique_id"].tolist() == future["unique_id"].tolist()
    median, low, high = values(forecast).T
    actual, new = future["y"].to_numpy(), slice(10 * H)
    assert np.abs(np.log(median / actual))[new].mean() < 0.3
    assert ((low < actual) & (actual < high))[new].mean() > 0.7
    assert np.median((high / low)[new]) > np.median((high / low)[10 * H :])
    middle = paths.groupby(["unique_id", "ds"])["TimeXer"].median().to_numpy()
    assert_same(np.log(middle / median), 0, 0.3)
    assert len(nf.predict(of(past, 20), futr_df=future[future["unique_id"] >= "s00010"])) == H


@pytest.mark.parametrize("loss", [None, DistributionLoss("Normal")], ids=["conformal", "Normal"])
def test_a_new_id_needs_no_static_values_and_may_be_negative(loss):
    df = dated(waves(levels=[-10, 0, 10], steps=40))
    models = [PER_SERIES.tiny(loss=loss), built_in()]
    nf = fitted(models, df, scaler="standard", prediction_intervals=PredictionIntervals())
    with pytest.warns(UserWarning, match="without any history"):
        forecast = nf.predict(
            of(df, 0), None, nf.make_future_dataframe()[:H].assign(unique_id="a"), level=[80]
        )
    assert forecast["unique_id"].tolist() == H * ["a"] + H * ["s00000"]
    assert (forecast["TimeXer-lo-80"][:H] < -8).all() and (forecast["TimeXer-hi-80"][:H] > 8).all()


def test_a_joint_model_names_the_new_ids_that_it_leaves_out():
    nf = fitted(JOINT.tiny(), DF)
    with pytest.warns(UserWarning, match=r"\['a'\] of futr_df have no history, and are left out"):
        assert (
            len(nf.predict(futr_df=nf.make_future_dataframe()[:H].assign(unique_id="a"))) == 3 * H
        )


def test_a_series_that_ended_is_named_and_can_be_forecast_with_the_others():
    df, static, future = dated_shops()
    ended = list(range(70, 80))
    nf = fitted(PER_SERIES.tiny(**LISTS), df.drop(index=ended), static)
    with pytest.raises(ValueError, match="same_dates=True"):
        nf.predict(futr_df=future)
    with pytest.warns(UserWarning, match=r"\['s00001'\] ended as early as 2021-01-30"):
        nf.predict(futr_df=pd.concat([df, future]))
    assert nf.make_future_dataframe(same_dates=True)["ds"].equals(future["ds"])
    expected = nf.predict(blanked(df, ended), static, future)
    assert_equal(nf.predict(futr_df=future, same_dates=True), expected)


def test_a_plan_that_the_models_cannot_answer_is_told_once(tmp_path):
    df, _, future = dated_shops()
    df, future = (x.assign(price=20 + x["price"], closed=0) for x in (df, future))
    fitted(
        PER_SERIES.tiny(futr_exog_list=["price", "closed", "ds_count"]),
        df.assign(ds_count=df.index % 40),
    ).save(tmp_path)
    nf, future = NeuralForecast.load(tmp_path), future.assign(ds_count=40 + future.index % H)

    def told(plan):
        with warnings.catch_warnings(record=True, action="always") as caught:
            nf.predict(futr_df=plan)
        return [str(warning.message) for warning in caught]

    assert told(future) == told(future.assign(price=0.8 * future["price"])) == []
    (message,) = told(future.assign(price=future["price"] * np.repeat([1, 100, 1], H), closed=1))
    assert "for ['s00001'], and in training it ran from 22" in message
    assert "'closed' runs from 1 to 1" in message and "was always 0" in message
    assert len(told(future.assign(price=future["price"] / 100))) == 1


WHOLE_JOB = """
from neuralforecast import NeuralForecast
from nf_timexer import contributions, datasets

df = datasets.load_bikes(raw=True)
nf = NeuralForecast.load("saved")
nf.update(df[-48:-24])
nf.predict(futr_df=df[-24:], level=[80]).to_pickle("forecast")
contributions(nf, futr_df=df[-24:]).to_csv("parts.csv")
"""


def test_the_whole_job_on_the_bundled_data(tmp_path):
    df = datasets.load_bikes(raw=True)
    covariates = ["workingday", "temperature", "weather"]
    model = TimeXer(h=24, futr_exog_list=covariates, max_steps=10, enable_progress_bar=False)
    nf = fitted(model, df[-2000:-48], freq="h")
    nf.save(tmp_path / "saved")
    run_python(WHOLE_JOB, tmp_path)
    forecast, parts = pd.read_pickle(tmp_path / "forecast"), pd.read_csv(tmp_path / "parts.csv")
    assert_equal(forecast, nf.predict(df[-2000:-24], futr_df=df[-24:], level=[80]))
    assert forecast["ds"].tolist() == pd.to_datetime(df["ds"][-24:]).tolist()
    point, low, high = values(forecast).T
    assert ((low >= 0) & (low <= point) & (point < high)).all()
    assert set(parts["component"]) == {"baseline", "calendar", *covariates}
    assert_same(parts.groupby("ds")["contribution"].sum().to_numpy(), point, 1e-2)
