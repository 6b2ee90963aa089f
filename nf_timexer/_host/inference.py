"""Forecasting, without a trainer: building and running one costs more than a small forecast."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from nf_timexer._host import runtime, sampling
from nf_timexer._host.panel import Cutoffs, Panel
from nf_timexer._host.scaling import Batch, Scaler


@contextmanager
def evaluating(model: Any) -> Iterator[None]:
    """Put a model on its device in evaluation mode, and leave it on the CPU as Lightning does."""
    runtime.keep_freed_memory()
    device = runtime.inference_device(model.trainer_kwargs)
    if model.training:
        model.eval()
    if device.type == "cpu" and model.device == device:
        yield
        return
    try:
        model.to(device)
        yield
    finally:
        model.cpu()


def batch_to_forecast(scaler: Scaler, panel: Panel, cutoffs: Cutoffs, held_out: int = 0) -> Batch:
    rows = panel.gather(cutoffs, held_out, forecasting=True)
    return scaler(rows, partial(panel.history_statistics, cutoffs))


def forecast(
    model: Any,
    panel: Panel,
    test_size: int,
    step_size: int,
    quantiles: Sequence[float] | None,
    h: int,
) -> np.ndarray:
    """One row for each series, cutoff and step, in that order, as the host expects."""
    _warn_of_empty_series(panel)
    # With no test rows, the one cutoff is the end of the data.
    distances = np.arange(test_size, h - 1, -step_size) if test_size else np.array([0])
    scaler, readout = model.window_scaler(), model.readout()
    parts = []
    with evaluating(model), torch.inference_mode():
        for cutoffs in sampling.rolling(panel, distances, model.inference_batch_size(len(panel))):
            blocks = []
            for start in range(0, h, model.h):
                moved = cutoffs._replace(rows=cutoffs.rows + start)
                batch = batch_to_forecast(scaler, panel, moved).to(model.device)
                output = model.outputs(batch)
                blocks.append(readout.forecast(output, batch, quantiles))
                if start + model.h < h:
                    _feed_back(panel, moved, readout.median(output, batch), len(distances))
            parts.append(torch.cat(blocks, 2)[:, :, :h].cpu())
    forecasts = torch.cat(parts)  # B N h Q
    if model.MULTIVARIATE:
        forecasts = forecasts.transpose(0, 1)
    if not forecasts.isfinite().all():
        raise ValueError(
            f"{model!r} gave forecasts that are not finite. Look for extreme values in the data, "
            "or fit again with a lower learning_rate."
        )
    return forecasts.flatten(0, 2).numpy()


def _feed_back(panel: Panel, cutoffs: Cutoffs, median: Tensor, windows: int) -> None:
    """Write a block's forecast into the panel, as history for the next block."""
    if windows > 1:
        raise ValueError("A longer h than the model's needs refit=True in a backtest.")
    rows = cutoffs.rows[..., None] + np.arange(median.shape[-1])
    panel.values[0, rows] = median.cpu().numpy()


def _warn_of_empty_series(panel: Panel) -> None:
    empty = np.flatnonzero(np.logical_and.reduceat(np.isnan(panel.values[0]), panel.starts))
    if len(empty):
        warnings.warn(
            f"Series {empty[:10].tolist()} (counted from 0, in sorted order) have no observed "
            "target, so their forecast is a guess from the level of the training data.",
            stacklevel=2,
        )
