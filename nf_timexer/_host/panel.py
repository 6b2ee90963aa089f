"""Series held end to end, from which only the windows that are needed get copied."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from einops import rearrange
from neuralforecast.tsdataset import TimeSeriesDataset
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor

from nf_timexer._host.layout import MISSING_SUFFIX, Layout


class Cutoffs(NamedTuple):
    """Windows, each named by its series and by the first row of its horizon. Both are `B N`."""

    series: np.ndarray
    rows: np.ndarray


class Rows(NamedTuple):
    """Windows in the data's own units, with NaN wherever nothing was observed."""

    target: Tensor  # B N L+h
    covariates: Tensor  # B N C L+h
    static: Tensor  # B N S
    weight: Tensor  # B N h


class Panel:
    """The columns that a model reads, checked and with every kind of gap turned into NaN."""

    def __init__(self, dataset: TimeSeriesDataset, layout: Layout) -> None:
        self.layout = layout
        self.starts = dataset.indptr[:-1].astype(np.int64)
        self.ends = dataset.indptr[1:].astype(np.int64)
        self.names = [dataset.temporal_cols[dataset.y_idx], *layout.temporal]
        columns = dict(zip(dataset.temporal_cols, dataset.temporal.numpy().T, strict=True))
        self.masked = ~(columns["available_mask"] > 0)
        # A covariate with its own flag does not depend on the target's mask.
        self.unflagged = np.array(
            [name + MISSING_SUFFIX not in columns for name in layout.temporal], dtype=bool
        )
        self.weighted = "sample_weight" in columns
        stored = self.names + ["sample_weight"] * self.weighted

        # The margins let a window run off either end without a special case.
        self.margin = layout.lookback + layout.h
        self._padded = np.full(
            (len(stored), len(self.masked) + 2 * self.margin), np.nan, np.float32
        )
        self.values = self._padded[:, self.margin : -self.margin]
        for name, values in zip(stored, self.values, strict=True):
            values[:] = columns[name]
            if name in layout.temporal and name + MISSING_SUFFIX in columns:
                values[columns[name + MISSING_SUFFIX] > 0] = np.nan
            self._refuse_infinite(name, values)
        self.values[0, self.masked] = np.nan
        self.static = self._static_values(dataset)
        # Running sums, filled in for the few series that need them. Untouched, they take no memory.
        self._sums, self._origins = np.empty((len(self.masked), 3)), np.empty(len(self))
        self._summed = np.zeros(len(self), bool)

    def __len__(self) -> int:
        return len(self.starts)

    def _refuse_infinite(self, name: str, values: np.ndarray) -> None:
        infinite = np.isinf(values)
        if not infinite.any():
            return
        values[infinite] = np.nan
        if len(rows := np.flatnonzero(infinite & ~self.masked)):
            series = np.searchsorted(self.ends, rows[0], side="right")
            raise ValueError(
                f"Column {name!r} holds {len(rows)} values that are infinite or too large for "
                f"float32, first in row {rows[0] - self.starts[series]} of series {series} "
                "(counted from 0, in sorted order). Correct them, or make them NaN and call "
                "prepare_frame."
            )

    def _static_values(self, dataset: TimeSeriesDataset) -> np.ndarray:
        if not self.layout.static:
            return np.empty((len(self), 0), np.float32)
        if len(dataset.static) != len(self):
            raise ValueError(
                f"static_df has {len(dataset.static)} rows but the data has {len(self)} series. "
                "Rows are matched by position, so pass exactly one row for each id in df."
            )
        static = dataset.static.numpy()[:, dataset.static_cols.get_indexer(self.layout.static)]
        for name, finite in zip(self.layout.static, np.isfinite(static).all(0), strict=True):
            if not finite:
                raise ValueError(
                    f"Static column {name!r} holds infinite or missing values. Correct them."
                )
        return static

    def gather(self, cutoffs: Cutoffs, held_out: int = 0, *, forecasting: bool = False) -> Rows:
        """Copy these windows, leaving out the last `held_out` rows of every series.

        A masked row hides its covariates too, except over a horizon that is being forecast:
        whether a future target will be observed is not known at the cutoff.
        """
        lookback, count = self.layout.lookback, len(self.names)
        first = cutoffs.rows - lookback
        view = sliding_window_view(self._padded, self.margin, axis=1).transpose(1, 0, 2)
        values = view[np.clip(first + self.margin, 0, len(view) - 1)]  # B N columns L+h

        rows = first[..., None] + np.arange(self.margin)
        outside = rows < self.starts[cutoffs.series, None]
        outside |= rows >= self.ends[cutoffs.series, None] - held_out
        if outside.any():
            np.copyto(values, np.nan, where=outside[:, :, None])
        target, covariates = values[:, :, 0], values[:, :, 1:count]
        gaps = np.isnan(target)
        span = slice(lookback if forecasting else None)
        if count > 1 and gaps[..., span].any():
            hidden = gaps[:, :, None, span] & self.unflagged[:, None]
            np.copyto(covariates[..., span], np.nan, where=hidden)

        weight = (~gaps[..., lookback:]).astype(np.float32)
        if self.weighted:
            weight = np.nan_to_num(weight * values[:, :, -1, lookback:])
        return Rows(
            *map(torch.from_numpy, (target, covariates, self.static[cutoffs.series], weight))
        )

    def per_row(self, values: np.ndarray) -> np.ndarray:
        """Repeat one value a series over its rows."""
        return np.repeat(values, self.ends - self.starts)

    def training_rows(self, held_out: int) -> np.ndarray:
        """Whether each row comes before its series' last `held_out`."""
        lengths = self.ends - self.starts
        kept = np.maximum(lengths - held_out, 0)
        return np.repeat(np.tile([True, False], len(self)), np.c_[kept, lengths - kept].ravel())

    def observed_training_rows(self, held_out: int) -> np.ndarray:
        return self.training_rows(held_out) & ~np.isnan(self.values[0])

    @cached_property
    def typical_length(self) -> int:
        return int(np.median(self.ends - self.starts))

    def longest_span(self, held_out: int) -> int:
        """The most training rows that any series has, from its first observed one to its last."""
        rows = np.flatnonzero(self.observed_training_rows(held_out))
        first, stop = np.searchsorted(rows, [self.starts, self.ends])
        some = first < stop
        return int((rows[stop[some] - 1] - rows[first[some]] + 1).max(initial=0))

    def history_statistics(self, cutoffs: Cutoffs, wanted: np.ndarray) -> np.ndarray:
        """Mean and standard deviation (`2 B N`) of all that a series showed before each cutoff.

        They are NaN where it showed nothing, and where they are not `wanted`.
        """
        statistics = np.full((2, *wanted.shape), np.nan)
        wanted = wanted & (cutoffs.rows > self.starts[cutoffs.series])
        series = cutoffs.series[wanted]
        for index in np.unique(series[~self._summed[series]]):
            self._sum_up(index)
        count, total, squares = self._sums[cutoffs.rows[wanted] - 1].T
        count = np.where(count > 0, count, np.nan)
        mean = total / count
        spread = np.sqrt(np.maximum(squares / count - mean**2, 0))
        statistics[:, wanted] = self._origins[series] + mean, spread
        return statistics

    def _sum_up(self, series: int) -> None:
        rows = slice(self.starts[series], self.ends[series])
        target = self.values[0, rows].astype(float)
        observed = target == target
        # Measured from the series' first value, so that a constant one sums to exactly 0.
        self._origins[series] = origin = target[observed.argmax()]
        offset = np.where(observed, target - origin, 0)
        self._sums[rows] = np.cumsum([observed, offset, offset**2], 1).T
        self._summed[series] = True


def rows_from_host(windows_batch: dict[str, Any], layout: Layout) -> Rows:
    """Either of the layouts in which the host hands windows to `forward`."""
    target = windows_batch["insample_y"].where(windows_batch["insample_mask"] > 0, torch.nan).mT
    windows, series, _ = target.shape

    def spanning(values: Tensor, ahead: int) -> Tensor:
        padding = (layout.lookback + ahead - values.shape[-1], layout.h - ahead)
        return torch.nn.functional.pad(values, padding, value=torch.nan)

    target = spanning(target, 0)
    columns: dict[str, Tensor] = {}
    hidden = target.isnan() & (
        torch.arange(target.shape[-1], device=target.device) < layout.lookback
    )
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
