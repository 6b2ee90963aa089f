"""The columns that are made of covariates."""

import torch
from torch import Tensor
from torch.nn import functional as F

from nf_timexer.regression.design import Group
from nf_timexer.regression.harmonics import waves
from nf_timexer.regression.history import History, mean
from nf_timexer.regression.priors import Priors
from nf_timexer.regression.seasons import Season, averaged_steps

# Covariates that get a straight line, and those of them that also get the other forms.
MOST_COVARIATES, MOST_EXPANDED = 48, 8
# A historic covariate leads the target if its correlation is this many standard errors.
LEADS_FROM = 4.5
# A covariate's effect is continued this many of its ranges past the range that was seen.
MARGIN = 0.25
MOST_NOVELTY = 8.0


def covariate_groups(history: History, seasons: tuple[Season, ...], p: Priors) -> list[Group]:
    """From the future covariates. The more there are, the less is expected of each."""
    if not (count := history.future.shape[1]):
        return []
    together = torch.cat([history.future, history.neighbours.flatten(2)], 2)
    lines, curved = _standardised(together, history.target)
    if count > MOST_EXPANDED:
        chosen = _likeliest(lines, history.target)
        lines, curved = lines.take_along_dim(chosen, 1), curved.take_along_dim(chosen, 1)
    lines, beside = lines[..., : len(history.time)], lines[:, :MOST_EXPANDED, len(history.time) :]
    x, curved = lines[:, :MOST_EXPANDED], curved[:, :MOST_EXPANDED]
    following, averages = beside.tensor_split(2, 2)
    recency = (-(10 * history.age / history.span).clamp(max=20)).exp()[:, None]
    forms = [
        (lines, p.effect),
        (torch.cat([(x - 0.5).relu() * curved, (-x - 0.5).relu() * curved], 1), p.hinge),
        (x * recency, p.effect_change),
        (_next_step(x, following), p.next_step),
        (_moving_average(x, averages, averaged_steps(seasons)), p.moving_average),
    ]
    if seasons and seasons[0].kind == "main":
        values, orders = waves(history, seasons, 0)
        forms.append(((x[:, None] * values[:, orders == 1, None]).flatten(1, 2), p.interaction))
    return [Group("covariate", x, variance / count**0.5, p.covariate_dof) for x, variance in forms]


def _next_step(x: Tensor, sampled: Tensor) -> Tensor:
    """After the horizon, it is what the covariate's autocorrelation expects."""
    known = torch.cat([sampled, x[..., sampled.shape[2] + 1 :]], 2)
    products, squares = ((x[..., :-1] * y).sum(2, keepdim=True) for y in (known, x[..., :-1]))
    return torch.cat([known, x[..., -1:] * products / (squares + 1e-9)], 2)


def _moving_average(x: Tensor, sampled: Tensor, width: int) -> Tensor:
    sums = F.pad(x[..., sampled.shape[2] :], (width, 0)).cumsum(2)
    return torch.cat([sampled, (sums[..., width:] - sums[..., :-width]) / width], 2)


def _seen(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """Each covariate about its mean where `y` was observed, and its values in those rows."""
    past = x[..., : y.shape[1]].masked_fill(y.isnan()[:, None], torch.nan)
    centre = mean(past)
    rounding = 1e-13 * centre.abs()
    x, past = x - centre, past - centre
    return x.masked_fill(x.abs() <= rounding, 0), past.masked_fill(past.abs() <= rounding, 0)


def _standardised(x: Tensor, z: Tensor) -> tuple[Tensor, Tensor]:
    """Each held near the range that it had where `z` was observed, and whether it is no flag."""
    x, past = _seen(x, z)
    deviation, past = mean(past**2).sqrt(), past.nan_to_num()
    low, high = past.amin(2, keepdim=True), past.amax(2, keepdim=True)
    margin = MARGIN * (high - low)
    x = x.clamp(low - margin, high + margin) / deviation.maximum((high - low) / 6)
    curved = ((past > low) & (past < high) & (past != 0)).any(2, keepdim=True)
    return x.nan_to_num(0.0, 0.0, 0.0).float(), curved


def novelty(history: History) -> Tensor:
    """`B h`: by how many of its ranges some covariate lies beyond what the regression follows."""
    x, past = _seen(history.future, history.target)
    x, past = x[..., history.rows :], past.nan_to_num()
    low, high = past.amin(2, keepdim=True), past.amax(2, keepdim=True)
    beyond = ((x - high).maximum(low - x) / (high - low)).nan_to_num(0.0) - MARGIN
    return F.pad(beyond, (0, 0, 0, 1)).amax(1).clamp(max=MOST_NOVELTY)


def _likeliest(x: Tensor, z: Tensor) -> Tensor:
    """`B C 1`: the covariates whose changes are most like the target's, the best first."""
    changes = z.diff()[:, None]
    own = F.normalize(x[..., : z.shape[1]].diff() * (changes == changes), dim=2)
    likeness = (own @ changes.nan_to_num().mT).abs()
    return likeness.argsort(dim=1, descending=True, stable=True)[:, :MOST_COVARIATES]


def leading_covariate(history: History) -> tuple[Tensor, Tensor]:
    """The historic covariate that best foretells the target's changes, delayed by its lead.

    Gives it as `B 1 T+h`, and the lead as `B 1`, which is 0 if chance would explain it.
    """
    steps, h, lags = history.rows, history.h, 2 * history.h
    sampled = ~history.is_consecutive.roll(-1)[:steps]
    y, historic = (x.masked_fill(sampled, torch.nan) for x in (history.target, history.historic))
    changes = torch.cat([y[:, None], historic], 1).diff()
    changes = F.normalize((changes / (3 * mean(changes.abs()))).tanh().nan_to_num(), dim=2)
    spectra = torch.fft.rfft(changes.float(), 2 * (steps + lags))
    alike = torch.fft.irfft(spectra[:, :1] * spectra[:, 1:].conj())[..., : lags + 1].abs()
    # A covariate that merely shares the target's season is no better at a lag than at once.
    best, index = (alike[..., 1:] - alike[..., :1]).flatten(1).max(1, keepdim=True)
    lead = index % lags + 1
    chosen = historic.take_along_dim(index[..., None] // lags, 1)
    padded = F.pad(chosen, (lags, h), value=torch.nan)
    delayed = padded.gather(2, (torch.arange(steps + h) + lags - lead)[:, None])
    return delayed, lead * (best * (y == y).sum(1, keepdim=True).sqrt() > LEADS_FROM)
