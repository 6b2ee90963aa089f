"""Hiding the older part of training windows."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from neuralforecast.losses.pytorch import MQLoss

from nf_timexer.data.panel import Rows
from nf_timexer.training.lookback_dropout import shorten
from tests.helpers import MODES, H, backtest, fit, frame, mae, noise, same_weights, waves, weights

TIMEXER = MODES[0]


def windows(lookback, gaps=0.0):
    target = torch.randn(400, 2, lookback + H)
    target[torch.rand_like(target) < gaps] = torch.nan
    return Rows(target, torch.randn(400, 2, 3, lookback + H), torch.empty(0), torch.empty(0))


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(1, 60), st.floats(0, 1), st.floats(0, 0.99))
def test_only_an_oldest_stretch_goes_and_a_tenth_always_stays(lookback, gaps, chance):
    torch.manual_seed(0)
    rows = windows(lookback, gaps)
    before = rows.target.clone()
    shorten(rows, lookback, chance)

    hidden = rows.covariates[:, :, 0].isnan()
    assert (hidden.int().diff() <= 0).all()
    assert not hidden[..., lookback - 1 :].any()
    expected = before.masked_fill(hidden, torch.nan)
    torch.testing.assert_close(rows.target, expected, equal_nan=True)
    had, has = (x[..., :lookback].isfinite().sum(-1) for x in (before, rows.target))
    assert (10 * has >= had).all()


def test_the_chance_is_the_share_of_windows_that_are_shortened():
    torch.manual_seed(0)
    rows = windows(200)
    shorten(rows, 200, 0.3)
    assert rows.target[..., 0].isnan().float().mean() == pytest.approx(0.3, abs=0.05)


@pytest.mark.parametrize(("passes", "chance"), [(1, 0), (4, 0), (8, 0.5), (40, 0.5)])
def test_the_default_follows_the_passes_over_the_data(passes, chance):
    def fitted(**arguments):
        model = TIMEXER.tiny(max_steps=passes, windows_batch_size=50, **arguments)
        return fit(model, waves(1, 51)).models[0]

    default = fitted()
    assert default.planned_lookback_dropout == chance
    assert same_weights(weights(default), weights(fitted(lookback_dropout=chance)))
    assert not same_weights(weights(default), weights(fitted(lookback_dropout=0.9)))


def test_little_data_is_forecast_better_with_it(one_of_each):
    price = noise(3, 400, seed=1)
    df = frame(0.1 * noise(3, 400).cumsum(1) + price + 0.3 * noise(3, 400, seed=2), price=price)

    def error(**arguments):
        model = one_of_each.small(
            input_size=48, futr_exog_list=["price"], linear_share=0, **arguments
        )
        return mae(backtest(model, df, windows=300))

    assert error() < 0.95 * error(lookback_dropout=0)


def test_the_oldest_steps_are_still_learnt_where_they_pay():
    df = frame(np.tile(noise(20, 16), 5))
    nf = fit(TIMEXER.small(input_size=16, max_steps=400), df)
    assert nf.models[0].planned_lookback_dropout >= 0.5
    unseen = frame(np.tile(noise(50, 16, seed=1), 2))
    assert mae(nf.cross_validation(unseen, use_fitted=True)) < 0.4  # guessing costs 0.8


def test_intervals_cover_although_training_windows_were_shorter():
    nf = fit(TIMEXER.small(loss=MQLoss(level=[80]), input_size=32), frame(noise(3, 150)))
    result = nf.cross_validation(frame(noise(3, 600, seed=1)), n_windows=500, use_fitted=True)
    assert (
        0.75 < result["y"].between(result["TimeXer-lo-80"], result["TimeXer-hi-80"]).mean() < 0.87
    )


@pytest.mark.parametrize("value", [-0.1, 1, "half"])
def test_a_bad_chance_is_named(value):
    with pytest.raises(ValueError, match=f"lookback_dropout.*{value}"):
        TIMEXER.tiny(lookback_dropout=value)
