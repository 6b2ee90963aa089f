"""The copula gives standard normal scores with the correlations that it describes."""

import numpy as np
import pandas as pd

from nf_timexer.outputs.dependence import Copula, Dependence
from tests.helpers import assert_same

WHITE, WALK = (1, 0, 0, 0, 0, 0), (0, 0, 0, 0, 1, 0)


def scores(dependence, ids, h, lags=0, count=4000, **static):
    lags, rng = np.broadcast_to(lags, len(ids)), np.random.default_rng(0)
    copula = Copula(dependence, ids, pd.DataFrame(static), lags, h, count, rng)
    return copula.scores(np.arange(len(ids)))


def test_the_steps_of_a_random_walk():
    (found,), steps = scores(Dependence(WALK, WALK), ["a"], 6), np.arange(1, 7)
    expected = np.minimum.outer(steps, steps) / np.sqrt(np.outer(steps, steps))
    assert_same(np.cov(found.T), expected, 0.08)


def test_a_new_series_gets_the_usual_loadings_and_its_groups_share():
    dependence = Dependence(WHITE, WHITE, (0.5,), {"a": (-0.6,)}, (("shop", 0.4),))
    found = scores(dependence, list("abcd"), 4, shop=["x", "y", "y", None]).reshape(4, -1)
    expected = [[1, -0.3, -0.3, -0.3], [-0.3, 1, 0.65, 0.25], [-0.3, 0.65, 1, 0.25]]
    assert_same(np.cov(found)[:3], expected, 0.05)


def test_series_that_end_on_different_dates_share_the_shock_of_a_date():
    latest, behind = scores(Dependence(WHITE, WHITE, (1.0,)), ["a", "b"], 5, [0, 2], 10)
    assert_same(behind[:, 2:], latest[:, :3])


def test_many_independent_series_have_a_total_that_is_narrow_and_centred():
    total = scores(Dependence(usual_loadings=(0.0,)), ["a"] * 10_000, 2, count=300).sum(0) / 100
    assert abs(total.mean()) < 0.2 and 0.85 < total.std() < 1.15
