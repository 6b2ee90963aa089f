"""`local_scaler_type` and `local_static_scaler_type`, fitted on observed training rows only."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from coreforecast.grouped_array import GroupedArray

from nf_timexer._neuralforecast.container import new_scaler
from nf_timexer.data.table import WEIGHT, Table
from nf_timexer.frames.columns import ranks


@dataclass(frozen=True)
class Scalers:
    """A scaler for each column of numbers. A temporal one holds statistics for each series."""

    temporal_type: str | None = None
    static_type: str | None = None
    temporal: Mapping[str, Any] = field(default_factory=dict)
    static: Mapping[str, Any] = field(default_factory=dict)

    def fitted(self, table: Table, stop: np.ndarray) -> Scalers:
        """New scalers, fitted on each series' rows before `stop`."""
        static = {
            name: _fit(self.static_type, values, np.zeros(len(values), int), 1)
            for name, values in table.static.items()
            if self.static_type and name not in table.categories
        }
        return replace(self.for_other_series(table, stop), static=static)

    def for_other_series(self, table: Table, stop: np.ndarray) -> Scalers:
        """Static scalers compare series with those of the fit, so they stay as they are."""
        if self.temporal_type is None:
            return self
        series = np.repeat(np.arange(len(table)), table.lengths)
        trains = ranks(table.lengths) < stop[series]
        observed = trains & ~np.isnan(table.columns[table.target])
        temporal = {}
        for name in table.columns.keys() - table.categories.keys() - {WEIGHT}:
            rows = trains if name in table.independent else observed
            values = table.columns[name][rows]
            temporal[name] = _fit(self.temporal_type, values, series[rows], len(table))
        return replace(self, temporal=temporal)

    def scale(self, table: Table, method: str = "transform") -> Table:
        def scaled(columns: Mapping[str, Any], scalers: Mapping[str, Any], indptr: Any) -> Any:
            return {
                name: _apply(scalers[name], method, x, indptr) if name in scalers else x
                for name, x in columns.items()
            }

        return replace(
            table,
            columns=scaled(table.columns, self.temporal, table.indptr),
            static=scaled(table.static, self.static, np.array([0, len(table)])),
            has_true_zero=table.target not in self.temporal or method != "transform",
            has_own_units=not (self.temporal or self.static) or method != "transform",
        )

    def unscale(self, table: Table, forecasts: np.ndarray, series: np.ndarray) -> np.ndarray:
        """Forecasts of these series of a table, in order, in the target's own unit."""
        if table.target not in self.temporal:
            return forecasts
        indptr = np.append(0, np.bincount(series, minlength=len(table)).cumsum())
        scaler, sizes = self.temporal[table.target], indptr * forecasts[0].size
        return _apply(scaler, "inverse_transform", forecasts.ravel(), sizes).reshape(
            forecasts.shape
        )


def _fit(scaler_type: Any, values: np.ndarray, series: np.ndarray, count: int) -> Any:
    known = ~np.isnan(values)
    values, sizes = values[known], np.bincount(series[known], minlength=count)
    # A series without values gets two dummy ones, so that its scaler changes little.
    empty = np.flatnonzero(sizes == 0)
    values = np.insert(values, sizes.cumsum()[empty].repeat(2), np.tile([1, 3], len(empty)))
    sizes[empty] = 2
    indptr = np.append(0, sizes.cumsum()).astype(np.int32)
    return new_scaler(scaler_type).fit(GroupedArray(values, indptr))


def _apply(scaler: Any, method: str, values: np.ndarray, indptr: np.ndarray) -> np.ndarray:
    grouped = GroupedArray(values.astype(scaler.stats_.dtype), indptr.astype(np.int32))
    return getattr(scaler, method)(grouped)
