"""Embeds covariates, for all three networks."""

from typing import NamedTuple

import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional as F

from nf_timexer.layers.encoder import EncoderSize
from nf_timexer.layers.kernels import Linear
from nf_timexer.layers.patching import PatchGrid, sinusoids
from nf_timexer.layers.window import Category, Shape, Window

# Levels are cut off here, in training standard deviations: past it the network has seen too little.
LEVEL_LIMIT = 5.0
# Each step's covariates are mixed into this many signals. Every step shares those few weights, so
# a useless covariate is soon ignored and hundreds cost little.
STEP_WIDTH = 8
# The chance that a training window hides a series' id, which teaches how to forecast a new one.
ID_DROPOUT = 0.1


class Embedded(NamedTuple):
    """What covariates add to a network."""

    patches: Tensor | float  # B N M D, to add to the target's tokens
    variates: list[Tensor]  # B N C+S D, or nothing
    effect: Tensor | float  # B N h K, to add to the output


class CategoryEmbedding(nn.Module):
    """A vector for each category. An unseen or missing one gets their mean, which is zero."""

    def __init__(self, category: Category) -> None:
        super().__init__()
        self.table = nn.Parameter(0.3 * torch.randn(category.cardinality + 1, category.width))

    def forward(self, codes: Tensor, presence: Tensor) -> Tensor:
        return F.embedding(codes, self.table - self.table.mean(0)) * presence.unsqueeze(-1)


class StepLinear(nn.Linear):
    """A linear map of the channels of `... channels T`, without moving time off the last axis."""

    def forward(self, x: Tensor) -> Tensor:
        flat = x.flatten(0, -3)
        mixed = torch.baddbmm(self.bias[:, None], self.weight.expand(len(flat), -1, -1), flat)
        return mixed.unflatten(0, x.shape[:-2])


class TemporalEmbedding(nn.Module):
    """Historic and future covariates as patches aligned with the target's, and as variates."""

    def __init__(self, shape: Shape, grid: PatchGrid, size: EncoderSize, variates: bool) -> None:
        super().__init__()
        self.shape, self.grid, self.dropout = shape, grid, size.covariate_dropout
        self.categories = nn.ModuleList(map(CategoryEmbedding, shape.categories))
        features = 2 * shape.numeric + shape.temporal + sum(c.width for c in shape.categories)
        self.straight = StepLinear(features, STEP_WIDTH)
        self.widen = StepLinear(features, 2 * STEP_WIDTH)
        self.narrow = StepLinear(2 * STEP_WIDTH, STEP_WIDTH)
        # 0 in a model trained under format 1, whose weights expect the signals as they are.
        self.centring = nn.Buffer(torch.tensor(1.0))
        # Lets a static covariate change what a temporal one does, as a store's type a discount's.
        has_context = shape.static or shape.series_ids
        self.context = Linear(size.width, 2 * STEP_WIDTH, bias=False) if has_context else None
        self.patch = Linear(STEP_WIDTH * grid.length, size.width, bias=False)
        positions = sinusoids(grid.count, size.width)
        positions[: grid.past] = 0
        self.horizon_positions = nn.Buffer(positions, persistent=False)
        # One map for all steps of the horizon, so a rare event need not be seen at each of them.
        self.head = StepLinear(STEP_WIDTH, shape.outputs) if shape.future else None
        if self.head:
            nn.init.zeros_(self.head.weight)
            nn.init.zeros_(self.head.bias)
        self.variate = (
            Linear(shape.lookback + shape.ahead, size.width, bias=False) if variates else None
        )

    def forward(self, window: Window, static: Tensor | float) -> Embedded:
        values, known, numeric = window.covariates, window.known, self.shape.numeric
        if self.training and self.dropout:
            # Whole covariates go missing, so that the network leans on no single one.
            keep = torch.rand_like(values[..., :1]) >= self.dropout
            values, known = values * keep, known * keep
        # A number is seen twice: against its own window, and against the training rows.
        relative = values[:, :, :numeric]
        # A gap holds the window's level, or the step down to it would give that level away.
        filled = known.lerp(known.amax(-1, keepdim=True), self.centring)[:, :, :numeric]
        absolute = torch.addcmul(window.level * filled, relative, window.spread)
        absolute = absolute.clamp(-LEVEL_LIMIT, LEVEL_LIMIT)
        categories = [
            embed(window.codes[:, :, i], values[:, :, numeric + i]).mT
            for i, embed in enumerate(self.categories)
        ]
        features = torch.cat([relative, absolute, 1 - known, *categories], 2)
        hidden = self.widen(features)
        if self.context:
            hidden = hidden + self.context(static).mT
        steps = self.straight(features) + self.narrow(hidden.relu())
        # The target is centred on its look-back, and so are the effects on it. What is constant
        # over a window could only tell the network the date, and mislead it once that drifts.
        steps = steps - self.centring * steps[..., : self.shape.lookback].mean(-1, keepdim=True)

        patches = self.patch(rearrange(self.grid.cut(steps), "b n c m p -> b n m (c p)"))
        effect = self.head(steps[..., self.shape.lookback :]).mT if self.head else 0.0
        variates = []
        if self.variate:
            # A categorical covariate is one token too, made from its embedding's first channel.
            signals = torch.cat([relative, *(embedded[:, :, :1] for embedded in categories)], 2)
            variates.append(self.variate(signals))
        return Embedded(patches + self.horizon_positions, variates, effect)


class StaticEmbedding(nn.Module):
    """A token for each static covariate: `B N S D`."""

    def __init__(self, shape: Shape, width: int) -> None:
        super().__init__()
        self.numeric = shape.static_numeric
        self.categories = nn.ModuleList(map(CategoryEmbedding, shape.static_categories))
        self.widths = [c.width for c in shape.static_categories]
        self.directions = nn.Parameter(0.1 * torch.randn(self.numeric + sum(self.widths), width))

    def forward(self, window: Window) -> Tensor:
        for_numbers, *for_categories = self.directions.split([self.numeric, *self.widths])
        numbers = window.static[..., : self.numeric, None].clamp(-LEVEL_LIMIT, LEVEL_LIMIT)
        tokens = [numbers * for_numbers]
        for i, (embed, directions) in enumerate(zip(self.categories, for_categories, strict=True)):
            embedded = embed(window.static_codes[..., i], window.static[..., self.numeric + i])
            tokens.append(embedded.unsqueeze(2) @ directions)
        return torch.cat(tokens, 2)


class SeriesEmbedding(nn.Module):
    """A vector for each series id: `B N 1 D`. Number 0, an id that never trained, gets zeros."""

    def __init__(self, count: int, width: int) -> None:
        super().__init__()
        self.table = nn.Parameter(0.5 * torch.randn(count, width))

    def forward(self, window: Window) -> Tensor:
        numbers = window.static_codes[..., -1:]
        if self.training:
            numbers = numbers * (torch.rand(numbers.shape, device=numbers.device) >= ID_DROPOUT)
        return F.embedding(numbers, F.pad(self.table, (0, 0, 1, 0)))


class CovariateEmbedding(nn.Module):
    """Whichever of those a model needs. What is static is summed and added to every patch."""

    def __init__(
        self, shape: Shape, grid: PatchGrid, size: EncoderSize, variates: bool = False
    ) -> None:
        super().__init__()
        self.temporal = TemporalEmbedding(shape, grid, size, variates) if shape.temporal else None
        self.static = StaticEmbedding(shape, size.width) if shape.static else None
        self.series = SeriesEmbedding(shape.series_ids, size.width) if shape.series_ids else None
        count = variates * (shape.temporal + shape.static)
        # The paper's variate tokens are anonymous; these say which covariate a token is.
        self.identity = nn.Parameter(0.1 * torch.randn(count, size.width)) if count else None

    def forward(self, window: Window) -> Embedded:
        static = [self.static(window)] if self.static else []
        summed = static[0].sum(2, keepdim=True) if static else 0.0
        summed = summed + self.series(window) if self.series else summed
        patches, variates, effect = (
            self.temporal(window, summed) if self.temporal else (0.0, [], 0.0)
        )
        named = [] if self.identity is None else [torch.cat(variates + static, 2) + self.identity]
        return Embedded(patches + summed, named, effect)
