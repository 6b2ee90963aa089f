"""Which values are codes for a gap, and which series have a floor."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from nf_timexer.data.codes import without_codes
from nf_timexer.data.signs import Signs
from nf_timexer.data.table import Cutoffs, Table
from tests.helpers import BLENDED, fit, frame, noise, values

ROWS = np.arange(700)


def ignored(y, periods=(7,), x=None):
    covariates = None if x is None else torch.tensor(x, dtype=torch.float64)[None]
    return np.flatnonzero(without_codes(torch.tensor(y), periods, covariates).isnan()).tolist()


def idling(peaks):
    return np.where(peaks != 0, peaks, 1 + 0.01 * noise(len(ROWS)))


@pytest.mark.parametrize(
    "codes",
    [
        {9: -9999},
        {9: 99999, 300: 99999},
        dict.fromkeys(range(600, 700), -999),
        {5: -999, 80: -9999},
    ],
    ids=["one", "two", "an outage", "two codes"],
)
def test_a_code_is_read_as_a_gap(codes):
    assert ignored(idling(np.array([codes.get(row, 0) for row in ROWS]))) == list(codes)


def test_a_code_is_found_among_zeros_and_beside_real_peaks():
    y = 400.0 * (noise(700) > 1) * (1 + 0.1 * noise(700, seed=1))
    y[77] = 999_999
    assert ignored(y) == [77]


@pytest.mark.parametrize(
    ("peaks", "period"),
    [
        (500.0 * (ROWS % 100 == 3), 100),
        (500.0 * np.isin(ROWS, [40, 405]), 365.25),
        (500.0 * (noise(700, seed=1) > 1), 7),
        ((500 + noise(700)) * (noise(700, seed=1) > 2.3), 7),
        ((500 + noise(700)) * (ROWS > 697), 7),
    ],
    ids=["with the clock", "once a year", "frequent", "rare but varied", "a jump"],
)
def test_real_peaks_stay(peaks, period):
    assert ignored(idling(peaks), [period]) == []


def test_a_peak_that_a_covariate_explains_stays():
    assert ignored(idling(500.0 * (ROWS == 50)), x=ROWS == 50) == []


@given(st.integers(0, 10_000), st.floats(0.1, 1.5), st.floats(0, 0.95))
def test_skewed_and_intermittent_series_lose_nothing(seed, skew, zeros):
    rng = np.random.default_rng(seed)
    assert ignored(rng.lognormal(3, skew, 700) * (rng.random(700) > zeros)) == []


def has_floor(y, rows=0):
    signs = Signs(Table(np.array([0, len(y)]), "y", {"y": np.asarray(y, float)}))
    return signs.floor(Cutoffs(np.array([[0]]), np.array([[len(y)]])), rows).item() == 0


def test_refunds_leave_the_floor_and_a_negative_spell_lifts_it():
    def sales(*negative):
        return np.where(np.isin(ROWS, negative), -1.0 - ROWS, 100)

    assert has_floor(sales(699)) and has_floor(sales(3, 200, 201, 650))
    assert not has_floor(sales(10, 11, 12), rows=100)
    assert not has_floor(sales(*range(0, 700, 30)))
    assert not has_floor(sales(5, 96, 188, 278))  # a quarterly payment
    lately = sales(610, 613, 640, 660, 668, 690)
    assert has_floor(lately) and not has_floor(lately, rows=100)


def test_a_refund_leaves_closed_days_at_zero():
    y = 600.0 * (ROWS % 7 != 2) * (1 + 0.1 * noise(700))
    y[350] = -5
    with pytest.warns(UserWarning, match="'s00000'.* read as refunds"):
        forecast = values(fit(BLENDED[0].tiny(), frame(y)).predict(level=[80]))
    assert np.abs(forecast[2]).max() < 0.5 and forecast[[0, 1, 3]].min() > 400
