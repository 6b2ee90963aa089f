"""`bounds` holds for every column, path and total."""

import numpy as np
import pandas as pd
import pytest
from neuralforecast import NeuralForecast
from neuralforecast.losses.pytorch import MAE, DistributionLoss
from neuralforecast.utils import PredictionIntervals

from tests.core.helpers import auto, fitted, of
from tests.helpers import BLENDED, H, assert_same, frame, noise, values

DF = frame(100 + 10 * noise(2, 80))
CAPS = np.array([98.0, 105.0])
STATIC = pd.DataFrame({"unique_id": DF["unique_id"].unique(), "cap": CAPS})
WITH_CAP = DF.merge(STATIC)


def quick(bounds, **arguments):
    return BLENDED[0].default(max_steps=2, hidden_size=8, bounds=bounds, **arguments)


def extremes(result):
    """The least value, and each series' greatest."""
    found = pd.DataFrame(values(result.drop(columns="sample_id", errors="ignore")))
    return [found.min(axis=None), *found.max(axis=1).groupby(result["unique_id"].array).max()]


@pytest.mark.parametrize(
    ("arguments", "scaler"),
    [
        ({}, None),
        ({"stat_exog_list": ["cap"]}, "standard"),
        ({"loss": DistributionLoss("Normal")}, None),
    ],
    ids=["default", "listed and scaled", "Normal"],
)
def test_a_static_column_and_a_number_hold_everywhere(arguments, scaler, tmp_path):
    fitted(quick((95, "cap"), **arguments), DF, STATIC, freq=1, scaler=scaler).save(tmp_path)
    nf = NeuralForecast.load(tmp_path)
    forecast, paths = nf.predict(level=[99], mean=True), nf.simulate(n_paths=500, seed=0)
    for result in (
        forecast,
        paths,
        nf.predict(level=[99], h=2 * H),
        nf.simulate(n_paths=50, seed=0, method="schaake_shuffle"),
        nf.cross_validation(level=[99], mean=True, use_fitted=True),
    ):
        assert_same(extremes(result), [95, *CAPS], 0)
    assert_same(forecast["TimeXer-mean"], paths.groupby(["unique_id", "ds"])["TimeXer"].mean(), 0.6)
    low, *highs = extremes(nf.predict(sum_over=H, level=[99.9]))
    assert low >= H * 95 and (highs <= H * CAPS).all()


@pytest.mark.parametrize("listed", [None, ["cap"]])
@pytest.mark.filterwarnings("ignore:futr_df has ids without any history", "ignore:.*learnt nothing")
def test_a_future_column_holds_at_each_step_and_for_a_new_id(listed):
    df = DF.assign(cap=150.0 + DF["ds"] % 2)
    nf = fitted(quick((None, "cap"), futr_exog_list=listed), df, freq=1)
    future = nf.make_future_dataframe().assign(cap=[0, 50, np.nan, 101] * 2)
    future = pd.concat([future, of(future, 0).assign(unique_id="z")])
    highs = nf.predict(futr_df=future, level=[90])["TimeXer-hi-90"].to_numpy().reshape(3, H)
    assert (highs[:, [0, 1, 3]] == [0, 50, 101]).all() and (highs[:, 2] > 105).all()
    with pytest.raises(ValueError, match=r"\['cap'\]. Pass them in futr_df"):
        nf.predict()


def test_a_column_of_df_that_never_changed_needs_no_plan_but_may_have_one():
    nf = fitted(auto(bounds=(None, "cap")), WITH_CAP, freq=1)
    assert_same(extremes(nf.predict(level=[99]))[1:], CAPS, 0)
    future = nf.make_future_dataframe().assign(cap=[60] * H + [np.nan] * H)
    assert_same(extremes(nf.predict(futr_df=future, level=[99]))[1:], [60, CAPS[1]], 0)


def test_conformal_intervals_keep_to_the_bounds():
    intervals = PredictionIntervals()
    nf = fitted(quick([95, 104], loss=MAE()), DF, freq=1, prediction_intervals=intervals)
    for result in (nf.predict(level=[99]), nf.simulate(n_paths=50, seed=0)):
        assert_same(extremes(result), [95, 104, 104], 0)


@pytest.mark.parametrize(
    ("bounds", "arguments", "message"),
    [
        (100, {}, "must be a pair"),
        ((0, True), {}, "must be a pair"),
        ((5, 1), {}, "low below its high"),
        ((0, np.nan), {}, "low below its high"),
        ((0, "capp"), {}, "bounds has 'capp'.*Did you mean 'cap'"),
        ((0, "y"), {}, "future values are not known"),
        ((0, "cap"), {"hist_exog_list": ["cap"]}, "future values are not known"),
        ((0, "kind"), {}, "holds categories"),
        ((100, "cap"), {}, r"low above its high for \['s00000'\]"),
    ],
)
def test_a_mistake_is_named(bounds, arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fitted(quick(bounds, **arguments), WITH_CAP.assign(kind="plant"), freq=1)
