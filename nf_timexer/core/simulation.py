"""`simulate`: sample paths through each model's quantiles."""

from collections.abc import Sequence

import numpy as np
from neuralforecast.utils import DEFAULT_QUANTILE_GRID

from nf_timexer._neuralforecast.container import FIXED_QUANTILES
from nf_timexer._neuralforecast.datasets import target_dataset
from nf_timexer._neuralforecast.sampling import draw_paths
from nf_timexer.core.forecasting import Forecasts, has_point_loss
from nf_timexer.core.members import Member


def sample_paths(
    forecasts: Forecasts,
    member: Member,
    count: int,
    quantiles: Sequence[float],
    seed: int | None,
    method: str,
) -> np.ndarray:
    """`paths, series, h`."""
    table = forecasts.table
    if member.gives_quantiles or (forecasts.state.conformal and has_point_loss(member)):
        grid = np.array(quantiles or DEFAULT_QUANTILE_GRID)
        values = forecasts.with_quantiles(member, grid.tolist())[..., 1 : len(grid) + 1]
    elif isinstance(member.loss, FIXED_QUANTILES):
        grid, values = np.sort(member.loss.quantiles.tolist()), np.sort(forecasts.of(member))
    else:
        raise ValueError(
            f"{member.name} has the point loss {type(member.loss).__name__}. To simulate, pass "
            "prediction_intervals to fit, or train with MQLoss."
        )
    history = target_dataset(table)
    return draw_paths(grid, np.ascontiguousarray(values), history, count, seed, method).swapaxes(
        0, 1
    )
