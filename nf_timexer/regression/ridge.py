"""Bayesian ridge regression with AR(1) errors, whose prior variances adapt to the data."""

from typing import NamedTuple

import torch
from torch import Tensor

from nf_timexer.regression.design import Design
from nf_timexer.regression.priors import Priors

# Shares of the Gram matrix's diagonal to cover its rounding in float32. The first nearly always do.
JITTERS = (3e-6, 1e-4, 1e-2)
CACHED_VALUES = 250_000


class Posterior(NamedTuple):
    """Variances are in units of `noise`."""

    coefficients: Tensor  # B P
    covariance: Tensor  # B P P
    noise: Tensor  # B 1, the variance of an innovation
    variances: Tensor  # B P, each column's prior variance for the next solve
    group_variances: Tensor  # B P, the same before the columns of a group are told apart


class Whitening(NamedTuple):
    """The Prais-Winsten transform, after which errors are independent. Both are `B T`."""

    own: Tensor  # the factor on each row
    earlier: Tensor  # and on the row before it

    @classmethod
    def of(cls, weights: Tensor, correlation: Tensor, ar: Tensor) -> Whitening:
        """`correlation` is that of each row's error with the one before it, `B T`. It is `ar` for
        consecutive rows, and 0 after a gap.
        """
        root = (weights * (1 - ar**2) / (1 - correlation**2) + 1e-20).sqrt()
        return cls(root, -correlation * root)

    def __call__(self, values: Tensor) -> Tensor:
        """Of `B P T`."""
        result = values * self.own[:, None]
        result[..., 1:].addcmul_(values[..., :-1], self.earlier[:, None, 1:])
        return result

    def normal_equations(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """`X'X` and `y'X`, of `B P T` and `B 1 T` once they are whitened."""
        size, parts = max(CACHED_VALUES // x[0].numel(), 1), []
        for columns, target, *factors in zip(
            *(v.split(size) for v in (x, self(y), *self)), strict=True
        ):
            columns = Whitening(*factors)(columns)
            parts.append((_gram(columns), target @ columns.mT))
        gram, moments = map(torch.cat, zip(*parts, strict=True))
        return gram, moments


def _gram(x: Tensor) -> Tensor:
    """NumPy sees that it is symmetric, and computes only half."""
    if x.requires_grad:
        return x @ x.mT
    values = x.numpy()
    return torch.from_numpy(values @ values.swapaxes(1, 2))


def ridge(gram: Tensor, moments: Tensor, variances: Tensor) -> tuple[Tensor, Tensor]:
    """The coefficients' mean `(X'X + V⁻¹)⁻¹ X'y` and their covariance `(X'X + V⁻¹)⁻¹`."""
    diagonal, jitter = gram.diagonal(dim1=1, dim2=2), torch.zeros(len(gram), 1)
    failed = torch.ones(len(gram), dtype=torch.bool)
    for size in JITTERS:
        jitter = torch.where(failed[:, None], size, jitter)
        precision = gram.double()
        precision.diagonal(dim1=1, dim2=2).add_(1 / variances + jitter * diagonal)
        factor, status = torch.linalg.cholesky_ex(precision.mT)  # LAPACK's order, and symmetric
        if not (failed := status > 0).any():
            covariance = factor.cholesky_inverse()
            return (moments.double() @ covariance)[:, 0].float(), covariance.float()
    raise ValueError(
        "The regression could not be solved. Look for extreme values in the data, or pass "
        "linear_share=0 to forecast with the network alone."
    )


def evidence_updates(
    design: Design,
    y: Tensor,
    whitening: Whitening,
    rows: Tensor,
    variances: Tensor,
    count: int,
    p: Priors,
    fits_noise: bool = True,
) -> Posterior:
    """Solve for the target `B T`, and adapt the prior variances, `count` times.

    This is the update of automatic relevance determination (MacKay 1992), under a hyperprior:
    first for each group of columns, and then for each column around its group.
    Unless it `fits_noise`, the rows have been scaled to a variance of 1.
    """
    x, y = design.values[..., : y.shape[1]], y[:, None]
    y = y - design.means.expand(len(x), 1, -1) @ x if design.means.any() else y
    gram, moments = whitening.normal_equations(x, y)
    for _ in range(count):
        coefficients, covariance = ridge(gram, moments, variances)
        # How far the data, and not the prior, determines each coefficient.
        determined = (1 - covariance.diagonal(dim1=1, dim2=2) / variances).clamp(0, 1)
        variance = torch.ones_like(rows)
        if fits_noise:
            squares = whitening(y - coefficients[:, None] @ x).square().sum(2)
            variance = (squares + p.noise_prior) / (rows + p.noise_dof)
        sizes = coefficients**2 / variance
        total = (sizes / design.variances) @ design.same_group + design.group_dof
        groups = design.variances * total / (determined @ design.same_group + design.group_dof)
        variances = (sizes + design.column_dof * groups) / (determined + design.column_dof)
    return Posterior(coefficients + design.means, covariance, variance, variances, groups)
