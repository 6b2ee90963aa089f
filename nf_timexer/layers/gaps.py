"""Fills a window's gaps with what a stationary Gaussian process expects there."""

import torch
from torch import Tensor

# Each window needs a matrix of its own, so only this many are filled at once.
WINDOWS_AT_ONCE = 32


def covariance_matrix(covariances: Tensor, steps: int) -> Tensor:
    """The first `steps` rows, from the covariances of points that are 0, 1, ... steps apart."""
    times = torch.arange(len(covariances), device=covariances.device)
    return covariances[(times[:steps, None] - times).abs()]


def fill_gaps(values: Tensor, missing: Tensor, covariances: Tensor) -> Tensor:
    """`values` and `missing` are windows by steps, and `values` holds 0 in the gaps."""
    (gappy,) = missing.any(1).nonzero(as_tuple=True)
    if not len(gappy):
        return values
    # The window with the most gaps sets a group's cost. Later groups fit in the first one's memory.
    gappy = gappy[missing[gappy].sum(1).argsort(descending=True)]
    matrix = covariance_matrix(covariances.double(), len(covariances))
    precision = torch.linalg.cholesky(matrix).cholesky_inverse()
    filled = values.clone()
    for chosen in gappy.split(WINDOWS_AT_ONCE):
        windows, gaps = values[chosen].double(), missing[chosen].double()
        is_gap, places = gaps.topk(int(gaps.sum(1).max()))
        both = is_gap[:, :, None] * is_gap[:, None]
        among_gaps = precision[places[:, :, None], places[:, None]] * both
        pulls = -(windows @ precision).gather(1, places) * is_gap
        root = torch.linalg.cholesky(among_gaps + (1 - is_gap).diag_embed())
        expected = pulls.unsqueeze(2).cholesky_solve(root).squeeze(2)
        filled[chosen] = windows.scatter_add(1, places, expected).to(values)
    return filled
