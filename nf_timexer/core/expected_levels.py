"""What level to expect of a series without history, from the static values of those with one."""

import numpy as np
from scipy import stats

from nf_timexer.data.table import Table

PENALTIES = (1e-3, 1e-2, 0.1, 1, 10, 100, 1e6)
MAX_LABELS = 100
# Before any series is seen, a level is taken to be this uncertain, in proportion to its size.
PRIOR_SPREAD = 0.5


def features(table: Table) -> np.ndarray:
    """The static values of each series as standardised columns. An unknown one is the mean."""
    columns = [np.zeros(len(table))]
    for name, values in table.static.items():
        known = ~np.isnan(values)
        if name in table.categories:
            labels, counts = np.unique(values[known], return_counts=True)
            columns += [values == label for label in labels[np.argsort(-counts)[:MAX_LABELS]]]
        elif known.any():
            # With the logarithm, a level may be in proportion to a size.
            for x in [values, np.log(values)] if values[known].min() > 0 else [values]:
                columns.append(np.nan_to_num((x - x[known].mean()) / (x[known].std() or 1)))
    return np.stack(columns, 1, dtype=float)


def draws(
    known: np.ndarray, levels: np.ndarray, new: np.ndarray, count: int, unit: float
) -> np.ndarray:
    """Evenly spaced quantiles (`new series, count`) of a ridge regression's forecast of `levels`.

    Its penalty and its spread come from the errors on series that were left out, one at a time.
    """
    centre, mean, size = known.mean(0), levels.mean(), len(levels)
    left, strengths, right = np.linalg.svd(known - centre, full_matrices=False)
    projected = left.T @ (levels - mean)

    def squared_error(penalty: float) -> float:
        kept = strengths**2 / (strengths**2 + penalty)
        leverage = np.minimum(left**2 @ kept + 1 / size, 1 - 1e-9)
        return np.sum(((levels - mean - left @ (kept * projected)) / (1 - leverage)) ** 2)

    penalty = min(PENALTIES, key=squared_error)
    weights = right.T @ (strengths / (strengths**2 + penalty) * projected)
    spread = np.sqrt((squared_error(penalty) + (PRIOR_SPREAD * unit) ** 2) / size)
    shares = np.linspace(0, 1, count).clip(0.01, 0.99)
    return (mean + (new - centre) @ weights)[:, None] + spread * stats.t.ppf(shares, size + 3)
