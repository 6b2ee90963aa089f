"""Fits the columns: a Bayesian ridge with AR(1) errors, whose priors adapt to each history."""

import torch
from torch import Tensor
from torch.nn import functional as F

from nf_timexer.regression.design import Design
from nf_timexer.regression.priors import Priors

# The share of the Gram matrix's diagonal that covers its rounding in float32.
ROUNDING = 3e-6


def average(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum(1, keepdim=True) / (weights.sum(1, keepdim=True) + 1e-9)


def previous(values: Tensor) -> Tensor:
    return F.pad(values, (1, -1))


def size(values: Tensor) -> Tensor:
    """The absolute value, kept off zero."""
    return (values**2 + 1e-8).sqrt()


class Posterior:
    """Solves, learns how the errors persist and which are outliers, and solves again.

    Variances are in units of `noise`, that of an error's unforeseen part.
    """

    weights: Tensor  # B P
    covariance: Tensor  # B P P, of the weights
    group_variances: Tensor  # B P, the priors as each group has adapted them
    noise: Tensor  # B 1
    errors: Tensor  # B T, 0 in the gaps

    def __init__(self, design: Design, p: Priors, robust: bool = True) -> None:
        self.design, self.p, self.variances = design, p, design.prior
        # The share of an error that the next step keeps.
        self.memory = torch.full((len(design.z), 1), 0.5)
        self._solve(design.rows, 2 if robust else 3)
        if robust:
            self.memory = self._measured_memory()
            news = self.news()
            typical = average(size(news).sqrt(), design.rows) ** 2
            self._solve(design.rows / (1 + (news / (p.outlier * typical + 1e-9)) ** 2), 2)

    def news(self) -> Tensor:
        """What the error before did not foretell of each."""
        return self.errors - self.memory * previous(self.errors)

    def _solve(self, rows: Tensor, updates: int) -> None:
        d, p = self.design, self.p
        columns, target = self._whitened(rows)
        gram, moments = columns @ columns.mT, (target @ columns.mT).double()
        rounding = ROUNDING * gram.diagonal(dim1=1, dim2=2)
        for _ in range(updates):
            precision = gram + (1 / self.variances + rounding).diag_embed()
            covariance = torch.linalg.cholesky_ex(precision.double()).L.cholesky_inverse()
            weights = (moments @ covariance).float()
            self.weights, self.covariance = weights[:, 0], covariance.float()
            # How far the data, and not the prior, determines each weight.
            known = (1 - self.covariance.diagonal(dim1=1, dim2=2) / self.variances).clamp(0, 1)
            free = (d.count - p.freedom * known.sum(1, keepdim=True)).clamp(min=0.1)
            squares = (target - weights @ columns).square().sum(2)
            self.noise = (squares + p.least_noise) / (free + p.noise_rows)
            self._adapt_priors(known)
        self.errors = (d.z - (weights @ d.values)[:, 0, : d.steps]) * d.seen

    def _whitened(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """`B P T` and `B 1 T`: each row, less the share of the one before that its error keeps."""
        d = self.design
        paired, past = previous(d.seen), d.values[..., : d.steps]
        root = (rows * (1 - (1 - paired) * self.memory**2) + 1e-20).sqrt()
        kept = self.memory * paired * root
        columns = past * root[:, None]
        columns[..., 1:].addcmul_(past[..., :-1], -kept[:, None, 1:])
        return columns, (d.z * root - kept * previous(d.z))[:, None]

    def _adapt_priors(self, known: Tensor) -> None:
        """MacKay's update, a weight's square over how far it is known: by group, then by column."""
        d, energy = self.design, self.weights**2 / self.noise
        total = (energy / d.prior) @ d.together + d.group_firmness
        self.group_variances = d.prior * total / (known @ d.together + d.group_firmness)
        held = d.column_firmness * self.group_variances
        self.variances = (energy + held) / (known + d.column_firmness)

    def _measured_memory(self) -> Tensor:
        d, p = self.design, self.p
        now = (self.errors / (3 * average(size(self.errors), d.rows) + 1e-9)).tanh()
        before, both = previous(now), d.rows * previous(d.seen)
        alike = 2 * average(now * before, both) / (average(now**2 + before**2, both) + 1e-8)
        stretched = p.memory_gain * alike.clamp(-0.99, 0.99).atanh() - p.memory_bias
        return stretched.tanh().clamp(1e-3, 0.995)
