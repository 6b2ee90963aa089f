"""NeuralForecast's sampling of paths through quantiles."""

import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd
from neuralforecast.tsdataset import TimeSeriesDataset
from neuralforecast.utils import sample_from_quantiles

from nf_timexer.data.table import Table


def draw_paths(
    quantiles: Sequence[float] | np.ndarray,
    values: np.ndarray,
    table: Table,
    count: int,
    seed: int | None,
    method: str,
) -> np.ndarray:
    """`series paths h`, through the `values` of some quantiles."""
    target = table.columns[table.target].astype(float)
    # Only its changes count, and float32 may not hold them beside its level.
    target -= np.repeat(np.fmin.reduceat(target, table.indptr[:-1]), table.lengths)
    history = TimeSeriesDataset(target[:, None], pd.Index([table.target]), table.indptr, 0)
    with warnings.catch_warnings():
        # It makes torch warn of a slow copy, which a user can do nothing about.
        warnings.filterwarnings("ignore", ".*searchsorted.*non-contiguous")
        return sample_from_quantiles(quantiles, values, history, count, seed, method)
