"""Finds days of the month that stand out, such as a pay day or the last working day."""

from functools import cache

import numpy as np
import torch
from torch import Tensor

from nf_timexer.regression.design import Group
from nf_timexer.regression.history import History, Slots, average, magnitude

# A kind of date is its day of the month, its month's length less 28, and its weekday.
DATE_KINDS = (31, 4, 7)
MOST_DAYS, STANDARD_ERRORS, VARIANCE = 3, 4.5, 100.0


def month_day_group(history: History, residuals: Tensor) -> Group:
    """A flag for each such day. `residuals` are `B T`, and 0 in a gap."""
    flags = torch.zeros(len(residuals), 0, len(history.time))
    if history.dates is None:
        return Group("month day", flags, VARIANCE)
    rules, seen = _rules(), history.seen
    kinds = Slots(history.dates, rules.shape[1])

    def by_rule(values: Tensor) -> Tensor:
        return kinds.sums(values) @ rules.T

    counts = by_rule(seen).clamp(min=1)
    for _ in range(MOST_DAYS):
        # Limited, so that it takes at least three months to stand out.
        sizes = (residuals / (1.25 * average(magnitude(residuals), seen) + 1e-3)).clamp(-3, 3)
        score, best = (by_rule(sizes).abs() / counts.sqrt()).max(1)
        if not (is_clear := score > STANDARD_ERRORS).any():
            break
        found = rules[best].gather(1, history.dates) * is_clear[:, None]
        flags, past = torch.cat([flags, found[:, None]], 1), found[:, : history.rows] * seen
        residuals = residuals - past * average(residuals, past)
    return Group("month day", flags, VARIANCE)


@cache
def _rules() -> Tensor:
    """`rules kinds`: each day as it falls, and moved off a weekend to the Friday or the Monday."""
    day, extra, weekday = np.indices(DATE_KINDS).reshape(3, -1)
    asked, length = np.arange(31)[:, None], 28 + extra

    def falls(later: int) -> np.ndarray:
        """Whether the asked day comes so much later. The last day stands in for any after it."""
        other = day + later
        in_month = other == np.minimum(asked, length - 1)
        return in_month | (other - length == asked) | ((other < 0) & (other + 31 == asked))

    works = falls(0) & (weekday < 5)
    earlier = works | ((weekday == 4) & (falls(1) | falls(2)))
    later = works | ((weekday == 0) & (falls(-1) | falls(-2)))
    return torch.tensor(np.vstack([falls(0), earlier, later]), dtype=torch.float32)
