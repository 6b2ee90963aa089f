"""Seasons that are found from the data, where there are no dates."""

import numpy as np
import pytest
import torch

from nf_timexer.regression.spectrum import find_seasons
from tests.helpers import noise


def periods(y):
    return [round(season.period) for season in find_seasons(torch.tensor(y)[None])]


@pytest.mark.parametrize("period", [4, 12, 24, 48, 96])
def test_a_repeating_shape_is_found_at_its_own_length(period):
    shape = noise(period, seed=period).cumsum()
    assert periods(np.resize(3 * shape, 30 * period) + noise(30 * period)) == [period]


def test_a_strong_week_wins_over_years_of_holidays():
    day = np.arange(4000)
    holiday = np.isin(day % 365, [0, 1, 184, 358, 359])
    assert periods(12.0 * (day % 7 < 5) - 6 * holiday + 0.5 * noise(4000)) == [7, 365, 30]


def test_a_random_walk_has_no_season():
    assert periods(noise(500).cumsum()) == []
