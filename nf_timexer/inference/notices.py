"""Warnings about the targets that a forecast could not use."""

import warnings
from collections.abc import Mapping

import numpy as np

from nf_timexer.data.table import Cutoffs, Table


def warn_of_unused_targets(table: Table, cutoffs: Cutoffs, codes: Mapping[int, set[float]]) -> None:
    """`codes` are the values that were read as gaps, by series."""
    empty = np.logical_and.reduceat(np.isnan(table.columns[table.target]), table.indptr[:-1])
    if len(series := np.unique(cutoffs.series[empty[cutoffs.series]])):
        warnings.warn(
            f"Series {table.named(series)} have no observed target, so their forecast is a "
            "guess from the level of the training data.",
            stacklevel=2,
        )
    if codes:
        values = ", ".join(f"{value:g}" for value in sorted(set().union(*codes.values()))[:10])
        warnings.warn(
            f"Series {table.named(np.array(sorted(codes)))} hold values that look like codes for "
            f"a missing value, and were ignored: {values}. Each is rare, far from all other "
            "values, and does not come back with the seasons. Make them NaN if they are codes. "
            "If they are real, add a future covariate that marks their rows.",
            stacklevel=2,
        )
