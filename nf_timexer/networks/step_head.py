"""A small network that forecasts one step at a time, from features of the whole history."""

from itertools import accumulate

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nf_timexer.layers.steps import Steps, StepShape

WIDTH, ATTENTION_HEADS = 96, 2
# The first form reads nothing about the time of year or earlier years, and the second does.
FORMS = 2
# In training: the noise on a window's features, which would otherwise give away its date, and the
# chances of hiding the earlier years and a category.
NOISE, YEAR_DROPOUT, CODE_DROPOUT = 0.3, 0.3, 0.1
# Adam moves all weights alike. These factors let the few that act directly learn faster or slower.
FAST, SLOW = 5.0, 0.3


class StepHead(nn.Module):
    """The median is a learnt average of the anchors, plus a correction.

    The two forms share their layers but for the signs of their inputs and their outputs, as in
    BatchEnsemble (arXiv 2002.06715). Yearly features act only linearly, since few years are seen.
    """

    def __init__(self, shape: StepShape) -> None:
        super().__init__()
        self.shape = shape
        self.like = LikeRows(shape) if shape.covariates else None
        attended = ATTENTION_HEADS * bool(self.like)
        features, anchors = shape.window + shape.step + 2 * attended, shape.anchors + attended
        self.signs = nn.Parameter(torch.randn(FORMS, 1, features).sign())
        self.first, self.second = nn.Linear(features, WIDTH), nn.Linear(WIDTH, WIDTH)
        firsts = torch.tensor([*accumulate((size + 1 for size in shape.codes), initial=0)])
        self.first_codes = nn.Buffer(firsts[:-1], persistent=False)
        self.codes = nn.Parameter(torch.zeros(int(firsts[-1]), WIDTH)) if shape.codes else None
        self.out = nn.Parameter(torch.zeros(FORMS, WIDTH, 3 + anchors + shape.yearly_anchors))
        self.bias = nn.Parameter(torch.zeros(FORMS, 1, self.out.shape[2]))
        self.straight = nn.Parameter(torch.zeros(features + shape.yearly, 3))

    def forward(self, steps: Steps) -> Tensor:
        """`FORMS B K 3`: a median, and the logistic spreads below and above it."""
        (batch, count), window = steps.step.shape[:2], steps.window
        reads_years = torch.arange(FORMS, device=window.device)[:, None, None].expand(-1, batch, 1)
        if self.training:
            window = window + NOISE * torch.randn_like(window)
            reads_years = reads_years * (torch.rand_like(window[:, :1]) > YEAR_DROPOUT)
        reads_years = reads_years.repeat_interleave(count, 1)
        features, anchors = [window[:, None].expand(-1, count, -1), steps.step], steps.anchors
        if self.like:
            values, distances = self.like(steps)
            features, anchors = [*features, values, distances], torch.cat([values, anchors], 2)
        x, anchors = torch.cat(features, 2).flatten(0, 1), anchors.flatten(0, 1)

        hidden = torch.baddbmm(self._offsets(steps), x.expand(FORMS, -1, -1), self._first_layers())
        out = torch.baddbmm(FAST * self.bias, self.second(hidden.relu()).relu(), self.out)
        direct, yearly = (SLOW * self.straight).tensor_split([x.shape[1]])
        own = out[..., :3] + x @ direct + reads_years * (steps.yearly.flatten(0, 1) @ yearly)

        is_yearly = torch.arange(anchors.shape[1], 0, -1).to(x) <= self.shape.yearly_anchors
        is_absent = anchors.isnan() | (is_yearly & (reads_years == 0))
        shares = out[..., 3:].masked_fill(is_absent, -30).softmax(2)
        median = own[..., :1] + (shares * anchors.nan_to_num()).sum(2, keepdim=True)
        return torch.cat([median, F.softplus(own[..., 1:])], 2).unflatten(1, (batch, count)).float()

    def _first_layers(self) -> Tensor:
        return self.signs.mT * self.first.weight.T

    def _offsets(self, steps: Steps) -> Tensor:
        """The first layer's bias, plus a vector for each category. Code 0 is the unknown one."""
        if self.codes is None:
            return self.first.bias
        codes = steps.codes.flatten(0, 1)
        if self.training:
            codes = codes * (torch.rand(codes.shape, device=codes.device) > CODE_DROPOUT)
        return self.first.bias + F.embedding(codes + self.first_codes, self.codes).sum(1)


def step_quantiles(values: Tensor, levels: Tensor) -> Tensor:
    """`... Q`, from the head's `... 3` outputs."""
    median, below, above = values.split(1, -1)
    return median + 0.55 * levels.logit() * torch.where(levels < 0.5, below, above)


def pinball_loss(values: Tensor, actual: Tensor, weight: Tensor) -> Tensor:
    """At the deciles, of each form. The weights are `B K`, and add up to about 1."""
    levels = torch.arange(1, 10, device=values.device) / 10
    errors = actual[..., None] - step_quantiles(values, levels)
    return (2 * (errors * (levels - (errors < 0).float())).mean((0, 3)) * weight).sum()


class LikeRows(nn.Module):
    """Attention from a step to the like rows whose covariates were nearest to its own."""

    def __init__(self, shape: StepShape) -> None:
        super().__init__()
        self.metric = nn.Parameter(
            -torch.arange(ATTENTION_HEADS).repeat(shape.covariates, 1).float()
        )
        self.preference = nn.Parameter(torch.zeros(shape.like_rows, ATTENTION_HEADS))
        self.slopes = nn.Parameter(torch.zeros(shape.covariates, 1))

    def forward(self, steps: Steps) -> tuple[Tensor, Tensor]:
        """The rows' average, adjusted for the covariates, and its distance. Both `B K heads`."""
        values = steps.anchors[..., : len(self.preference), None]
        distances = steps.gaps.abs() @ (2 * (2 * self.metric).exp())
        shares = (3 * self.preference - distances).masked_fill(values.isnan(), -30).softmax(2)
        adjusted = values.nan_to_num() + steps.gaps @ self.slopes
        return (shares * adjusted).sum(2), (shares * distances).sum(2).log1p()
