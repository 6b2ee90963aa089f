"""The regression of the target itself, with AR(1) errors and robust weights."""

import torch
from torch import Tensor

from nf_timexer.regression.columns import all_groups, row_weights
from nf_timexer.regression.design import Design
from nf_timexer.regression.episodes import past_episodes
from nf_timexer.regression.history import History, average, magnitude, previous
from nf_timexer.regression.priors import Priors
from nf_timexer.regression.profile import seasonal_profile
from nf_timexer.regression.ridge import Posterior, evidence_updates, whitened
from nf_timexer.regression.seasons import Season
from nf_timexer.regression.shifts import shift_group

FIRST_AR, UPDATES, EPISODE_WEIGHT = 0.5, 2, 1e-3


class Regression:
    """Of a scaled target. A first solve finds the shifts, the outliers and the AR coefficient."""

    def __init__(self, history: History, seasons: tuple[Season, ...], p: Priors) -> None:
        self.history, self.seasons, self.p, rows = history, seasons, p, history.rows
        self.z, self.weights = history.target.nan_to_num(), row_weights(history, p)
        self.paired = history.seen * previous(history.seen) * history.is_consecutive[:rows]
        self.ar = torch.full((len(self.z), 1), FIRST_AR)
        groups = all_groups(history, seasons, p)
        self.design = Design(groups, len(self.z))
        self.posterior = self._solve(self.weights, self.design.variances)

        effects = self._explained(self.design.named("season", "covariate"))[:, :rows]
        shifts = shift_group(history, effects.detach(), seasons)
        episodes = past_episodes(history, effects.detach(), seasons)
        self.is_ordinary = ~episodes
        if shifts.values.any() or episodes.any():
            self.weights = self.weights * torch.where(episodes, EPISODE_WEIGHT, 1.0)
            self.design = Design([*groups, shifts], len(self.z))
            self.posterior = self._solve(self.weights, self.design.variances)
        self.ar = self._autocorrelation()
        self.posterior = self._solve(self.weights * self._robustness(), self.posterior.variances)

        self.residuals = self._residuals()
        self.last = (history.seen * torch.arange(rows)).argmax(1, keepdim=True)
        self.lead = history.time[rows:] - history.time[self.last]
        self.carry = self.ar**self.lead

    def _solve(self, weights: Tensor, variances: Tensor) -> Posterior:
        past = self.design.values[..., : self.history.rows]
        x, y = (
            whitened(values, weights, self.ar * self.paired, self.ar)
            for values in (past, self.z[:, None])
        )
        rows = self.weights.sum(1, keepdim=True)
        return evidence_updates(x, y, rows, self.design, variances, UPDATES, self.p)

    def _explained(self, columns: Tensor | float = 1.0) -> Tensor:
        return self.design.combined(self.posterior.coefficients * columns)

    def _residuals(self) -> Tensor:
        return (self.z - self._explained()[:, : self.history.rows]) * self.history.seen

    def _innovations(self, residuals: Tensor) -> Tensor:
        """What the residual before did not foretell of each."""
        return whitened(residuals[:, None], self.history.seen, self.ar * self.paired, self.ar)[:, 0]

    def _autocorrelation(self) -> Tensor:
        """The AR coefficient, from residuals that are limited so that no outlier decides it."""
        residuals = self._residuals()
        now = (residuals / (3 * average(magnitude(residuals), self.weights) + 1e-9)).tanh()
        before, both = previous(now), self.weights * self.paired
        measured = 2 * average(now * before, both) / (average(now**2 + before**2, both) + 1e-8)
        stretched = self.p.ar_gain * measured.clamp(-0.99, 0.99).atanh() - self.p.ar_shift
        return stretched.tanh().clamp(1e-3, 0.995)

    def _robustness(self) -> Tensor:
        """Cauchy weights, which fall for a large innovation and for a row far from the fit."""

        def relative(values: Tensor) -> Tensor:
            return values / (average(magnitude(values).sqrt(), self.weights) ** 2 + 1e-9)

        residuals = self._residuals()
        surprise = relative(self._innovations(residuals)) / self.p.outlier
        return 1 / (1 + surprise**2 + (relative(residuals) / self.p.excursion) ** 2)

    def centre(self, seasonal: bool) -> Tensor:
        """`B h`. Unless `seasonal`, the seasons are fitted but left out."""
        history, carried = self.history, self.carry * self.residuals.gather(1, self.last)
        if not seasonal:
            return self._explained(~self.design.named("season"))[:, history.rows :] + carried
        innovations = self._innovations(self.residuals)
        expected = seasonal_profile(
            innovations, self.paired * self.is_ordinary, history, self.seasons, self.p
        )
        # Each expected innovation is carried on, as the last residual is.
        both = torch.stack([expected, self.ar ** torch.arange(history.h)])
        spectra = torch.fft.rfft(both, 2 * history.h)
        recurring = torch.fft.irfft(spectra[0] * spectra[1])[:, : history.h]
        return self._explained()[:, history.rows :] + carried + recurring

    def spread(self) -> Tensor:
        """`B h`, about a standard deviation: the model's own, adjusted to its latest errors."""
        history, p, count = self.history, self.p, self.weights.sum(1, keepdim=True)
        sizes = magnitude(self._innovations(self.residuals))
        usual = ((sizes * self.weights).sum(1, keepdim=True) + p.least_errors) / (count + 0.5)
        age = (history.time[self.last] - history.time[: history.rows]).clamp(min=0)
        recency = history.seen * (-(age / (p.volatility_age * history.h)).clamp(max=40)).exp()
        volatility = average(sizes, recency) / usual + 0.02
        spread = (self._variance() * self.posterior.noise.sqrt() * usual).sqrt()
        return spread * volatility**p.volatility * (1 + p.few_rows / (count + 1))

    def _variance(self) -> Tensor:
        """From the coefficients, the innovations and the level's walk, in units of the noise."""
        values, posterior, p = self.design.values, self.posterior, self.p
        newest = values.take_along_dim(self.last[:, None], 2)
        ahead = values[..., self.history.rows :] - self.carry[:, None] * newest
        walk = posterior.group_variances[:, self.design.named("level")][:, :1]
        return (
            p.of_coefficients * (posterior.covariance @ ahead * ahead).sum(1).clamp(min=0)
            + p.of_noise * (1 - self.carry**2) / (1 - self.ar**2)
            + p.of_level * walk * self.lead
        )
