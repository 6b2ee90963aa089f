"""Covariates of every kind are learnt, in any unit, and nothing leaks from after the cutoff."""

import numpy as np
import pandas as pd
import pytest

from nf_timexer import prepare_frame
from tests.helpers import (
    COVARIATES,
    SERIES,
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


def test_defaults_learn_a_future_and_a_lagged_driver(mode):
    known, lagged = noise(2, 700, seed=1), noise(2, 700 + H, seed=2)
    y = 3 * known + 3 * lagged[:, :-H] + 0.1 * noise(2, 700)
    df = frame(y, known=known, lagged=lagged[:, H:])
    model = mode.default(2, futr_exog_list=["known"], hist_exog_list=["lagged"])
    # Without one of the drivers the best possible error is 2.4.
    assert mae(backtest(model, df)) < 0.3 * 2.4


@pytest.mark.parametrize("column", ["price", "weekday", "visits", "area", "kind"])
def test_each_kind_reaches_the_forecast(lone_network, column):
    frames = shops()
    nf = fit(lone_network.tiny(**COVARIATES), frames[0], static_df=frames[1])
    changed = [x.copy() for x in frames]
    last = [x for x in changed if column in x][-1]
    last[column] = np.roll(last[column], 1)
    assert differs(nf.predict(*frames), nf.predict(*changed))


def test_the_units_of_covariates_do_not_matter(mode):
    df, static, future = shops()
    expected = fit(mode.tiny(**COVARIATES), df, static_df=static).predict(futr_df=future)
    df = df.assign(price=df["price"] * 1e6 + 3e6, visits=df["visits"] * 1e-9)
    nf = fit(mode.tiny(**COVARIATES), df, static_df=static.assign(area=static["area"] / 1e4 - 7))
    assert_same(
        nf.predict(futr_df=future.assign(price=future["price"] * 1e6 + 3e6)), expected, 2e-3
    )


def test_nothing_after_the_cutoff_reaches_a_backtest(mode):
    df, static, _ = shops()
    expected = backtest(mode.tiny(**COVARIATES), df, 1, static_df=static, val_size=8)
    after = df["ds"] >= 80 - H
    df.loc[after, ["y", "visits"]] = 1e6
    df["available_mask"] = 1 - (df["ds"] == 78)
    result = backtest(mode.tiny(**COVARIATES), df, 1, static_df=static, val_size=8)
    assert_same(result, expected[expected["ds"] != 78], 0)


def test_statistics_come_from_training_rows(mode):
    df, static, _ = shops()
    df.loc[df["ds"] >= 70, ["y", "price", "visits"]] = 1e6
    model = fit(mode.tiny(**COVARIATES), df, static_df=static, val_size=10).models[0]
    training = df.loc[df["ds"] < 70, ["y", "visits", "price"]]
    np.testing.assert_allclose(
        model.statistics[:, :3], [training.mean(), training.std(ddof=0)], rtol=1e-4
    )


@pytest.mark.parametrize("scaler_type", ["identity", "standard", "robust"])
def test_a_rare_holiday_has_its_effect(mode, scaler_type):
    holiday = np.random.default_rng(0).random((SERIES, 2000)) < 0.01
    holiday[:, -60:] = False
    holiday[:, -2] = True
    df, future = split(frame(20 + 5 * holiday + noise(SERIES, 2000), holiday=holiday * 1.0), 12)
    model = mode.small(h=12, input_size=48, futr_exog_list=["holiday"], scaler_type=scaler_type)
    nf = fit(model, df)
    usual = nf.predict(futr_df=future.assign(holiday=0))
    effect = (values(nf.predict(futr_df=future)) - values(usual)).reshape(SERIES, 12).mean(0)
    assert_same(effect, 5 * holiday[0, -12:], 1)


def test_categories_and_a_discount_are_learnt(mode):
    rng = np.random.default_rng(0)
    day, discount = rng.integers(7, size=(4, 800)), rng.random((4, 800))
    sign = np.array([[1], [-1], [1], [-1]])
    y = np.array([0, 3, -2, 1, -3, 2, 0])[day] + 6 * sign * discount
    df = frame(y, day=np.array(list("abcdefg"))[day], discount=discount)
    static = pd.DataFrame({"unique_id": df["unique_id"].unique(), "store": ["big", "small"] * 2})
    model = mode.small(
        4,
        futr_exog_list=["day", "discount"],
        stat_exog_list=["store"],
        cat_exog_list=["day", "store"],
        categorical_cardinalities={"day": 7, "store": 2},
        max_steps=400,
    )
    # Missing the discount alone would cost 1.5.
    assert mae(backtest(model, df, static_df=static)) < 0.9


def test_an_unseen_category_gives_an_ordinary_forecast(mode):
    df, static, future = shops()
    nf = fit(mode.tiny(**COVARIATES), df, static_df=static)
    unseen = nf.predict(df, static.assign(kind="airport"), future.assign(weekday="new"))
    assert_same(unseen, nf.predict(futr_df=future), 1)


def test_a_covariate_that_never_varied_in_training_changes_nothing(lone_network):
    df, future = split(waves().assign(strike=0.0))
    nf = fit(lone_network.tiny(futr_exog_list=["strike"]), df)
    assert_same(nf.predict(futr_df=future.assign(strike=[0, 1] * 6)), nf.predict(futr_df=future), 0)


def test_a_covariate_that_is_level_over_the_window_cannot_move_the_forecast(mode):
    df, future = split(waves().assign(x=noise(SERIES * 80)))
    nf = fit(mode.tiny(futr_exog_list=["x"]), df)
    low, high = (nf.predict(df.assign(x=x), futr_df=future.assign(x=x)) for x in (-2.0, 3.0))
    assert_same(low, high)


def test_covariates_that_only_drift_cost_little(per_series):
    day = np.arange(1500)
    heat = 12 + 9 * np.sin(2 * np.pi * day / 100) + 3 * noise(1500)
    y = 0.08 * (heat - 16) ** 2 + 0.5 * noise(1500, seed=1).cumsum() + noise(1500, seed=2)
    df = frame(y, heat=heat, day=day, walk=noise(1500, seed=3).cumsum())
    plain, drifting = (
        mae(backtest(per_series.small(futr_exog_list=columns), df, 150, step_size=4))
        for columns in (["heat"], ["heat", "day", "walk"])
    )
    assert drifting < 1.15 * plain
    assert plain < 3  # ignoring the heat costs over 5


def test_a_longer_covariate_lookback_finds_a_distant_driver(mode):
    driver = noise(2, 2120)
    df = frame(driver[:, :-120], driver=driver[:, 120:])
    model = mode.small(
        2, h=24, input_size=48, exog_input_size=168, hist_exog_list=["driver"], hidden_size=64
    )
    assert mae(backtest(model, df)) < 0.4  # 0.8 without it


@pytest.mark.parametrize(("target_steps", "covariate_steps"), [(16, 6), (6, 16)])
def test_each_lookback_reaches_exactly_as_far_as_it_says(
    lone_network, target_steps, covariate_steps
):
    df = waves().assign(x=noise(SERIES * 80))
    nf = fit(
        lone_network.tiny(
            input_size=target_steps, exog_input_size=covariate_steps, hist_exog_list=["x"]
        ),
        df,
    )
    for column, steps in [("y", target_steps), ("x", covariate_steps)]:
        oldest, beyond = (
            df.assign(**{column: df[column] + (df["ds"] == 80 - k)}) for k in (steps, steps + 1)
        )
        assert differs(nf.predict(oldest), nf.predict())
        assert_same(nf.predict(beyond), nf.predict(), 0)


def test_a_covariate_with_gaps_leaves_the_target_in_use(mode):
    df, future = split(waves().assign(x=noise(SERIES * 80)))
    df.loc[(df["ds"] >= 66) | (df["ds"] % 9 == 0), "x"] = np.nan
    future.loc[future["ds"] == 77, "x"] = np.nan
    df, future = prepare_frame(df, 1, futr_df=future)
    nf = fit(mode.tiny(futr_exog_list=["x"]), df)
    expected = nf.predict(futr_df=future)
    garbled, garbled_future = (
        x.assign(x=x["x"].mask(x["x_missing"] == 1, 1e6)) for x in (df, future)
    )
    assert_same(nf.predict(garbled, futr_df=garbled_future), expected, 0)
    assert differs(nf.predict(df.assign(y=df["y"] + (df["ds"] == 72)), futr_df=future), expected)


def test_unpublished_values_change_nothing(mode):
    def forecast(index):
        releases = pd.DataFrame({"ds": range(0, 90, 10), "index": index})
        df = prepare_frame(waves(), 1, releases=releases, delays={"index": 15})
        return fit(
            mode.tiny(hist_exog_list=["index"], linear_share=0.5 * mode.blended), df
        ).predict()

    expected = forecast([3, 1, 4, 1, 5, 9, 2, 6, 5])
    assert_same(forecast([3, 1, 4, 1, 5, 9, 2, -50, 50]), expected, 0)
    assert differs(forecast([3, 1, 4, 1, 5, 9, 7, 6, 5]), expected)
