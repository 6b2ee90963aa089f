"""Converts NeuralForecast's data sets to our tables and back, and its windows to our rows."""

from typing import Any

import numpy as np
import torch
from einops import rearrange
from neuralforecast.tsdataset import TimeSeriesDataset
from torch import Tensor

from nf_timexer.data.layout import Layout
from nf_timexer.data.panel import Rows
from nf_timexer.data.table import MASK, MISSING_SUFFIX, Table


def as_table(dataset: TimeSeriesDataset | Table) -> Table:
    """A data set has no ids or times, and marks its gaps in columns of their own."""
    if isinstance(dataset, Table):
        return dataset
    columns = dict(zip(dataset.temporal_cols, dataset.temporal.numpy().T.copy(), strict=True))
    target, masked = dataset.temporal_cols[dataset.y_idx], ~(columns.pop(MASK) > 0)
    flagged = frozenset(n for n in columns if n != target and f"{n}{MISSING_SUFFIX}" in columns)
    for name in flagged:
        columns[name][columns[f"{name}{MISSING_SUFFIX}"] > 0] = np.nan
    columns[target][masked] = np.nan
    for name, values in columns.items():
        infinite = np.isinf(values)
        values[infinite] = np.nan
        if len(rows := np.flatnonzero(infinite & ~masked)):
            series = np.searchsorted(dataset.indptr[1:], rows[0], side="right")
            raise ValueError(
                f"Column {name!r} holds {len(rows)} values that are infinite or too large for "
                f"float32, first in row {rows[0] - dataset.indptr[series]} of series {series} "
                "(counted from 0, in sorted order). Correct them, or make them NaN."
            )
    return Table(dataset.indptr, target, columns, _static(dataset), independent=flagged)


def _static(dataset: TimeSeriesDataset) -> dict[str, np.ndarray]:
    if dataset.static is None:
        return {}
    static = dict(zip(dataset.static_cols, dataset.static.numpy().T, strict=True))
    for name, values in static.items():
        if np.isinf(values).any():
            raise ValueError(f"Static column {name!r} holds infinite values. Correct them.")
    return static


def rows_from_host(windows_batch: dict[str, Any], layout: Layout) -> Rows:
    """Reads either layout in which NeuralForecast hands windows to `forward`, on the CPU."""
    windows_batch = {key: x.cpu() for key, x in windows_batch.items() if isinstance(x, Tensor)}
    observed = torch.atleast_3d(windows_batch["insample_mask"]) > 0  # Darts' has no axis of series
    target = windows_batch["insample_y"].where(observed, torch.nan).mT
    windows, series, _ = target.shape

    def spanning(values: Tensor, ahead: int) -> Tensor:
        padding = (layout.lookback + ahead - values.shape[-1], layout.h - ahead)
        return torch.nn.functional.pad(values, padding, value=torch.nan)

    target = spanning(target, 0)
    columns: dict[str, Tensor] = {}
    hidden = target.isnan() & (torch.arange(target.shape[-1]) < layout.lookback)
    for key, names, ahead in [
        ("hist_exog", layout.hist_columns, 0),
        ("futr_exog", layout.futr_columns, layout.h),
    ]:
        if names:
            values = rearrange(
                windows_batch[key], "b c t n -> c b n t" if layout.joint else "b t c -> c b 1 t"
            )
            columns |= zip(
                names, spanning(values, ahead).masked_fill(hidden, torch.nan), strict=True
            )
    covariates = torch.stack([target, *(columns[name] for name in layout.temporal)], 2)[:, :, 1:]
    static = target[..., :0]
    if layout.static:
        static = windows_batch["stat_exog"][
            :, [layout.stat_columns.index(name) for name in layout.static]
        ]
        static = static.expand(windows, series, -1) if layout.joint else static.unsqueeze(1)
    return Rows(target, covariates, static, torch.zeros_like(target[..., -layout.h :]))
