"""The regression's side of a forecast, and the floor under both sides."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from nf_timexer.config.settings import Config
from nf_timexer.data.long_history import LongHistory
from nf_timexer.data.panel import Panel
from nf_timexer.data.table import Cutoffs
from nf_timexer.inference.predictor import Predictor
from nf_timexer.regression import forecast

# Histories are regressed about this many rows at a time, so that their columns stay in cache.
ROWS_AT_ONCE = 16_000
# The regression's mean is that of these quantiles.
GRID = [(i + 0.5) / 40 for i in range(40)]
# The interval by whose width the two sides are compared.
GAUGE = (0.1, 0.9)

# The regression's forecasts of the same windows of the same table, by all else that they depend on.
# Models that differ only in their networks share them.
Regressions = dict[str, Tensor]


def adapts(predictor: Predictor) -> bool:
    """Whether each window has a weight of its own. `mixed` then needs `GAUGE` as last columns."""
    plan, fixed = predictor.plan, predictor.config.training.linear_share
    return bool(plan.ensemble_weight) and plan.learns_quantiles and fixed is None


def mixed(
    network: Tensor,
    predictor: Predictor,
    panel: Panel,
    cutoffs: Cutoffs,
    quantiles: Sequence[float] | None,
    regressions: Regressions,
) -> Tensor:
    """The network's `B N h Q` columns, moved towards the regression's by the ensemble weight."""
    readout, weight = predictor.readout(), predictor.plan.ensemble_weight
    is_distribution = predictor.loss.is_distribution_output
    levels = [0.5] if is_distribution else [x for x in readout.column_levels(quantiles) if x]
    h, layout = (
        network.shape[2],
        replace(panel.layout, input_size=0, exog_input_size=0, series_ids=()),
    )
    key = repr((layout, predictor.plan.seasons, predictor.config.allow_negative, levels, h))
    if key not in regressions:
        regressions[key] = regression_quantiles(predictor, panel, cutoffs, levels or GRID, h)
    regression = regressions[key]
    regression = (regression if levels else regression.mean(-1, keepdim=True)).to(network)
    # Where a history has no observation, the regression has nothing to say.
    if is_distribution:  # it keeps its shape
        shift = weight * (regression - network[..., :1]).nan_to_num()
        network[..., readout.located_columns(quantiles)] += shift
        return network
    regression = regression.where(regression == regression, network)
    if adapts(predictor):
        weight = _favouring_the_surer(weight, network, regression, panel.layout.h)
        network, regression = network[..., : -len(GAUGE)], regression[..., : -len(GAUGE)]
    # The regression alone can expect exactly zero, as on a day that a shop is closed.
    return network.lerp(regression, weight).masked_fill(regression == 0, 0)


def _favouring_the_surer(weight: float, network: Tensor, regression: Tensor, h: int) -> Any:
    """`B N 1 1`: each side's weight is divided by the width of its interval.

    An effect that one side alone has grasped would otherwise be diluted by the other.
    """
    network_width, regression_width = (
        (side[:, :, :h, -1:] - side[:, :, :h, -2:-1]).mean(2, keepdim=True)
        for side in (network, regression)
    )
    odds = weight * network_width
    # A network that has seen no change at all has no scale, which is not certainty.
    return (odds / (odds + (1 - weight) * regression_width)).where(odds > 0, weight)


def regression_quantiles(
    predictor: Predictor,
    panel: Panel,
    cutoffs: Cutoffs,
    levels: Sequence[float],
    h: int,
    seasonal: bool = True,
) -> Tensor:
    """`B N h Q`, in the target's unit."""
    seasons, wanted = predictor.plan.seasons, torch.tensor(levels)
    history = LongHistory(panel, seasons, _has_true_zero(predictor.config, panel))
    options: dict[str, Any] = {
        "has_true_zero": _has_true_zero(predictor.config, panel),
        "seasonal": seasonal,
    }
    single = Cutoffs(cutoffs.series.reshape(-1, 1), cutoffs.rows.reshape(-1, 1))
    longest = history.rows(single)
    parts = []
    for part in single.split(max(ROWS_AT_ONCE // (longest + h + 100), 1)):
        parts.append(forecast.forecast(history.gather(part, h), seasons, 0, seasonal).quantiles(wanted))
    return torch.cat(parts).unflatten(0, cutoffs.rows.shape)


def _has_true_zero(config: Config, panel: Panel) -> bool:
    return panel.table.has_true_zero and not config.allow_negative


def has_floor(config: Config, panel: Panel, cutoffs: Cutoffs) -> Tensor:
    """`B N`: whether nothing below zero was observed before each cutoff, nor is allowed."""
    if not _has_true_zero(config, panel):
        return torch.zeros(cutoffs.rows.shape, dtype=torch.bool)
    negatives = np.append(np.flatnonzero(panel.values[0] < 0), len(panel.values[0]))
    first = negatives[negatives.searchsorted(panel.starts)].clip(max=panel.ends)
    return torch.from_numpy(
        first[cutoffs.series] >= np.minimum(cutoffs.rows, panel.ends[cutoffs.series])
    )
