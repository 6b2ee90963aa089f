"""The range of each future covariate in training, and a warning for values far outside it."""

import warnings
from collections.abc import Iterable, Mapping

import numpy as np

from nf_timexer.data.table import Table
from nf_timexer.data.windows import Windows

Ranges = Mapping[str, tuple[float, float]]

# A value is far outside a range if it is this many widths from it, or, where all values were above
# zero and within this factor of one another, this many times smaller.
WIDTHS, FACTOR = 2, 10


def extended(ranges: Ranges, table: Table, names: Iterable[str], val_size: int = 0) -> Ranges:
    """These ranges, widened to include the values of a table's training rows."""
    result = dict(ranges)
    for name in set(names) - table.categories.keys():
        values = table.columns[name][table.observed_training_rows(val_size)]
        values = np.append(values[~np.isnan(values)], ranges.get(name, ()))
        if len(values):
            result[name] = float(values.min()), float(values.max())
    return result


def warn_of_far_plans(ranges: Ranges, table: Table, windows: Windows) -> None:
    problems = []
    for name, (low, high) in ranges.items():
        if name not in table.columns or name in table.categories:
            continue
        plan = table.columns[name][windows.horizons(table)]
        margin = max(WIDTHS * (high - low), 1e-6 * abs(high))
        far = (plan < low - margin) | (plan > high + margin)
        if 0 < high < FACTOR * low:
            far |= (plan > 0) & (plan < low / FACTOR)
        if far.any():
            known = f"ran from {low:g} to {high:g}" if low < high else f"was always {low:g}"
            problems.append(
                f"{name!r} runs from {plan[far].min():g} to {plan[far].max():g} for "
                f"{table.named(windows.series[far.any(1)])}, and in training it {known}."
            )
    if problems:
        warnings.warn(
            f"The models have learnt nothing about some values of futr_df: {' '.join(problems)} "
            "Check the unit, or fit on rows that have such values.",
            stacklevel=2,
        )
