"""The regression against closed forms."""

import numpy as np
import pytest
import torch
from scipy.linalg import toeplitz
from scipy.signal import lfilter

from nf_timexer.regression.design import Design, Group
from nf_timexer.regression.forecast import forecast
from nf_timexer.regression.history import History
from nf_timexer.regression.priors import PRIORS, Hyperprior
from nf_timexer.regression.ridge import Whitening, evidence_updates, ridge
from nf_timexer.regression.sizes import Regression
from tests.helpers import noise

ROWS = 200
X, VARIANCES = noise(5, ROWS), np.array([0.01, 0.1, 1, 10, 100])


def tensor(values):
    return torch.tensor(np.array(values), dtype=torch.float32)[None]


def weighting(weights):
    return Whitening.of(tensor(weights), tensor([0]), tensor([0]))


def history(y, h=4, nonnegative=False):
    none = torch.zeros(1, 0, len(y) + h)
    return History(
        torch.tensor(y)[None],
        none,
        torch.zeros(1, 0, 2, 0),
        none[..., :-h],
        none,
        torch.tensor([[nonnegative]]),
        torch.arange(1.0 - len(y), h + 1),
    )


@pytest.mark.parametrize("ar", [0.0, 0.8])
def test_the_posterior_is_that_of_generalised_ridge_regression(ar):
    y = np.arange(5) @ X + lfilter([1], [1, -ar], noise(ROWS, seed=1))
    inverse = np.linalg.inv(toeplitz(ar ** np.arange(ROWS)) / (1 - ar**2))
    covariance = np.linalg.inv(X @ inverse @ X.T + np.diag(1 / VARIANCES))

    correlation = tensor(np.r_[0, np.full(ROWS - 1, ar)])
    whitening = Whitening.of(torch.ones(1, ROWS), correlation, tensor([ar]))
    found = ridge(*whitening.normal_equations(tensor(X), tensor([y])), tensor(VARIANCES))
    np.testing.assert_allclose(found[0][0], covariance @ X @ inverse @ y, atol=1e-4)
    np.testing.assert_allclose(found[1][0], covariance, atol=1e-6)


def test_a_weight_of_two_is_a_row_that_occurs_twice():
    y, weights = noise(1, ROWS, seed=1), 1 + (np.arange(ROWS) < 50)
    equations = weighting(weights).normal_equations(tensor(X), tensor(y))
    twice, target = X.repeat(weights, 1), y[0].repeat(weights)
    expected = np.linalg.solve(twice @ twice.T + np.diag(1 / VARIANCES), twice @ target)
    np.testing.assert_allclose(ridge(*equations, tensor(VARIANCES))[0][0], expected, atol=1e-5)


def test_the_priors_adapt_to_what_matters_and_the_noise_is_found():
    y = 3 * X[0] + 0.5 * noise(ROWS, seed=1)
    design = Design([Group("columns", tensor(X), 1.0, Hyperprior(1e6, 0.01))], 1)
    rows, equal = tensor([ROWS]), weighting(np.ones(ROWS))
    fit = evidence_updates(design, tensor(y), equal, rows, design.variances, 8, PRIORS)
    assert float(fit.noise) == pytest.approx(0.25, rel=0.25)
    assert float(fit.variances[0, 0] * fit.noise) == pytest.approx(9, rel=0.1)
    assert fit.variances[0, 1:].max() < 0.1


def test_a_solve_that_fails_says_so():
    with pytest.raises(ValueError, match="regression could not be solved"):
        ridge(-torch.eye(2)[None], torch.ones(1, 1, 2), torch.full((1, 2), 10.0))


@pytest.mark.parametrize("ar", [0.0, 0.5, 0.8])
def test_the_ar_coefficient_is_recovered(ar):
    y = lfilter([1], [1, -ar], noise(2000)).astype(np.float32)
    unshrunk = PRIORS._replace(ar_gain=1.0, ar_shift=0.0)
    assert float(Regression(history(y), (), unshrunk).ar) == pytest.approx(ar, abs=0.1)


def test_on_white_noise_the_quantiles_are_those_of_the_noise():
    levels = torch.tensor([0.1, 0.5, 0.9])
    found = [forecast(history(5 + noise(500, seed=i)), ()).quantiles(levels) for i in range(20)]
    np.testing.assert_allclose(torch.cat(found).mean((0, 1)), [3.72, 5, 6.28], atol=0.25)


@pytest.mark.parametrize("share", [0.1, 0.5, 0.95])
def test_the_probability_of_a_zero_is_about_their_share(share):
    draws = np.random.default_rng(0).random((10, 700))
    found = [forecast(history(3.0 * (row > share), nonnegative=True), ()).zero for row in draws]
    assert float(torch.cat(found).mean()) == pytest.approx(share, abs=0.04)
