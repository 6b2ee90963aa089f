"""The backtest by which trials and ensemble weights are compared."""

import numpy as np
import pytest
from neuralforecast.losses.pytorch import MAE, MASE, MQLoss, sCRPS

from nf_timexer.data.summary import Split
from nf_timexer.data.table import Table
from nf_timexer.inference.backtest import sampled_cutoffs
from nf_timexer.search.validation import backtest
from tests.helpers import H, noise


def table(y):
    return Table(np.arange(len(y) + 1) * y.shape[1], "y", {"y": y.ravel()})


@pytest.mark.parametrize("joint", [False, True])
@pytest.mark.parametrize("loss", [None, MAE(), MASE(1), MQLoss(level=[80]), sCRPS()], ids=repr)
def test_the_score_is_in_proportion_to_the_error(loss, joint):
    data = table(np.where(noise(3, 100, seed=1) > 1, np.nan, 5 + noise(3, 100)))
    windows = backtest(data, H, joint, Split(30), loss)
    actual = windows.actual.numpy()[..., None].repeat(max(len(windows.quantiles), 1), -1)
    none, one, two = (windows.score(actual + error) for error in (0, 1, 2))
    assert none == 0 < one and two == pytest.approx(2 * one)


def test_the_validation_rows_alone_are_scored():
    windows = backtest(table(np.tile(np.arange(100.0), (3, 1))), H, False, Split(20, 10), MAE())
    assert windows.actual[windows.weight > 0].unique().tolist() == list(range(70, 90))


def test_a_horizon_may_run_past_the_validation_rows():
    cutoffs = sampled_cutoffs(table(np.zeros((1, 100))), False, Split(20, 10), least_steps=1)
    assert cutoffs.rows.ravel().tolist() == list(range(70, 90))


def test_by_default_a_large_series_counts_no_more_than_a_small_one():
    y, scores = noise(2, 100), []
    for data in (table(y), table(y * [[1], [1000]])):
        windows = backtest(data, H, False, Split(30), None)
        scores.append(windows.score(np.zeros((len(windows), 1, H, 9))))
    assert scores[0] == pytest.approx(scores[1])
