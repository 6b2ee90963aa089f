"""Forecasts from later cutoffs without another solve, by conditioning on the rows in between."""

import torch
from torch import Tensor

from nf_timexer.regression.forecast import Hurdle, hurdle
from nf_timexer.regression.history import History
from nf_timexer.regression.leaders import with_leaders
from nf_timexer.regression.predictive import BY_STEP, Predictive
from nf_timexer.regression.priors import PRIORS
from nf_timexer.regression.seasons import Season

# A row calls for a solve of its own if it is so many spreads off, or if its being zero or not
# had less than this chance.
SURPRISE, UNLIKELY = 4.0, 0.1


def later_forecasts(
    history: History,
    later: Tensor,
    windows: tuple[Tensor, Tensor],
    seasons: tuple[Season, ...],
    usual_spread: float,
) -> tuple[Predictive, Tensor]:
    """`later` (`B spare`) are the targets after each history.

    Each of the `windows` has the number of a history, and of the later rows that it has seen.
    Gives their forecasts, and whether each holds, since none of its rows was a surprise.
    """
    fit, (which, count) = hurdle(history, seasons, usual_spread, True, PRIORS), windows
    steps = count[:, None] + torch.arange(history.h - history.spare)
    result = Predictive._make(
        x[which[:, None], steps] if field < BY_STEP else x[which]
        for field, x in enumerate(fit.predictive)
    )
    if not count.any():
        return result, count == 0
    gains, innovations, volatility, is_usual = _conditioned(fit, later)
    if history.historic.shape[1]:
        is_usual &= with_leaders(history)[1] == 0
    errors, is_seen = fit.errors, torch.arange(history.spare) < count[:, None]
    gains = gains[which[:, None], steps].where(is_seen[:, None], 0)
    left = 1 - gains.square().sum(2) / errors.variance[which[:, None], steps]
    widening = errors.widening(volatility) / errors.widening(errors.volatility)
    shift = (gains @ innovations[which].where(is_seen, 0)[..., None])[..., 0]
    result = result._replace(
        centre=result.centre + fit.units.scale[which] * shift,
        spread=result.spread * left.clamp(min=1e-4).sqrt() * widening[which, count, None],
    )
    return result, (is_usual[which] | ~is_seen).all(1)


def _conditioned(fit: Hurdle, later: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Gaussian conditioning, by a Cholesky factor, so that no row acts on an earlier cutoff.

    Gives each row's effect on each step (`B h spare`), its innovation, the volatility after any
    number of rows, and whether each row is usual.
    """
    (predictive, units, errors), spare = fit, later.shape[1]
    is_zero = (later == 0) & units.positive
    off = units.of(later) - ((predictive.centre[:, :spare] - units.loc) / units.scale).float()
    counts = off.isfinite() & ~is_zero
    covariance = errors.covariance(spare).nan_to_num() * counts[:, None]
    own = covariance[:, :spare] * counts[..., None] + (1e-6 + ~counts).diag_embed()
    factor, failed = torch.linalg.cholesky_ex(own.double())
    gains = torch.linalg.solve_triangular(factor.mT, covariance.double(), upper=True, left=False)
    off = off.where(counts, 0).clamp(-1e9, 1e9).double()[..., None]
    innovations = torch.linalg.solve_triangular(factor, off, upper=False)[..., 0].float()

    ages = torch.arange(spare + 1.0)[:, None] - torch.arange(spare + 1.0)
    kept = (-ages.relu() / errors.memory).exp() * (ages >= 0)
    kept[:, 1:] *= 1 - kept[1, 0]
    sizes = (errors.fit.p.of_noise**0.5 * innovations.abs() / errors.usual_size).where(counts, 1)
    volatility = torch.cat([errors.volatility, sizes], 1) @ kept.T

    chance = predictive.zero[:, :spare]
    is_usual = torch.where(is_zero, chance > UNLIKELY, counts & (chance < 1 - UNLIKELY))
    is_usual &= (innovations.abs() < SURPRISE * errors.unit) & (failed[:, None] == 0)
    return gains.float(), innovations, volatility, is_usual
