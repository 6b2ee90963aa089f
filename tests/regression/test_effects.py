"""Holidays by id and by date, declared directions, and what series share."""

import numpy as np
import pandas as pd
import pytest
from neuralforecast import NeuralForecast

from nf_timexer import AutoTimeXer, contributions
from tests.helpers import BLENDED, assert_same, dated, fit, frame, noise, split, values

TIMEXER = BLENDED[0]


def test_each_series_has_the_holidays_of_its_region():
    df = dated(frame(100 + noise(2, 1101)))  # it ends on 9 January 2024
    is_epiphany = (df["ds"].dt.strftime("%m-%d") == "01-06") & (df["unique_id"] == "s00000")
    past, future = (
        df.assign(y=df["y"] - 60 * is_epiphany).query(x)
        for x in ("ds < '2024-01-04'", "ds >= '2024-01-04'")
    )
    nf = fit(TIMEXER.tiny(h=6, holidays={"s00000": "DE-BY", "s00001": "DE-HH"}), past, "D")
    assert_same(values(nf.predict())[:, 0], future["y"].to_numpy(), 10)
    with pytest.warns(UserWarning, match=r"no place for the ids \['new'\]"):
        nf.predict(past.query("unique_id == 's00000'").assign(unique_id="new"))


def test_own_dates_are_learnt_named_searched_and_saved(tmp_path):
    df = dated(frame(100 + noise(1, 404)))
    fairs = pd.DataFrame(
        {"ds": df["ds"][[30, 85, 160, 250, 330, 401]], "holiday": "fair", "upper_window": 1}
    )
    df["y"] += 50 * df.index.isin(fairs.index) + 20 * df.index.isin(fairs.index + 1)
    config = {"max_steps": 2, "hidden_size": 8, "enable_progress_bar": False}
    nf = fit(
        AutoTimeXer(4, holidays=fairs, config=config, num_samples=2, backend="optuna"), df[:-4], "D"
    )
    assert_same(values(nf.predict())[:, 0], df["y"][-4:].to_numpy(), 6)
    assert {"fair", "fair +1"} < set(contributions(nf)["component"])
    nf.save(tmp_path)
    assert_same(NeuralForecast.load(tmp_path).predict(), nf.predict())


@pytest.mark.parametrize("mode", BLENDED, ids=str)
@pytest.mark.parametrize("seed", range(3))
def test_a_declared_direction_holds_in_every_quantile_whatever_the_data_says(mode, seed):
    price = 10 + noise(3, 150, seed=seed)
    y = (5 + np.array([[2], [-2], [0]]) * (price - 10) + noise(3, 150, seed=seed + 9)).clip(0)
    past, future = split(frame(y, price=price))
    nf = fit(mode.tiny(futr_exog_list=["price"], monotone={"price": -1}), past)
    found = np.stack(
        [
            values(nf.predict(futr_df=future.assign(price=x), level=[50, 98], mean=True))
            for x in (1, 8, 9.5, 10, 11, 13, 40)
        ]
    )
    assert (np.diff(found, axis=0) <= 1e-4).all()
    assert (found[1] - found[4])[4:8, 0].mean() == pytest.approx(6, abs=1.5)


def test_a_new_series_gets_the_panels_yearly_shape_whatever_else_is_in_the_call():
    week = np.arange(208)
    y = (
        np.geomspace(10, 1000, 12)[:, None]
        * (1 + 0.8 * (week % 52 > 47))
        * (1 + 0.03 * noise(12, 208))
    )
    df = dated(frame(y), "W")
    young = df.query("unique_id == 's00000'")[-30:]
    others = df.query("unique_id != 's00000'").groupby("unique_id").head(202)
    nf = fit(TIMEXER.tiny(h=6), others, "W")
    alone = nf.predict(young[:-6])
    assert alone["TimeXer"][3:].mean() > 1.4 * alone["TimeXer"][0]
    assert_same(nf.predict(pd.concat([young[:-6], others]))[:6], alone, 1e-3)


def test_rows_without_weight_teach_the_regression_nothing():
    x = 1.0 * (np.arange(304) % 5 == 0)
    is_wrong = np.arange(304) % 100 < 70
    df = frame(
        20 + np.where(is_wrong, -8, 8) * x + 0.3 * noise(304), x=x, sample_weight=1.0 - is_wrong
    )
    nf = fit(TIMEXER.regression(futr_exog_list=["x"]), df[:-4])
    assert_same(values(nf.predict(futr_df=df[-4:]))[:, 0], [28, 20, 20, 20], 1.5)
