"""Cutoffs within a day share a solve, and still read all rows before them and none after."""

from copy import deepcopy
from unittest.mock import patch

import numpy as np
import pytest
import torch
from scipy.signal import lfilter

from nf_timexer.regression import forecast
from tests.helpers import MODES, assert_same, dated, fit, frame, mae, noise, values

ROWS, H = 24 * 50, 6
X = lfilter([0.3], [1, -0.9], noise(ROWS, seed=1))
Y = 50 + 5 * np.sin(2 * np.pi * np.arange(ROWS) / 24) + 3 * X + lfilter([1], [1, -0.8], noise(ROWS))
DF = dated(frame(Y, x=X), "h")


@pytest.fixture(scope="module")
def nf():
    return fit(MODES[0].regression(h=H, futr_exog_list=["x"]), DF[:-120], "h")


def backtest(nf, df, windows=48):
    return nf.cross_validation(df, n_windows=windows, use_fitted=True, level=[80])


@pytest.mark.parametrize("odd", [Y[-20], np.nan, 0, 90], ids=["usual", "gap", "zero", "spike"])
def test_a_backtest_gives_what_predict_gave_at_each_cutoff(nf, odd):
    df = DF.assign(y=DF["y"].where(DF.index != ROWS - 20, odd))
    found = backtest(nf, df, 20)
    for rows in ROWS - np.array([24, 21, 18, 16, 7]):
        alone = nf.predict(df[:rows], futr_df=df[rows : rows + H], level=[80])
        own = found[found["cutoff"] == df["ds"][rows - 1]]
        assert_same(own, alone[alone["ds"].isin(own["ds"])], 2e-3)


def test_few_solves_are_as_accurate_as_one_for_each_cutoff(nf):
    with patch.object(forecast, "Regression", wraps=forecast.Regression) as solves:
        shared = backtest(nf, DF, 96)
    assert sum(len(call.args[0].target) for call in solves.call_args_list) < 12
    alone = backtest(
        fit(MODES[0].regression(h=H, futr_exog_list=["x"], history_size=ROWS), DF[:-120], "h"),
        DF,
        96,
    )
    assert mae(shared) < 1.05 * mae(alone)
    widths = [np.diff(values(x)[:, 1:]).reshape(-1, H).mean(0) for x in (shared, alone)]
    np.testing.assert_allclose(*widths, rtol=0.15)


def test_a_shift_within_the_day_is_followed(nf):
    shifted = DF.assign(y=DF["y"] + 40 * (DF.index >= ROWS - 17))
    assert mae(backtest(nf, shifted, 8)) < 3


def test_threads_and_the_batch_size_change_nothing():
    df = dated(frame(20 + noise(70, 60)))
    nf = fit(MODES[0].tiny(linear_share=None), df, "D")
    expected, small = nf.predict(level=[80]), deepcopy(nf)
    small.models[0].inference_windows_batch_size = 9
    torch.set_num_threads(3)
    try:
        found = [each.predict(level=[80]) for each in (nf, small)]
        assert torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(1)
    for each in found:
        assert_same(each, expected, 1e-3)
