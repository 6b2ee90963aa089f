"""What real series do, under the defaults. Only the network's size and steps are cut."""

import numpy as np
import pytest
from neuralforecast.losses.pytorch import MAE, DistributionLoss, MQLoss

from tests.helpers import MODES, assert_same, backtest, dated, fit, frame, mae, noise, split, values

TIMEXER = MODES[0]


def quick(mode, series=1, **arguments):
    return mode.default(series, **{"h": 7, "hidden_size": 16, "max_steps": 60, **arguments})


def weekly(steps, level=50.0, series=1):
    return level + 10 * np.sin(2 * np.pi * np.arange(steps) / 7) + noise(series, steps)


def forecast_and_truth(mode, df, **arguments):
    past, future = map(dated, split(df, 7))
    nf = fit(quick(mode, df["unique_id"].nunique(), **arguments), past, "D")
    return values(nf.predict(futr_df=future))[:, 0], future["y"].to_numpy()


def test_a_promotion_after_a_quiet_lookback(one_of_each):
    promo = 1.0 * np.isin(np.arange(400), [20, 51, 90, 133, 170, 208, 260, 396])
    df = frame(weekly(400) + 90 * promo, promo=promo)
    assert_same(*forecast_and_truth(one_of_each, df, futr_exog_list=["promo"]), 14)


@pytest.mark.parametrize(("code", "age"), [(-9999, 9), (-999, 12), (999_999, 30)])
def test_a_sentinel_in_the_lookback(one_of_each, code, age):
    y = weekly(300) / 5
    y[0, -age] = code
    with pytest.warns(UserWarning, match=f"'s00000'.* ignored: {code}"):
        assert_same(*forecast_and_truth(one_of_each, frame(y)), 1.2)


@pytest.mark.parametrize("shift", [300, -40])
def test_a_level_shift_after_the_fit(one_of_each, shift):
    past, future = map(dated, split(frame(weekly(320, 200) + shift * (np.arange(320) >= 301)), 7))
    forecast = fit(quick(one_of_each), past[:280], "D").predict(past)
    assert np.abs(values(forecast)[:, 0] - future["y"]).mean() < 0.15 * abs(shift)


def test_a_yearly_peak_in_weekly_data(one_of_each):
    week = np.arange(250) % 52.18
    y = 30 + 50 * np.exp(-(((week - 20) / 2) ** 2)) + 2 * noise(250)
    result = backtest(quick(one_of_each, h=4), dated(frame(y), "W"), 12, "W", step_size=4)
    assert mae(result) < 1.25 * np.abs(y[-48:] - y[-100:-52]).mean()


def test_closed_days_and_discontinued_items_are_zero(one_of_each):
    is_open = 1.0 * (noise(3, 200, seed=1) > -1)
    y = weekly(200, series=3) * is_open
    y[2, 140:] = 0
    forecast, truth = forecast_and_truth(
        one_of_each, frame(y, open=is_open), futr_exog_list=["open"]
    )
    assert (forecast[truth == 0] < 0.5).all() and (forecast[truth > 0] > 25).all()


@pytest.mark.parametrize("loss", [None, MQLoss(), DistributionLoss("Normal")], ids=str)
def test_counts_are_not_forecast_below_zero_unless_allowed(loss):
    df = frame(np.random.default_rng(0).poisson([[0.2], [1], [4]], (3, 80)))
    floored, allowed = (
        values(fit(quick(TIMEXER, loss=loss, allow_negative=x), df).predict(level=[95]))
        for x in (False, True)
    )
    assert floored.min() == 0 and allowed.min() < 0


def test_a_series_that_has_been_negative_for_a_while_has_no_floor():
    falling = frame(np.r_[-1, -2, -1.5, 60 - np.arange(60.0)] + 0.1 * noise(63))
    assert values(fit(quick(TIMEXER), falling).predict()).min() < -2


def test_an_effect_stops_growing_far_outside_its_range(one_of_each):
    price = noise(1, 200)
    past, future = split(frame(weekly(200) - 3 * price, price=price), 7)
    nf = fit(quick(one_of_each, futr_exog_list=["price"]), past)
    with pytest.warns(UserWarning, match=r"series \['s00000'\] lies more than 10 times its range"):
        high, low, lower = (
            values(nf.predict(futr_df=future.assign(price=x))) for x in (1e4, -1e4, -1e6)
        )
    assert_same(high, 0, 5)
    assert_same(low, lower, 1)
    assert 100 < low.min() < low.max() < 400  # 50 + 3 * 10 ranges is about 220


def test_one_observation_has_an_interval(per_series):
    df = frame(weekly(60, series=3))
    nf = fit(quick(per_series), df[df["ds"] >= np.repeat([0, 0, 59], 60)])
    with pytest.warns(UserWarning, match="history"):
        _, low, high = values(nf.predict(level=[80]))[-7:].T
    assert (high - low > 5).all()


def test_fitted_values_start_on_the_series_own_level(per_series):
    nf = fit(quick(per_series), frame(weekly(40) * [[1], [100]]))
    result = nf.predict_insample()
    assert result[result["unique_id"] == "s00000"][per_series.model.__name__].max() < 100


def test_any_level_comes_with_no_loss_chosen(one_of_each):
    df, name = dated(frame(weekly(300, series=2))), one_of_each.model.__name__
    nf = fit(quick(one_of_each, 2), df[df["ds"] < "2021-08"], "D")
    plain = nf.cross_validation(df, n_windows=12, step_size=7, use_fitted=True)
    result = nf.cross_validation(df, n_windows=12, step_size=7, use_fitted=True, level=[80, 99.5])
    assert plain.columns.tolist() == ["unique_id", "ds", "cutoff", name, "y"]
    assert_same(result[name].to_numpy(), plain[name].to_numpy())
    ends = ["-lo-99.5", "-lo-80", "", "-hi-80", "-hi-99.5"]
    assert (np.diff(result[[name + end for end in ends]]) > 0).all()
    assert 0.7 < result["y"].between(result[f"{name}-lo-80"], result[f"{name}-hi-80"]).mean() < 0.95
    assert f"{name}_ql0.123" in nf.predict(quantiles=[0.123])
    with pytest.raises(ValueError, match="does not give the level"):
        fit(quick(one_of_each, 2, loss=MAE(), max_steps=1), df, "D").predict(level=[80])
