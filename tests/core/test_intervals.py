"""The levels that are asked for come back, around their own series and model."""

import numpy as np
import pandas as pd
import pytest
from neuralforecast import NeuralForecast
from neuralforecast.losses.pytorch import MAE, MSE, DistributionLoss, IQLoss, MQLoss
from neuralforecast.utils import PredictionIntervals, get_prediction_interval_method

from tests.core.helpers import PER_SERIES, assert_equal, blanked, built_in, dated, fitted, of
from tests.helpers import BLENDED, H, assert_same, frame, noise, values, waves

DF = dated(waves(steps=60)).assign(y=lambda d: d["y"] * np.repeat([1, 100, 10_000], 60))
FREE = {"allow_negative": True, "alias": "free"}


def widths(forecast, model="TimeXer"):
    return (forecast[f"{model}-hi-80"] - forecast[f"{model}-lo-80"]).to_numpy()


@pytest.mark.parametrize(
    ("loss", "suffixes"),
    [
        (MQLoss(level=[80]), ["-median", "-lo-80", "-hi-80", "-lo-95", "-hi-95"]),
        (IQLoss(), ["-lo-95", "-hi-95"]),
        (
            DistributionLoss("Normal", return_params=True),
            ["", "-lo-95", "-hi-95", "-loc", "-scale"],
        ),
    ],
    ids=["MQLoss", "IQLoss", "Normal"],
)
def test_a_level_comes_back_from_every_method_and_does_not_stick(loss, suffixes):
    nf = fitted(PER_SERIES.tiny(loss=loss), DF)
    plain = nf.predict()
    for result in (
        nf.predict(level=[95]),
        nf.cross_validation(level=[95], use_fitted=True),
        nf.predict_insample(H, level=[95]),
    ):
        assert list(result.filter(like="TimeXer")) == [f"TimeXer{suffix}" for suffix in suffixes]
        assert (result["TimeXer-lo-95"] <= result["TimeXer-hi-95"]).all()
    exact = nf.predict(quantiles=[0.025])["TimeXer_ql0.025"]
    assert_same(exact.to_numpy(), nf.predict(level=[95])["TimeXer-lo-95"].to_numpy(), 0)
    assert_equal(nf.predict(), plain)


@pytest.mark.parametrize("method", ["conformal_distribution", "conformal_error"])
def test_conformal_intervals_of_many_windows_are_neuralforecasts_and_follow_the_id(
    method, tmp_path
):
    nf = fitted(PER_SERIES.tiny(), DF, prediction_intervals=PredictionIntervals(40, method))
    forecast = nf.predict(level=[50, 80])
    scores = pd.DataFrame({"TimeXer": nf.state.conformal.scores["TimeXer"].ravel()})
    expected, names = get_prediction_interval_method(method)(
        forecast[["TimeXer"]].to_numpy(), scores, "TimeXer", 40, 3, H, [50, 80]
    )
    np.testing.assert_allclose(forecast[["TimeXer", *names]], expected, rtol=1e-4)
    nf.save(tmp_path)
    alone = NeuralForecast.load(tmp_path).predict(of(DF, 1), level=[50, 80])
    assert_same(alone, of(forecast, 1), 1e-3)


@pytest.mark.parametrize("walks", [False, True], ids=["noise", "random walks"])
def test_conformal_intervals_hold_their_level_with_two_windows(walks):
    y = 100 + (noise(150, 80).cumsum(1) if walks else noise(150, 80))
    df = frame(y * np.geomspace(1, 1000, 150)[:, None])
    model = BLENDED[0].default(loss=MAE(), max_steps=4, hidden_size=8)
    nf = fitted(model, df[df["ds"] < 80 - H], freq=1, prediction_intervals=PredictionIntervals())
    found = nf.predict(level=[80, 95]).merge(df)
    for level, tolerance in [(80, 0.07), (95, 0.035)]:
        inside = found["y"].between(found[f"TimeXer-lo-{level}"], found[f"TimeXer-hi-{level}"])
        assert inside.mean() == pytest.approx(level / 100, abs=tolerance)


def test_gaps_short_series_and_new_series_get_conformal_intervals_of_their_size():
    df = blanked(DF, [55, 56, 57], ["y"]).drop(index=range(60, 116))
    nf = fitted(PER_SERIES.tiny(), df, prediction_intervals=PredictionIntervals(5))
    new = of(DF, 0).assign(unique_id="z", y=lambda d: 1e6 * d["y"])
    sizes = widths(nf.predict(pd.concat([df, new]), level=[80])).reshape(4, H).mean(1)
    assert_same(np.log10(sizes / [1, 100, 10_000, 1e6]), 0, 0.8)


def test_models_of_one_name_keep_their_own_scores(tmp_path):
    models = [PER_SERIES.tiny(max_steps=40), PER_SERIES.tiny(max_steps=1)]
    nf = fitted(models, of(DF, 0), prediction_intervals=PredictionIntervals(8))
    paths = nf.simulate(n_paths=200, seed=0).groupby("ds")[["TimeXer", "TimeXer1"]].std().mean()
    assert paths["TimeXer"] < paths["TimeXer1"] / 2
    nf.save(tmp_path, model_index=[1])
    second = NeuralForecast.load(tmp_path).predict(level=[80])
    assert_same(widths(second), widths(nf.predict(level=[80]), "TimeXer1"), 0)


def test_a_backtest_without_refits_has_conformal_intervals():
    nf = NeuralForecast([PER_SERIES.tiny()], "D")
    result = nf.cross_validation(DF, prediction_intervals=PredictionIntervals(3), level=[80])
    assert (widths(result) > 0).all()


def test_a_model_that_cannot_give_a_level_is_named():
    nf = fitted([PER_SERIES.tiny(loss=MQLoss()), built_in(loss=MSE())], DF)
    with pytest.warns(UserWarning, match=r"loss of \['NHITS'\] does not give the level"):
        assert "NHITS" in nf.predict(level=[80])
    nf.models.pop(0)
    with pytest.raises(ValueError, match="prediction_intervals"):
        nf.predict(level=[80])


def test_intervals_past_the_trained_horizon_cover_a_random_walk():
    df = frame(noise(60, 120).cumsum(1), x=noise(60, 120, seed=1))
    model = PER_SERIES.small(loss=MQLoss(level=[80]), max_steps=60, hist_exog_list=["x"])
    nf = fitted(model, df[df["ds"] < 100], freq=1)
    result = nf.cross_validation(df, h=5 * H, use_fitted=True)
    covered = result["y"].between(result["TimeXer-lo-80"], result["TimeXer-hi-80"])
    assert 0.7 < covered[result["ds"] >= 100 + 2 * H].mean() < 0.92
    assert_same(result[result["ds"] < 100 + H], values(nf.predict()))


@pytest.mark.parametrize("scaler", [None, "standard"])
@pytest.mark.parametrize("intervals", [None, PredictionIntervals(5)], ids=["own", "conformal"])
def test_counts_are_not_forecast_below_zero_under_a_scaler_or_conformal_bounds(scaler, intervals):
    counts = np.random.default_rng(0).poisson(0.5, (2, 60)) - np.array([[0], [1]])
    models = [
        PER_SERIES.default(max_steps=4, input_size=16, hidden_size=8, **x) for x in ({}, FREE)
    ]
    nf = fitted(models, frame(counts), freq=1, scaler=scaler, prediction_intervals=intervals)
    forecast = nf.predict(level=[95])
    assert of(forecast, 0)["TimeXer-lo-95"].min() == 0 > of(forecast, 0)["free-lo-95"].min()
    assert of(forecast, 1)["TimeXer-lo-95"].min() < 0
