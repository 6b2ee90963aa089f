"""Forecasting, without a trainer: building and running one costs more than a small forecast."""

import warnings
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from nf_timexer.data.batch import Batch
from nf_timexer.data.panel import Panel
from nf_timexer.data.scaling import Scaler
from nf_timexer.data.table import Cutoffs, Table
from nf_timexer.inference.ensemble import GAUGE, Regressions, adapts, has_floor, mixed
from nf_timexer.inference.predictor import Predictor


def forecast(
    predictor: Predictor,
    table: Table,
    cutoffs: Cutoffs,
    quantiles: Sequence[float] | None,
    h: int,
    regressions: Regressions | None = None,
) -> np.ndarray:
    """`B N h Q`, in the unit and the precision of the target."""
    for quantile in quantiles or []:
        if not 0 < quantile < 1:
            raise ValueError(
                f"Quantiles must lie between 0 and 1, and levels below 100; got {quantiles}."
            )
    panel = Panel(table, predictor.plan.layout)
    _warn_of_empty_series(panel, cutoffs)
    return forecast_panel(predictor, panel, cutoffs, quantiles, h, regressions)


def forecast_panel(
    predictor: Predictor,
    panel: Panel,
    cutoffs: Cutoffs,
    quantiles: Sequence[float] | None,
    h: int,
    regressions: Regressions | None = None,
) -> np.ndarray:
    scaler = predictor.scaler()
    asked = [*(quantiles or []), *GAUGE] if adapts(predictor) else quantiles
    with torch.inference_mode():
        parts = [
            torch.cat(list(_blocks(predictor, scaler, panel, part, asked, h)), 2)[:, :, :h]
            for part in cutoffs.split(predictor.inference_batch_size(len(panel)))
        ]
        columns = torch.cat(parts)
        if predictor.plan.ensemble_weight:
            columns = mixed(
                columns,
                predictor,
                panel,
                cutoffs,
                asked,
                {} if regressions is None else regressions,
            )
        forecasts = _floored(columns, predictor, panel, cutoffs, quantiles).numpy()
    if not np.isfinite(forecasts).all():
        raise ValueError(
            "The model gave forecasts that are not finite. Look for extreme values in the data, "
            "or fit again with a lower learning_rate."
        )
    return forecasts


def _floored(
    columns: Tensor,
    predictor: Predictor,
    panel: Panel,
    cutoffs: Cutoffs,
    quantiles: Sequence[float] | None,
) -> Tensor:
    readout, floored = predictor.readout(), has_floor(predictor.config, panel, cutoffs)
    if floored.any():
        floor = torch.where(floored, 0.0, -torch.inf)[..., None, None]
        columns[..., : len(readout.column_levels(quantiles))].clamp_(min=floor)
    return columns


def _blocks(
    predictor: Predictor,
    scaler: Scaler,
    panel: Panel,
    cutoffs: Cutoffs,
    quantiles: Sequence[float] | None,
    h: int,
) -> Iterator[Tensor]:
    """The model's own horizon, then further ones that take the median so far for history."""
    layout, readout = panel.layout, predictor.readout()
    medians: list[Tensor] = []
    for start in range(0, h, layout.h):
        batch = _batch(scaler, panel, cutoffs, medians).to(predictor.device)
        block = predictor.forecast(batch, quantiles).cpu().to(batch.origin.dtype)
        if block.dtype == torch.float64:
            block[..., readout.located_columns(quantiles)] += batch.origin.unsqueeze(-1)
        yield block
        if start + layout.h < h:
            median = predictor.forecast(batch, [0.5])[..., int(readout.gives_quantiles)]
            medians.append(median.cpu() + batch.origin)


def _batch(scaler: Scaler, panel: Panel, cutoffs: Cutoffs, medians: list[Tensor]) -> Batch:
    if not medians:
        return scaler.to_forecast(panel, cutoffs)
    fed_back = torch.cat(medians, 2).numpy()
    moved = cutoffs._replace(rows=cutoffs.rows + fed_back.shape[2])
    rows = panel.gather(moved, forecasting=True, latest=fed_back)
    return scaler(rows, partial(panel.history_statistics, cutoffs))


def _warn_of_empty_series(panel: Panel, cutoffs: Cutoffs) -> None:
    empty = np.logical_and.reduceat(np.isnan(panel.values[0]), panel.starts)
    if len(series := np.unique(cutoffs.series[empty[cutoffs.series]])):
        warnings.warn(
            f"Series {panel.table.named(series)} have no observed target, so their forecast is a "
            "guess from the level of the training data.",
            stacklevel=2,
        )
