"""Historic covariates that foretell the target, and so act as future ones for a few steps."""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional as F

from nf_timexer.regression.history import History, mean

# A covariate leads the target if their changes' correlation is so many standard errors.
MOST_LEADERS, STANDARD_ERRORS = 4, 4.5


def with_leaders(history: History) -> tuple[History, Tensor]:
    """With the leaders among its future covariates, each delayed by its lead.

    Also gives the longest lead as `B 1`, which is 0 where chance would explain them all.
    """
    steps, h, lags = history.rows, history.h, 2 * history.h
    sampled = ~history.is_consecutive.roll(-1)[:steps]
    y, historic = (x.masked_fill(sampled, torch.nan) for x in (history.target, history.historic))
    changes = torch.cat([y[:, None], historic], 1).diff()
    changes = F.normalize((changes / (3 * mean(changes.abs()))).tanh().nan_to_num(), dim=2)
    spectra = torch.fft.rfft(changes.float(), 2 * (steps + lags))
    alike = torch.fft.irfft(spectra[:, :1] * spectra[:, 1:].conj())[..., : lags + 1].abs()
    # A covariate that merely shares the target's season is no better at a lag than at once.
    scores, leads = (alike[..., 1:] - alike[..., :1]).max(2, keepdim=True)
    scores, chosen = scores.topk(min(MOST_LEADERS, scores.shape[1]), 1)
    is_clear = scores * history.seen.sum(1).sqrt()[:, None, None] > STANDARD_ERRORS
    leads = (leads.take_along_dim(chosen, 1) + 1) * is_clear

    continued = F.pad(_continued(historic.take_along_dim(chosen, 1), h), (lags, 0), value=torch.nan)
    delayed = continued.gather(2, torch.arange(steps + h) + lags - leads).where(is_clear, torch.nan)
    informed = replace(
        history,
        future=torch.cat([history.future, delayed], 1),
        neighbours=F.pad(history.neighbours, (0, 0, 0, 0, 0, chosen.shape[1]), value=torch.nan),
    )
    return informed, leads.amax(1)


def _continued(x: Tensor, h: int) -> Tensor:
    """With `h` more steps, as its autocorrelation expects them."""
    deviations = x - mean(x)
    ar = mean(deviations[..., 1:] * deviations[..., :-1]) / mean(deviations**2)
    return torch.cat([x, mean(x) + deviations[..., -1:] * ar ** torch.arange(1, h + 1)], 2)
