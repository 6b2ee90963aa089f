"""Warnings about the values that a forecast did not take as they are."""

import warnings
from collections.abc import Mapping

import numpy as np

from nf_timexer.data.windows import count_before
from nf_timexer.inference.forecast import Forecast
from nf_timexer.regression.plans import FARTHEST


def warn_of_odd_targets(forecast: Forecast, codes: Mapping[int, set[float]]) -> None:
    """`codes` are the values that were read as gaps, by series."""
    table, (series, rows) = forecast.table, forecast.cutoffs
    target = table.columns[table.target]
    is_empty = np.logical_and.reduceat(np.isnan(target), table.indptr[:-1])
    if len(empty := np.unique(series[is_empty[series]])):
        warnings.warn(
            f"Series {table.named(empty)} have no observed target, so their forecast is a "
            "guess from the level of the training data.",
            stacklevel=2,
        )

    ignored = sorted(set[float]().union(*codes.values()))
    if ignored:
        warnings.warn(
            f"Series {table.named(np.array(sorted(codes)))} hold values that look like codes for "
            f"a missing value, and were ignored: {', '.join(f'{x:g}' for x in ignored[:10])}. Each "
            "is rare, far from all other values, and does not come back with the seasons. Make "
            "them NaN if they are codes. If they are real, add a future covariate that marks them.",
            stacklevel=2,
        )

    regressions = [blend.regression for blend in forecast.blends if blend.regression]
    is_limited = np.concatenate([[], *(x.is_limited.any(-1).ravel() for x in regressions)])
    if len(limited := np.unique(series.ravel()[np.flatnonzero(is_limited)])):
        warnings.warn(
            f"A future covariate of the series {table.named(limited)} lies more than {FARTHEST:g} "
            "times its range outside that series' own range, and its effect stops growing there. "
            "Check the unit, or pass rows that have such values.",
            stacklevel=2,
        )

    last_floored = np.zeros(len(table), np.int64)
    np.maximum.at(last_floored, series, (rows - table.indptr[series]) * (forecast.floor == 0))
    is_refund = (target < 0) & ~np.isin(target, ignored)
    if len(refunded := np.flatnonzero(count_before(table, is_refund, last_floored[:, None]))):
        warnings.warn(
            f"Series {table.named(refunded)} have a few scattered negative values. These are read "
            "as refunds, so the forecast stays at or above zero. Pass allow_negative=True if it "
            "may go below.",
            stacklevel=2,
        )
