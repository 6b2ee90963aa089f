"""The columns that are made of covariates."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from nf_timexer.regression.design import Group
from nf_timexer.regression.harmonics import waves
from nf_timexer.regression.history import MOST_COVARIATES, History, average, magnitude, mean
from nf_timexer.regression.priors import Priors
from nf_timexer.regression.seasons import Season, averaged_steps

# So many covariates get other forms besides a straight line.
MOST_EXPANDED = 8
# So many lags and products may join, if the errors follow them by so many standard errors.
MOST_TERMS, STANDARD_ERRORS = 4, 4.5


class Terms(NamedTuple):
    """Each is a covariate so many steps ago, times another or times 1. All are `B terms 1`."""

    covariate: Tensor
    lag: Tensor
    other: Tensor  # one past the last covariate stands for 1
    is_used: Tensor


class Covariates:
    """A history's future covariates, standardised over the rows in which the target was seen."""

    def __init__(self, history: History, seasons: tuple[Season, ...]) -> None:
        self.history, self.seasons, steps = history, seasons, len(history.time)
        together = torch.cat([history.future, history.neighbours.flatten(2)], 2)
        lines, curved = _standardised(together, history.target)
        # One with a declared direction acts on its own step alone.
        reaches = torch.ones_like(curved)
        reaches[:, torch.tensor(history.directions).nonzero()[:, 0]] = False
        if lines.shape[1] > MOST_EXPANDED:
            chosen = _likeliest(lines, history.target)
            lines, curved, reaches = (x.take_along_dim(chosen, 1) for x in (lines, curved, reaches))
        self.lines, self.beside = lines[..., :steps], lines[:, :MOST_EXPANDED, steps:]
        self.x, self.curved, self.reaches = (
            x[:, :MOST_EXPANDED] for x in (self.lines, curved, reaches)
        )

    def groups(self, p: Priors) -> list[Group]:
        """The more covariates there are, the less is expected of each."""
        history, seasons, x = self.history, self.seasons, self.x
        if not (count := history.future.shape[1]):
            return []
        following, averages = self.beside.tensor_split(2, 2)
        recency = (-(10 * history.age / history.span).clamp(max=20)).exp()[:, None]
        smooth = _moving_average(x, averages, averaged_steps(seasons))
        forms = [
            (self.lines, p.effect),
            (torch.cat([(side - 0.5).relu() * self.curved for side in (x, -x)], 1), p.hinge),
            (x * recency, p.effect_change),
            (smooth * self.reaches, p.moving_average),
        ]
        if not history.spare:  # or an earlier cutoff's last step would read past its horizon
            forms.append((_next_step(x, following) * self.reaches, p.next_step))
        if seasons and seasons[0].kind == "main":
            first, _ = waves(history, seasons, 0, harmonics=1)
            forms.append(((x[:, None] * first[:, :, None]).flatten(1, 2), p.interaction))
        return [Group("covariate", x, size / count**0.5, p.covariate_dof) for x, size in forms]

    def found_terms(self, innovations: Tensor) -> Terms:
        """The lags and products that `B T` innovations follow most clearly."""
        history, count = self.history, self.x.shape[1]
        lags = min(max(2 * averaged_steps(self.seasons), 14), 48)
        seen, x = history.seen * history.is_consecutive[: history.rows], self.x[..., : history.rows]
        errors = (innovations / (1.25 * average(magnitude(innovations), seen) + 1e-3)).clamp(-3, 3)
        errors, seen = (errors * seen)[:, None], seen[:, None]
        later = F.pad(errors[:, 0], (-1, lags)).unfold(1, history.rows, 1).mT
        lagged = x * seen * self.reaches @ later / ((x**2 * seen).sum(2, keepdim=True) + 1).sqrt()
        products = (x * errors @ x.mT / (x**2 * seen @ x.mT**2 + 1).sqrt()).triu(1)
        scores = torch.cat([products, lagged], 2).flatten(1).abs()
        used = int((scores > STANDARD_ERRORS).sum(1).max())
        scores, best = (x[..., None] for x in scores.topk(min(MOST_TERMS, used)))
        form = best % (count + lags)
        lag, other = (form - count + 1).relu(), form.clamp(max=count)
        return Terms(best // (count + lags), lag, other, scores > STANDARD_ERRORS)

    def term_group(self, terms: Terms, p: Priors) -> Group:
        x, time = F.pad(self.x, (0, 0, 0, 1), value=1.0), self.history.time
        rows = (torch.arange(len(time)) - terms.lag).relu()
        is_known = time[rows] == time - terms.lag  # not so among the sampled rows
        delayed = x.take_along_dim(terms.covariate, 1).gather(2, rows) * is_known
        values = delayed * x.take_along_dim(terms.other, 1) * terms.is_used
        return Group("covariate", values, p.effect, p.covariate_dof)


def _next_step(x: Tensor, sampled: Tensor) -> Tensor:
    """After the horizon, it is what the covariate's autocorrelation expects."""
    known = torch.cat([sampled, x[..., sampled.shape[2] + 1 :]], 2)
    products, squares = ((x[..., :-1] * y).sum(2, keepdim=True) for y in (known, x[..., :-1]))
    return torch.cat([known, x[..., -1:] * products / (squares + 1e-9)], 2)


def _moving_average(x: Tensor, sampled: Tensor, width: int) -> Tensor:
    sums = F.pad(x[..., sampled.shape[2] :], (width, 0)).cumsum(2)
    return torch.cat([sampled, (sums[..., width:] - sums[..., :-width]) / width], 2)


def centred(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """Each covariate about its mean where `y` was observed, and its values in those rows."""
    past = x[..., : y.shape[1]].masked_fill(y.isnan()[:, None], torch.nan)
    centre = mean(past)
    rounding = 1e-13 * centre.abs()
    x, past = x - centre, past - centre
    return x.masked_fill(x.abs() <= rounding, 0), past.masked_fill(past.abs() <= rounding, 0)


def _standardised(x: Tensor, z: Tensor) -> tuple[Tensor, Tensor]:
    """Each over the rows where `z` was observed, and whether it is no flag."""
    x, past = centred(x, z)
    deviation, past = mean(past**2).sqrt(), past.nan_to_num()
    low, high = past.amin(2, keepdim=True), past.amax(2, keepdim=True)
    x = (x / deviation.maximum((high - low) / 6)).nan_to_num(0.0, 0.0, 0.0).clamp(-100, 100)
    return x.float(), ((past > low) & (past < high) & (past != 0)).any(2, keepdim=True)


def _likeliest(x: Tensor, z: Tensor) -> Tensor:
    """`B C 1`: the covariates whose changes are most like the target's, the best first."""
    changes = z.diff()[:, None]
    own = F.normalize(x[..., : z.shape[1]].diff() * (changes == changes), dim=2)
    likeness = (own @ changes.nan_to_num().mT).abs()
    return likeness.argsort(dim=1, descending=True, stable=True)[:, :MOST_COVARIATES]
