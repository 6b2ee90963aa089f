"""NeuralForecast's sampling of paths from quantiles."""

import warnings
from typing import Any

import numpy as np
from neuralforecast.utils import sample_from_quantiles


def draw_paths(*arguments: Any, **keywords: Any) -> np.ndarray:
    with warnings.catch_warnings():
        # It makes torch warn of a slow copy, which a user can do nothing about.
        warnings.filterwarnings("ignore", ".*searchsorted.*non-contiguous")
        return sample_from_quantiles(*arguments, **keywords)
