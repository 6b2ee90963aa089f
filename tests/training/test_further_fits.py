"""A fit on the series that a model knows, with a few more rows, is short and does no harm."""

import numpy as np
import pytest
from neuralforecast import NeuralForecast

from tests.helpers import MODES, dated, fit, frame, mae, noise, waves

TIMEXER = MODES[0]


def load(days):
    """Hourly, with an effect of heat that is not a line, and low weekends."""
    hours = np.arange(24 * days)
    heat = np.convolve(noise(len(hours), seed=1), np.ones(48) / 7, "same")
    daily = 20 * np.sin(2 * np.pi * hours / 24) - 25 * (hours // 24 % 7 > 4)
    return dated(frame(100 + daily + 8 * heat**2 + 2 * noise(len(hours)), heat=heat), "h")


@pytest.mark.parametrize("first_day", [0, 60], ids=["with the history", "the newest week alone"])
def test_one_more_week_does_no_harm(one_of_each, first_day):
    df = load(85)
    model = one_of_each.default(1, h=24, hidden_size=16, futr_exog_list=["heat"], linear_share=0.5)
    nf = fit(model, df[: 24 * 60], "h")
    steps = nf.models[0].planned_steps

    def error():
        return mae(nf.cross_validation(df, n_windows=18, step_size=24, use_fitted=True))

    before = error()
    nf.fit(df[24 * first_day : 24 * 67])
    assert error() < 1.02 * before
    assert 0 < nf.models[0].planned_steps < steps / 5


@pytest.mark.parametrize(
    "other",
    [
        lambda df: df.assign(unique_id="other " + df["unique_id"]),
        lambda df: df.assign(y=100 * df["y"]),
        lambda df: waves(steps=130),
    ],
    ids=["series", "unit", "size"],
)
def test_other_data_gets_a_full_fit(other):
    nf = fit(TIMEXER.tiny(max_steps=None, linear_share=None), waves())
    nf.fit(other(waves()))
    assert nf.models[0].planned_steps >= 100


def test_a_backtest_with_refits_trains_in_full_once():
    nf = NeuralForecast([TIMEXER.tiny(max_steps=None, linear_share=None)], 1)
    result = nf.cross_validation(waves(), n_windows=4, refit=True)
    assert 100 < len(nf.models[0].train_trajectories) < 250 and mae(result) < 0.15
