"""The quantiles of totals, from paths that are summed a block at a time."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import sparse

from nf_timexer.totals.grouping import Totals

VALUES_AT_ONCE = 2**19
# As many paths as make this many values, within these limits.
VALUES, LEAST_PATHS, MOST_PATHS = 2**24, 400, 4000


def path_count(windows: int, h: int) -> int:
    return int(np.clip(VALUES // (windows * h), LEAST_PATHS, MOST_PATHS))


def total_quantiles(
    totals: Totals,
    draw: Callable[[np.ndarray], np.ndarray],
    count: int,
    means: np.ndarray,
    floors: np.ndarray,
    levels: Sequence[float],
) -> np.ndarray:
    """`totals levels`. `draw` gives `windows count h` paths, and the rest are of the totals."""
    numbers, result = totals.numbers, np.empty((len(totals), len(levels)))
    steps, lasts = numbers.shape[1], numbers.max(1)
    windows = np.argsort(lasts, kind="stable")[(lasts < 0).sum() :]
    size = max(VALUES_AT_ONCE // (count * steps), 1)
    # The totals from `done` on, of which only those of one group outlast a block.
    done, sums = 0, np.zeros((0, count))
    for start in range(0, len(windows), size):
        block, later = windows[start : start + size], windows[start + size :]
        paths = draw(block)[..., -steps:].transpose(0, 2, 1).reshape(-1, count)
        cells = np.flatnonzero(numbers[block] >= 0)
        where = numbers[block].ravel()[cells] - done, cells
        shape = lasts[block[-1]] + 1 - done, len(paths)
        sums, earlier = sparse.csr_array((np.ones(len(cells)), where), shape) @ paths, sums
        sums[: len(earlier)] += earlier
        stop = numbers[later[0]][numbers[later[0]] >= 0][0] if len(later) else len(totals)
        ready, sums = np.split(sums, [stop - done])
        ready = _centred(ready, means[done:stop, None], floors[done:stop, None])
        result[done:stop], done = np.quantile(ready, levels, axis=1).T, stop
    return result


def _centred(paths: np.ndarray, means: np.ndarray, floors: np.ndarray) -> np.ndarray:
    """Paths with these means. A slight bias in each series would outgrow a large total's spread.

    They are stretched from the floor if there is one, so that a total of zero stays zero.
    """
    found = paths.mean(1, keepdims=True)
    with np.errstate(all="ignore"):
        shares = (paths - floors) / (found - floors)
    return paths + (means - found) * np.where(np.isfinite(shares), shares, 1)
