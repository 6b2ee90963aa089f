"""What a fitted regression expects of the horizon, in its own units."""

from functools import lru_cache

import torch
from torch import Tensor

from nf_timexer.regression.posterior import Posterior, average, size

# The echo of an error fades over this many cycles.
ECHO_CYCLES = 3


class Horizon:
    """Each method gives `B h`. Unless `seasonal`, the seasons are left out of the centre."""

    def __init__(self, posterior: Posterior, seasonal: bool) -> None:
        self.posterior, self.seasonal = posterior, seasonal
        self.design = d = posterior.design
        self.last = (d.seen * torch.arange(d.steps)).argmax(1, keepdim=True)
        self.lead = torch.arange(1.0, d.h + 1) + d.age[self.last]
        self.carry = posterior.memory**self.lead

    def columns(self) -> Tensor:
        """The weighted sum of the columns."""
        d = self.design
        weights = self.posterior.weights * (~d.seasonal | self.seasonal)
        return (weights[:, None] @ d.values[..., d.steps :])[:, 0]

    def centre(self) -> Tensor:
        """With what stays of the last error, and an echo of what the harmonics missed."""
        d, errors = self.design, self.posterior.errors
        centre = self.columns() + self.carry * errors.gather(1, self.last)
        for kind, period, _ in d.seasons:
            if self.seasonal and kind in ("week", "year"):
                echo = _echoes(period, d.steps, d.h)
                centre = centre + self.posterior.p.echo * (errors @ echo) / (d.seen @ echo + 0.3)
        return centre

    def spread(self) -> Tensor:
        """About a standard deviation: the model's own, adjusted to the errors that it has made."""
        d, fit, p = self.design, self.posterior, self.posterior.p
        news = size(fit.news())
        usual = ((news * d.rows).sum(1, keepdim=True) + p.blind) / (d.count + 0.5)
        age = (d.age - d.age[self.last]).clamp(min=0)
        lately = average(news, d.seen * (-age / (p.lately_age * d.h)).exp()) / usual + 0.02
        spread = (self._variance() * fit.noise.sqrt() * usual).sqrt()
        return spread * lately**p.lately * (1 + p.few_rows / (d.count + 1))

    def _variance(self) -> Tensor:
        """From the weights, the noise and the level's walk, in units of the noise."""
        d, fit, p = self.design, self.posterior, self.posterior.p
        newest = d.values.take_along_dim(self.last[:, None], 2)
        ahead = d.values[..., d.steps :] - self.carry[:, None] * newest
        return (
            p.of_weights * (fit.covariance @ ahead * ahead).sum(1).clamp(min=0)
            + p.of_noise * (1 - self.carry**2) / (1 - fit.memory**2)
            + p.of_level * fit.group_variances[:, d.first_ramp, None] * self.lead**p.of_level_lead
        )


@lru_cache(maxsize=8)
def _echoes(period: float, steps: int, h: int) -> Tensor:
    """`T h`: the past steps that lie whole cycles before each future one."""
    lag = torch.arange(steps - 1.0, -1, -1)[:, None] + torch.arange(1, h + 1)
    cycles = (lag / period).round()
    nearness = (1 - (lag - cycles * period).abs()).relu()
    return nearness * (cycles > 0) * ((1 - cycles) / ECHO_CYCLES).exp()
