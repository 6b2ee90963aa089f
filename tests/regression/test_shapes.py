"""No ordinary series gets a silly forecast. Only the network and the check's windows are cut."""

import numpy as np
import pytest

from benchmarks.generated import KINDS, draw
from benchmarks.shapes import error_ratio
from nf_timexer import TimeXer


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", KINDS)
def test_the_forecast_is_close_to_the_simple_method(kind, monkeypatch):
    monkeypatch.setattr("nf_timexer.training.check.WINDOWS", 24)
    quick = {"hidden_size": 8, "max_steps": 10}
    assert np.median([error_ratio(TimeXer, draw(kind, seed), **quick) for seed in range(3)]) < 1.5
