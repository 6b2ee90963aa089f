"""Forecasts past the trained horizon, and at any quantile."""

import numpy as np
import pytest
from neuralforecast.losses.pytorch import MAE, DistributionLoss, IQLoss, MQLoss
from neuralforecast.tsdataset import TimeSeriesDataset

from nf_timexer._neuralforecast.datasets import as_table
from nf_timexer.data.windows import rolling
from tests.helpers import (
    BLENDED,
    H,
    assert_same,
    fit,
    noise,
    split,
    values,
    waves,
)


@pytest.mark.parametrize(
    "loss",
    [MAE(), MQLoss(), DistributionLoss("Normal"), IQLoss()],
    ids=["MAE", "MQLoss", "Normal", "IQLoss"],
)
def test_a_longer_horizon_continues_the_wave(mode, loss):
    df, future = split(waves(steps=200, levels=[0, 10, 20], spread=0.02).assign(x=noise(600)), 10)
    nf = fit(mode.small(loss=loss, max_steps=100, futr_exog_list=["x"]), df)
    longer = nf.predict(futr_df=future, h=10)
    assert_same(values(longer)[:, 0], future["y"].to_numpy(), 0.45)
    assert_same(longer[longer["ds"] < 190 + H], nf.predict(futr_df=split(future, 6)[0]))


def test_quantiles_between_and_beyond_those_of_the_loss(one_of_each):
    nf = fit(one_of_each.tiny(loss=MQLoss(level=[80])), waves())
    model, table = nf.models[0], as_table(TimeSeriesDataset.from_df(waves())[0])
    cutoffs = rolling(table, np.array([0]), one_of_each.joint)
    median, low, high = np.moveaxis(model.forecast(table, cutoffs).columns(), -1, 0)
    asked = np.moveaxis(model.forecast(table, cutoffs).columns([0.025, 0.1, 0.75, 0.9]), -1, 0)
    # The normal quantiles at 0.975 and 0.75 are 1.529 and 0.526 times that at 0.9.
    wanted = [
        median,
        median + 1.5294 * (low - median),
        low,
        median + 0.5263 * (high - median),
        high,
    ]
    assert_same(asked, np.array(wanted), 1e-3)


@pytest.mark.parametrize("loss", [None, DistributionLoss("Normal")], ids=["default", "Normal"])
def test_a_forecast_knows_its_rows_and_agrees_with_itself(loss):
    nf = fit(BLENDED[0].tiny(loss=loss), waves(levels=[0, 10, 20]))
    table = nf.state.history
    forecast = nf.models[0].forecast(table, rolling(table, np.array([H]), joint=False))
    frame = nf.cross_validation(use_fitted=True, level=[80])
    assert forecast.ids.repeat(H).tolist() == frame["unique_id"].tolist()
    assert forecast.times.tolist() == frame["ds"].tolist()
    assert_same(forecast.point.ravel(), frame["TimeXer"].to_numpy())
    assert_same(forecast.quantiles([0.1, 0.9]).reshape(-1, 2), frame.filter(like="-80").to_numpy())
    assert_same(forecast.median, forecast.quantiles([0.5])[..., 0])
    paths = forecast.paths(2000, np.linspace(0.01, 0.99, 99).tolist(), 0, "gaussian_copula")
    assert_same(paths.mean(1), forecast.mean[:, 0], 0.05)
