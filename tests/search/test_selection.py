"""Which trials are averaged, on forecasts that are made up for the purpose."""

import numpy as np
import pytest
from neuralforecast.losses.pytorch import MAE

from nf_timexer.data.summary import Split
from nf_timexer.data.table import Table
from nf_timexer.search.selection import select
from nf_timexer.search.trials import Outcome
from nf_timexer.search.validation import backtest
from tests.helpers import H, noise

BACKTEST = backtest(
    Table(np.array([0, 400]), "y", {"y": np.zeros(400)}), H, False, Split(200), MAE()
)
SHAPE = (len(BACKTEST), 1, H, 1)


def chosen(errors, from_defaults=True, most=4, configs=None):
    outcomes = [
        Outcome(config, "finished", BACKTEST.score(error), 1.0, error)
        for error, config in zip(errors, configs or [{}] * len(errors), strict=True)
    ]
    return select("Auto", outcomes, BACKTEST, most, from_defaults)


@pytest.mark.parametrize("from_defaults", [True, False])
def test_trials_that_err_apart_are_averaged_and_a_poor_one_is_left_out(from_defaults):
    errors = [size * noise(*SHAPE, seed=seed) for seed, size in enumerate([1, 1, 10, 1, 1])]
    selection = chosen(errors, from_defaults)
    assert selection.weights == dict.fromkeys([0, 1, 3, 4], 0.25)
    assert selection.loss == pytest.approx(BACKTEST.score(errors[0]) / 2, rel=0.1)
    assert selection.summary().startswith("The average of trials 0, 1, 3 and 4")
    assert selection.frame()["loss"].idxmin() == next(iter(selection.weights))


@pytest.mark.parametrize("most", [1, 4])
def test_a_trial_that_was_lucky_once_does_not_replace_the_defaults(most):
    usual = np.ones(SHAPE)
    lucky = np.where(BACKTEST.groups[..., None, None] == 0, 0, 1.1 * usual)
    assert BACKTEST.score(lucky) < BACKTEST.score(usual)
    assert chosen([usual, lucky], most=most).weights == {0: 1}
    assert "defaults, so they are kept" in chosen([usual, lucky], most=most).summary()
    assert chosen([usual, lucky], from_defaults=False, most=1).weights == {1: 1}


@pytest.mark.parametrize(("most", "weights"), [(1, {1: 1}), (4, {1: 0.75, 0: 0.25})])
def test_a_trial_that_is_better_throughout_takes_most_of_the_weight(most, weights):
    assert chosen([np.ones(SHAPE), np.full(SHAPE, 0.9)], most=most).weights == weights


def test_trials_with_other_covariates_are_not_averaged():
    errors = [noise(*SHAPE, seed=seed) for seed in range(2)]
    configs = [{"hist_exog_list": ["price"]}, {"hist_exog_list": []}]
    assert len(chosen(errors, from_defaults=False, configs=configs).weights) == 1
