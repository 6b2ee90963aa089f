"""A linear forecast: a regression on the future covariates, with autoregressive errors."""

from collections.abc import Collection

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nf_timexer.layers.gaps import fill_gaps
from nf_timexer.layers.window import Shape, Window

# Past these sizes, the rows that the path is for are too few to fit a weight to each.
MOST_LAGS, MOST_CATEGORIES, MOST_EFFECTS = 1024, 64, 1024
# The smoother reads no further back. A longer season needs so many rows that the lags find it.
MOST_SMOOTHED = 256


class LinearPath(nn.Module):
    """Its weights are buffers, because least squares fits them and not the optimiser."""

    def __init__(self, shape: Shape, historic: Collection[int]) -> None:
        super().__init__()
        self.shape, self.reach = shape, min(shape.lookback, MOST_LAGS)
        self.numbers = [i for i in range(shape.numeric) if i not in historic]
        self.categories = {
            i: category.cardinality
            for i, category in enumerate(shape.categories)
            if shape.numeric + i not in historic and category.cardinality <= MOST_CATEGORIES
        }
        effects = 3 * len(self.numbers) + sum(self.categories.values())
        self.effects = nn.Buffer(torch.zeros(effects if effects <= MOST_EFFECTS else 0))
        self.lags = nn.Buffer(torch.zeros(self.reach + 1, shape.horizon))  # the last is a constant
        # The lowest and highest level of each number in training. A line would run wild past them.
        self.bounds = nn.Buffer(torch.zeros(2, len(self.numbers), 1))
        # The smoother's, for filling gaps. While they are 0, a gap holds the window's mean.
        self.covariances = nn.Buffer(torch.zeros(min(self.reach, MOST_SMOOTHED)))
        self.share = nn.Buffer(torch.tensor(0.0))

    def forward(self, window: Window) -> Tensor:
        """`B N h`, in the window's scale."""
        target = self.filled(window)
        return self.extend(target, self.signals(window), self.effects, self.lags).float()

    def filled(self, window: Window) -> Tensor:
        """The target. Fixed weights cannot pass over a gap, and would take it for a real step."""
        if not self.covariances[0]:
            return window.target
        target, steps = window.target.flatten(0, 1), len(self.covariances)
        missing = window.observed.flatten(0, 1)[:, -steps:] == 0
        # On the CPU, since it needs float64.
        recent = fill_gaps(target[:, -steps:].cpu(), missing.cpu(), self.covariances.cpu())
        recent = recent.to(target.device)
        return torch.cat([target[:, :-steps], recent], 1).view_as(window.target)

    def signals(self, window: Window) -> Tensor:
        """`B N effects reach+h`: what each effect multiplies, centred on the look-back."""
        if not len(self.effects):
            size = (*window.target.shape[:2], 0, self.reach + self.shape.horizon)
            return window.target.new_zeros(size)
        covariates, known, codes = (
            x[..., self.shape.lookback - self.reach :]
            for x in (window.covariates, window.known, window.codes)
        )
        levels = self._levels(covariates, window).clamp(*self.bounds.to(covariates.device))
        # The distance from the training mean lets both cold and heat raise a load.
        parts = [covariates[:, :, self.numbers], levels, levels.abs()]
        masks = 3 * [known[:, :, self.numbers]]
        for i, cardinality in self.categories.items():
            chosen = codes[:, :, i, None] == torch.arange(1, cardinality + 1).to(codes)[:, None]
            parts.append(chosen * covariates[:, :, self.shape.numeric + i, None])
            masks.append((codes[:, :, i, None] > 0).expand_as(chosen))
        values, seen = torch.cat(parts, 2), torch.cat(masks, 2)
        total, count = (x[..., : self.reach].sum(-1, keepdim=True) for x in (values * seen, seen))
        return (values - total / count.clamp(min=1)) * seen * (count > 0)

    def _levels(self, covariates: Tensor, window: Window) -> Tensor:
        """The numbers in standard deviations of the training rows."""
        level, spread = window.level[:, :, self.numbers], window.spread[:, :, self.numbers]
        return torch.addcmul(level, covariates[:, :, self.numbers], spread)

    def widen_bounds(self, window: Window) -> None:
        """Take in the levels of these training windows."""
        if self.numbers:
            levels = self._levels(window.covariates, window) * window.known[:, :, self.numbers]
            lowest, highest = levels.transpose(0, 2).flatten(1).to(self.bounds).aminmax(dim=1)
            self.bounds[0, :, 0].clamp_(max=lowest)
            self.bounds[1, :, 0].clamp_(min=highest)

    def inputs(self, target: Tensor, effect: Tensor) -> Tensor:
        """`... reach+1`: what the covariates leave unexplained of the look-back, and a 1."""
        return F.pad(target[..., -self.reach :] - effect[..., : self.reach], (0, 1), value=1.0)

    def extend(self, target: Tensor, signals: Tensor, effects: Tensor, lags: Tensor) -> Tensor:
        """The forecast under these weights."""
        effect = effects @ signals
        return self.inputs(target, effect) @ lags + effect[..., self.reach :]

    def forget(self) -> None:
        for buffer in self.buffers():
            buffer.zero_()
