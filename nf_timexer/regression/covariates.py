"""The columns that are made of covariates."""

import torch
from torch import Tensor
from torch.nn import functional as F

from nf_timexer.regression.columns import Group, clock, waves
from nf_timexer.regression.priors import Priors
from nf_timexer.regression.scaling import mean
from nf_timexer.regression.seasons import Season

# Covariates that get a straight line, and those of them that also get the other forms.
MOST_COVARIATES, MOST_EXPANDED = 48, 8
# A historic covariate leads the target if its correlation is this many standard errors.
LEADS_FROM = 4.5


def covariate_groups(
    x: Tensor, z: Tensor, span: Tensor, seasons: tuple[Season, ...], p: Priors
) -> list[Group]:
    """From future covariates `B C T+h`. The more there are, the less is expected of each."""
    steps, share = z.shape[1], x.shape[1] ** -0.5
    h = x.shape[2] - steps
    lines, curved = _standardised(x, z)
    if x.shape[1] > MOST_EXPANDED:
        chosen = _likeliest(lines, z)
        lines, curved = lines.take_along_dim(chosen, 1), curved.take_along_dim(chosen, 1)
    x, curved = lines[:, :MOST_EXPANDED], curved[:, :MOST_EXPANDED]
    has_main = bool(seasons) and seasons[0].kind == "main"
    width = max(round(seasons[0].period), 3) if has_main else 4
    sums, (age, _) = F.pad(x, (width, 0)).cumsum(2), clock(steps, h)
    forms = {
        "line": [lines],
        "curve": [(x - 0.5).relu() * curved, (-x - 0.5).relu() * curved],
        "drift": [x * (-age / (p.drift_age * span)).exp()[:, None]],
        "lead": [torch.cat([x[..., 1:], x[..., -1:]], 2)],
        "average": [(sums[..., width:] - sums[..., :-width]) / width],
    }
    if has_main:
        values, orders = waves(seasons[0], seasons[0].period, steps, h)
        forms["timing"] = [x * wave for wave in values[orders == 1]]
    return [
        Group(name, torch.cat(parts, 1), getattr(p, name) * share, "covariate")
        for name, parts in forms.items()
    ]


def _standardised(x: Tensor, z: Tensor) -> tuple[Tensor, Tensor]:
    """Each held near the range that it had where `z` was observed, and whether it is no flag."""
    past = x[..., : z.shape[1]].masked_fill(z.isnan()[:, None], torch.nan)
    centre = mean(past)
    past = past - centre
    deviation, past = mean(past**2).sqrt(), past.nan_to_num()
    low, high = past.amin(2, keepdim=True), past.amax(2, keepdim=True)
    margin = (high - low) / 4
    x = (x - centre).clamp(low - margin, high + margin) / deviation.maximum((high - low) / 6)
    varies = margin > 1e-13 * centre.abs()
    curved = ((past > low) & (past < high) & (past != 0)).any(2, keepdim=True)
    return (x * varies).nan_to_num(0.0, 0.0, 0.0).float(), curved


def _likeliest(x: Tensor, z: Tensor) -> Tensor:
    """`B C 1`: the covariates whose changes are most like the target's, the best first."""
    changes = z.diff()[:, None]
    own = F.normalize(x[..., : z.shape[1]].diff() * (changes == changes), dim=2)
    likeness = (own @ changes.nan_to_num().mT).abs()
    return likeness.argsort(dim=1, descending=True, stable=True)[:, :MOST_COVARIATES]


def leading_covariate(historic: Tensor, y: Tensor, h: int) -> tuple[Tensor, Tensor]:
    """The one of `B C T` that best foretells the changes of `y`, delayed by its lead.

    Gives it as `B 1 T+h`, and the lead as `B 1`, which is 0 if chance would explain it.
    """
    steps, lags = y.shape[1], 2 * h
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
