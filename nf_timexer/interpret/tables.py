"""Labels recorded weights with ids, column names and times."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from nf_timexer.data.layout import Layout
from nf_timexer.layers.patching import PatchGrid

OTHER_SERIES = "(other series)"
GLOBAL_TOKEN = "global"


def label(
    found: dict[str, np.ndarray],
    layout: Layout,
    grid: PatchGrid,
    target: str,
    ids: pd.Index,
    chosen: np.ndarray,
    times_at: Callable[[int], pd.Series],
) -> list[pd.DataFrame]:
    """The frames of covariates, patches, series and gates."""
    own_ids = ids[chosen]
    nothing = np.empty((len(chosen), 0, 0, 0), np.float32)
    covariates, names, between = nothing, [], found.get("series", nothing)
    if "variates" in found:
        shared, own = np.split(found["variates"], [len(ids) if layout.joint else 1], -1)
        itself = shared[np.arange(len(chosen)), ..., chosen if layout.joint else 0][..., None]
        parts, names = [itself, own], [target, *layout.channels, *layout.static]
        if layout.joint:
            between = shared / shared.sum(-1, keepdims=True)
            parts.append(shared.sum(-1, keepdims=True) - itself)
            names.append(OTHER_SERIES)
        covariates = np.concatenate(parts, -1)

    gates = {
        kind.removesuffix(" gate"): x.mean((1, 2))
        for kind, x in found.items()
        if kind.endswith(" gate")
    }
    return [
        _by_head(covariates, own_ids, covariate=[str(name) for name in names]),
        _patches(found["patches"], grid, own_ids, times_at),
        _by_head(between, own_ids, source=ids[: between.shape[-1]]),
        _tidy(np.array(list(gates.values())).T, {ids.name: own_ids, "gate": list(gates)}),
    ]


def _patches(
    weights: np.ndarray, grid: PatchGrid, ids: pd.Index, times_at: Callable[[int], pd.Series]
) -> pd.DataFrame:
    offsets = [i * grid.stride - grid.padding - grid.lookback for i in range(grid.count)]
    count = weights.shape[-1]
    names = [*(f"{offset:+d}" for offset in offsets), GLOBAL_TOKEN][:count]
    frame = _by_head(weights, ids, query=names, key=names)
    starts = pd.concat(map(times_at, offsets)).convert_dtypes().array  # patch by patch
    series, _, _, query, key = np.unravel_index(np.arange(weights.size), weights.shape)
    for column, patch in [("query_start", query), ("key_start", key)]:
        positions = np.where(patch < grid.count, patch * len(ids) + series, -1)
        frame.insert(frame.shape[1] - 1, column, starts.take(positions, allow_fill=True))
    return frame


def _by_head(weights: np.ndarray, ids: pd.Index, **axes: Any) -> pd.DataFrame:
    layers, heads = weights.shape[1:3]
    return _tidy(weights, {ids.name: ids, "layer": range(layers), "head": range(heads), **axes})


def _tidy(weights: np.ndarray, axes: dict[Any, Any]) -> pd.DataFrame:
    index = pd.MultiIndex.from_product(list(axes.values()), names=list(axes))
    return index.to_frame(index=False).assign(weight=weights.ravel())
