"""The backtest by which trials and ensemble weights are compared."""

import numpy as np
import pytest
from neuralforecast.losses.pytorch import MAE, MASE, MQLoss, sCRPS

from nf_timexer.data.summary import Split
from nf_timexer.data.table import Table
from nf_timexer.inference.backtest import Backtest
from tests.helpers import H, noise


def table(y):
    return Table(np.arange(len(y) + 1) * y.shape[1], "y", {"y": y.ravel()})


def knowing(error):
    """A forecaster that reads the answer, and gets it wrong by this much."""

    def forecast(data, cutoffs, quantiles):
        actual = data.columns["y"].take(cutoffs.rows[..., None] + np.arange(H), mode="clip")
        return np.nan_to_num(actual + error)[..., None].repeat(1 + len(quantiles), -1)

    return forecast


@pytest.mark.parametrize("joint", [False, True])
@pytest.mark.parametrize("loss", [None, MAE(), MASE(1), MQLoss(level=[80]), sCRPS()], ids=repr)
def test_the_score_is_in_proportion_to_the_error(loss, joint):
    data = table(np.where(noise(3, 100, seed=1) > 1, np.nan, 5 + noise(3, 100)))
    backtest = Backtest(data, H, joint, Split(30), loss)
    none, one, two = (backtest.score(backtest.run(knowing(x), data)) for x in (0, 1, 2))
    assert none == 0 < one and two == pytest.approx(2 * one)


@pytest.mark.parametrize("to_the_end", [False, True])
def test_the_validation_rows_alone_are_scored(to_the_end):
    data = table(np.tile(np.arange(100.0), (3, 1)))
    backtest = Backtest(data, H, False, Split(20, 10), MAE(), to_the_end)
    assert backtest.actual[backtest.weight > 0].unique().tolist() == list(range(70, 90))


def test_by_default_a_large_series_counts_no_more_than_a_small_one():
    y = noise(2, 100)
    scores = []
    for data in (table(y), table(y * [[1], [1000]])):
        backtest = Backtest(data, H, False, Split(30))
        scores.append(backtest.score(np.zeros((len(backtest), 1, H, 9))))
    assert scores[0] == pytest.approx(scores[1])
