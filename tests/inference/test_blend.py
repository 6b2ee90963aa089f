"""The regression on each series' long history, and its mix with the network."""

from dataclasses import replace

import numpy as np
import pytest
from neuralforecast.losses import pytorch as host
from scipy.signal import lfilter

from nf_timexer import TimeXer
from tests.helpers import (
    COVARIATES,
    MODES,
    H,
    assert_same,
    backtest,
    differs,
    fit,
    frame,
    mae,
    noise,
    shops,
    split,
    values,
    waves,
)

TIMEXER = MODES[0]
PRICE = {"futr_exog_list": ["price"]}


def priced(series, steps):
    """An autoregression with steps of 0.3, and the effect of a price."""
    price = noise(series, steps, seed=1)
    return frame(lfilter([0.3], [1, -0.7], noise(series, steps)) - price, price=price)


def growing(period, rows):
    """A steady rise and a jagged season, under noise."""
    time = np.arange(rows)
    return 0.1 * time + 2 * noise(period, seed=period)[time % period] + 0.3 * noise(rows)


def test_little_data_is_forecast_better_with_it(one_of_each):
    def error(share):
        model = one_of_each.small(input_size=48, linear_share=share, **PRICE)
        return mae(backtest(model, priced(3, 250), windows=100))

    assert error(None) < 0.96 * error(0)


def test_it_learns_a_season_although_half_of_the_rows_are_masked():
    df = waves(steps=400)
    nf = fit(TIMEXER.regression(), df.assign(available_mask=1.0 * (noise(len(df)) > 0)))
    assert mae(nf.cross_validation(waves(seed=1), n_windows=40, use_fitted=True)) < 0.3


@pytest.mark.parametrize("effect", ["straight", "both ways", "rare", "category"])
def test_it_learns_what_a_future_covariate_does(effect):
    x, arguments = noise(3, 600, seed=1), {"futr_exog_list": ["x"]}
    if effect == "category":
        x = np.digitize(x, [-1, 0, 1])
        arguments |= {"cat_exog_list": ["x"]}
    x = 1.0 * (x > 1.8) if effect == "rare" else x
    y = {"straight": x, "both ways": 2 * abs(x), "rare": 2 * x, "category": 2 * (x % 2)}[effect]
    result = backtest(TIMEXER.regression(**arguments), frame(y + 0.5 * noise(3, 600), x=x), 100)
    wanted = result.merge(frame(y).rename(columns={"y": "wanted"}))["wanted"]
    assert 0.7 < np.polyfit(wanted, result["TimeXer"], 1)[0] < 1.1


def test_each_series_has_its_own_response_even_if_the_fit_never_saw_it(per_series):
    nf = fit(per_series.regression(**PRICE), priced(3, 100))
    price, slopes = noise(3, 150, seed=2), np.array([[3], [0], [-5]])
    past, future = split(frame(slopes * price + 0.2 * noise(3, 150), price=price))
    assert_same(values(nf.predict(past, futr_df=future))[:, 0], future["y"].to_numpy(), 1)


@pytest.mark.parametrize("period", [4, 7, 12, 23])
def test_the_period_is_found_in_five_cycles_or_fifty_rows(period):
    df = frame(growing(period, max(5 * period, 50) + 100 + H - 1))
    # The noise alone gives 0.24, and a forecast without the season over 1.
    assert mae(backtest(TIMEXER.regression(), df, windows=100)) < 0.36


def test_no_season_is_read_into_noise():
    nf = fit(TIMEXER.regression(), frame(noise(1, 80)))
    result = nf.cross_validation(frame(noise(1, 400, seed=1)), n_windows=300, use_fitted=True)
    assert nf.models[0].plan.seasons == () and values(result).std() < 0.4


@pytest.mark.parametrize("masked", [[1], [1, 2, 3], [12], range(50, 99)], ids=str)
def test_gaps_that_training_never_had_hardly_move_a_rising_forecast(masked):
    df = frame(growing(12, 90) + 0.4 * np.arange(90))
    nf = fit(TIMEXER.regression(), df)
    gappy = df.assign(available_mask=1.0 * ~(90 - df["ds"]).isin(masked))
    assert_same(nf.predict(gappy), nf.predict(), 1)


@pytest.mark.parametrize("y", [[3, 5], [3, 5, 4], [2] * 9, [0] * 20 + [1]], ids=len)
def test_next_to_no_data_gives_a_forecast_near_it(y):
    nf = fit(TIMEXER.regression(), frame(np.array(y, float)))
    assert np.abs(values(nf.predict()) - y[-1]).max() <= 3 * np.ptp(y) + 1e-5


def test_the_defaults_beat_the_last_season_on_six_years_of_months(one_of_each):
    y = growing(12, 72 + 18)
    result = backtest(one_of_each.default(1, h=12), frame(y), windows=7)
    assert mae(result) < 0.5 * np.abs(y[12:] - y[:-12]).mean()


def test_a_historic_covariate_that_leads_is_found():
    x = noise(3, 300 + 6)
    df = frame(x[:, :-6] + 0.1 * noise(3, 300, seed=1), lead=x[:, 6:], other=noise(3, 300, seed=2))
    assert mae(backtest(TIMEXER.regression(hist_exog_list=["other", "lead"]), df)) < 0.15


def test_nothing_after_a_cutoff_reaches_its_forecast(mode):
    df, static, _ = shops()
    nf = fit(mode.tiny(linear_share=0.5, **COVARIATES), df, static_df=static)

    def first_window(df):
        result = nf.cross_validation(df, static, n_windows=20, use_fitted=True, level=[80])
        return result[result["cutoff"] == 56]

    spoilt = df.copy()
    spoilt.loc[df["ds"] > 56, ["y", "visits"]] = -1e3
    spoilt.loc[df["ds"] > 56 + H, "price"] = 1e3
    assert_same(first_window(spoilt), first_window(df), 1e-5)


def test_one_series_never_changes_another(per_series):
    df, static, future = shops(steps=120)
    df = df[df["ds"] >= np.repeat([90, 0, 40], 120)]
    nf = fit(per_series.tiny(linear_share=0.5, **COVARIATES), df, static_df=static)
    first = [x[x["unique_id"] == "s00000"] for x in (df, static, future)]
    assert_same(nf.predict(*first, level=[80]), nf.predict(futr_df=future, level=[80])[:H], 1e-3)


def test_it_follows_the_unit_and_ignores_the_batch_and_masked_values(mode):
    df, static, future = shops()
    df["available_mask"] = 1.0 * (df["ds"] % 11 != 0)
    nf = fit(mode.tiny(linear_share=0.5, **COVARIATES), df, static_df=static)
    expected = values(nf.predict(futr_df=future))

    nf.models[0].inference_windows_batch_size = 1
    moved = df.assign(y=(1000 * df["y"] + 50).where(df["available_mask"] > 0, 1e9))
    assert_same((values(nf.predict(moved, static, future)) - 50) / 1000, expected, 1e-3)


def test_history_size_caps_what_is_read():
    df = waves()
    nf = fit(TIMEXER.tiny(linear_share=0.5, history_size=40), df)
    oldest, beyond = (df.assign(y=df["y"] + (df["ds"] == 80 - k)) for k in (40, 41))
    assert differs(nf.predict(oldest), nf.predict())
    assert_same(nf.predict(beyond), nf.predict(), 0)


@pytest.mark.parametrize(
    ("loss", "aim"), [(host.MAE(), 0), (host.MSE(), 3), (host.QuantileLoss(0.9), 10)], ids=str
)
def test_a_loss_keeps_its_meaning(loss, aim):
    df = frame((10 + 0.1 * noise(3, 300)) * (noise(3, 300, seed=1) > 0.52))  # 0 on 70% of days
    assert values(backtest(TIMEXER.regression(loss=loss), df)).mean() == pytest.approx(aim, abs=1)


@pytest.mark.parametrize("name", ["Normal", "StudentT"])
def test_a_distribution_moves_whole(name):
    loss = host.DistributionLoss(name, level=[80], return_params=True)
    nf, point = (fit(TIMEXER.tiny(linear_share=0.5, loss=x), waves()) for x in (loss, None))
    nf.models[0].predictor.plan = replace(nf.models[0].plan, head_shares=())
    mixed = nf.predict()
    for model, weight in [(nf.models[0], 0), (point.models[0], 1)]:
        model.predictor.plan = replace(model.plan, ensemble_weight=weight)
    own = nf.predict()
    shift = (point.predict(mean=True)["TimeXer-mean"] - own["TimeXer"]).to_numpy() / 2
    for column in ("", "-lo-80", "-hi-80", "-loc", "-scale"):
        moved = mixed[f"TimeXer{column}"] - own[f"TimeXer{column}"]
        assert_same(moved.to_numpy(), shift * (column != "-scale"))


@pytest.mark.parametrize(
    "arguments", [{"loss": host.DistributionLoss("Poisson")}, {"exclude_insample_y": True}], ids=str
)
def test_some_models_go_without_it(arguments):
    df = frame(np.abs(noise(1, 40)).round())
    assert fit(TIMEXER.tiny(linear_share=None, **arguments), df).models[0].ensemble_weight == 0
    with pytest.raises(ValueError, match=r"linear_share=0\.5 does not work"):
        TIMEXER.tiny(linear_share=0.5, **arguments)


@pytest.mark.parametrize("value", [-0.1, 1.1, "half"])
def test_a_bad_share_is_named(value):
    with pytest.raises(ValueError, match=f"linear_share.*{value}"):
        TIMEXER.tiny(linear_share=value)


def test_a_new_model_inherits_it_unless_told_not_to():
    past, future = split(priced(3, 100))
    nf = fit(TIMEXER.tiny(linear_share=None, **PRICE), past)
    source, expected = nf.models[0], nf.predict(futr_df=future)
    nf.models = [TimeXer.from_pretrained(source)]
    assert_same(nf.predict(futr_df=future), expected, 0)
    nf.models = [TimeXer.from_pretrained(source, linear_share=0)]
    assert differs(nf.predict(futr_df=future), expected)
