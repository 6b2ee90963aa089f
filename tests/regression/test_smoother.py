"""One short series: the linear path starts from a level, a trend and a season."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import toeplitz

from nf_timexer.layers.gaps import fill_gaps
from nf_timexer.regression.smoother import GUESSES
from tests.helpers import MODES, H, assert_same, backtest, fit, frame, mae, noise, values

TIMEXER = MODES[0]


def growing(period, rows):
    """A steady rise and a jagged season, under noise."""
    time = np.arange(rows)
    return 0.1 * time + 2 * noise(period, seed=period)[time % period] + 0.3 * noise(rows)


@given(st.sampled_from(GUESSES), st.integers(1, 30), st.integers(0, 2**32 - 1))
def test_gaps_are_filled_with_their_conditional_mean(guess, period, seed):
    rng, covariances = np.random.default_rng(seed), guess.covariances(period, 20)
    missing = rng.random((40, 20)) < rng.random((40, 1))
    known = rng.normal(size=missing.shape) * ~missing
    filled = fill_gaps(torch.tensor(known), torch.tensor(missing), covariances).numpy()
    matrix = toeplitz(covariances)
    for window, seen, result in zip(known, ~missing, filled, strict=True):
        assert_same(result, matrix[:, seen] @ np.linalg.solve(matrix[seen][:, seen], window[seen]))


@pytest.mark.parametrize("masked", [[1], [1, 2, 3], [12], range(30, 99)], ids=str)
def test_gaps_that_training_never_had_hardly_move_a_rising_forecast(masked):
    df = frame(growing(12, 90) + 0.4 * np.arange(90))
    nf = fit(TIMEXER.tiny(input_size=60, linear_share=0.99), df)
    gappy = df.assign(available_mask=1.0 * ~(90 - df["ds"]).isin(masked))
    # The newest points lie 15 above the window's mean.
    assert_same(nf.predict(gappy), nf.predict(), 1)


@pytest.mark.parametrize("period", [4, 7, 12, 23])
def test_the_period_is_found_in_five_cycles_or_fifty_rows(period):
    rows = max(5 * period, 50)
    model = TIMEXER.tiny(input_size=rows, linear_share=0.99)
    result = backtest(model, frame(growing(period, rows + 200 + H - 1)), windows=200)
    # The noise alone gives 0.24, and a forecast without the season over 1.
    assert mae(result) < 0.36


def test_no_season_is_read_into_noise():
    nf = fit(TIMEXER.tiny(input_size=60, linear_share=0.99), frame(noise(1, 80)))
    result = nf.cross_validation(frame(noise(1, 400, seed=1)), n_windows=300, use_fitted=True)
    assert values(result).std() < 0.4


def test_the_defaults_beat_the_last_season_on_six_years_of_months(one_of_each):
    y = growing(12, 72 + 18)
    result = backtest(one_of_each.default(1, h=12), frame(y), windows=7)
    assert mae(result) < 0.5 * np.abs(y[12:] - y[:-12]).mean()


def test_a_clear_lead_of_the_network_counts_on_few_rows_too():
    x = noise(1, 100 + H)
    df = frame(x[:, :-H] + 0.1 * noise(1, 100, seed=1), lead=x[:, H:])
    nf = fit(TIMEXER.default(hist_exog_list=["lead"]), df)
    assert nf.models[0].linear_path.share <= 0.3


@pytest.mark.parametrize("y", [[3, 5], [3, 5, 4], [2] * 9, [0] * 20 + [1]], ids=len)
def test_next_to_no_data_gives_a_forecast_near_it(y):
    nf = fit(TIMEXER.tiny(linear_share=0.99), frame(np.array(y, float)))
    assert np.abs(values(nf.predict()) - y[-1]).max() <= 3 * np.ptp(y)
