"""`simulate`: sample paths through each model's quantiles."""

from collections.abc import Sequence

import numpy as np
from neuralforecast.utils import DEFAULT_QUANTILE_GRID

from nf_timexer._neuralforecast.container import FIXED_QUANTILES
from nf_timexer.core.forecasting import Forecasts, has_point_loss
from nf_timexer.core.named_models import NamedModel
from nf_timexer.outputs.paths import draw_paths


def sample_paths(
    forecasts: Forecasts,
    entry: NamedModel,
    count: int,
    quantiles: Sequence[float],
    seed: int | None,
    method: str,
) -> np.ndarray:
    """`paths, series, h`."""
    if entry.gives_quantiles or (forecasts.state.conformal and has_point_loss(entry)):
        grid = np.array(quantiles or DEFAULT_QUANTILE_GRID)
        values = forecasts.with_quantiles(entry, grid.tolist())[..., 1 : len(grid) + 1]
    elif isinstance(entry.loss, FIXED_QUANTILES):
        grid, values = np.sort(entry.loss.quantiles.tolist()), np.sort(forecasts.of(entry))
    else:
        raise ValueError(
            f"{entry.name} has the point loss {type(entry.loss).__name__}. To simulate, pass "
            "prediction_intervals to fit, or train with MQLoss."
        )
    paths = draw_paths(grid, np.ascontiguousarray(values), forecasts.table, count, seed, method)
    return paths.swapaxes(0, 1)
