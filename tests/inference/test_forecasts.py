"""Forecasts past the trained horizon, and at any quantile."""

import numpy as np
import pytest
from neuralforecast.losses.pytorch import MAE, DistributionLoss, IQLoss, MQLoss
from neuralforecast.tsdataset import TimeSeriesDataset

from nf_timexer._neuralforecast.datasets import as_table
from nf_timexer.data.windows import rolling
from tests.helpers import (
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
    median, low, high = np.moveaxis(model.forecast(table, cutoffs), -1, 0)
    asked = np.moveaxis(model.forecast(table, cutoffs, [0.025, 0.1, 0.75, 0.9]), -1, 0)
    # The normal quantiles at 0.975 and 0.75 are 1.529 and 0.526 times that at 0.9.
    wanted = [
        median,
        median + 1.5294 * (low - median),
        low,
        median + 0.5263 * (high - median),
        high,
    ]
    assert_same(asked, np.array(wanted), 1e-3)
