"""The design matrix, with the prior of each column."""

from collections.abc import Sequence
from copy import copy
from typing import NamedTuple

import torch
from torch import Tensor

from nf_timexer.regression.priors import Hyperprior

FIXED = Hyperprior(1e6, 1e6)


class Group(NamedTuple):
    """Columns whose prior variances rise and fall together."""

    name: str
    values: Tensor  # P T+h, or B P T+h
    variance: Tensor | float  # broadcasts to B P
    dof: Hyperprior = FIXED
    mean: float = 0.0


class Design:
    def __init__(self, groups: Sequence[Group], batch: int) -> None:
        sizes = [group.values.shape[-2] for group in groups]
        self.values = torch.cat([g.values.expand(batch, -1, -1) for g in groups], 1)  # B P T+h
        self.variances = torch.cat(
            [g.variance * torch.ones(batch, size) for g, size in zip(groups, sizes, strict=True)], 1
        )
        self._names = [group.name for group in groups]
        self._group = torch.repeat_interleave(torch.tensor(sizes))
        self.means = torch.tensor([group.mean for group in groups])[self._group]
        self.same_group = (self._group[:, None] == self._group).float()  # P P
        self.group_dof, self.column_dof = (
            torch.stack(list(map(torch.as_tensor, dofs)))[self._group]
            for dofs in zip(*(group.dof for group in groups), strict=True)
        )

    def select(self, chosen: Tensor) -> Design:
        design = copy(self)
        design.values, design.variances = self.values[chosen], self.variances[chosen]
        return design

    def combined(self, coefficients: Tensor) -> Tensor:
        """`B T+h`: the sum of the columns, each times its coefficient."""
        return (coefficients[:, None] @ self.values)[:, 0]

    def named(self, *names: str) -> Tensor:
        """`P`: whether each column belongs to one of these groups."""
        return torch.tensor([name in names for name in self._names])[self._group]
