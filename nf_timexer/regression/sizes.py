"""The regression of the target itself, with AR(1) errors and robust weights."""

from functools import cached_property

import torch
from torch import Tensor

from nf_timexer.regression.columns import all_groups, changed_columns, row_weights
from nf_timexer.regression.covariates import Covariates, Terms
from nf_timexer.regression.design import Design, Group
from nf_timexer.regression.episodes import past_episodes
from nf_timexer.regression.history import History, average, magnitude, previous
from nf_timexer.regression.month_days import month_day_group
from nf_timexer.regression.priors import Priors
from nf_timexer.regression.profile import category_effects, seasonal_profile
from nf_timexer.regression.ridge import Posterior, Whitening, evidence_updates
from nf_timexer.regression.seasons import Season
from nf_timexer.regression.shifts import shift_group

FIRST_AR, UPDATES, EPISODE_WEIGHT = 0.5, 2, 1e-3


class Regression:
    """Of a scaled target. A first solve finds further columns, outliers and the AR coefficient."""

    coefficients: Tensor  # B P, of the latest solve
    residuals: Tensor  # B T, likewise

    def __init__(self, history: History, seasons: tuple[Season, ...], p: Priors) -> None:
        self.history, self.seasons, self.p, rows = history, seasons, p, history.rows
        self.z, self.weights = history.target.nan_to_num(), row_weights(history, p)
        self.paired = history.seen * previous(history.seen) * history.is_consecutive[:rows]
        self.ar, self.is_ordinary = torch.full((len(self.z), 1), FIRST_AR), self.weights > 0
        self.terms: Terms | None = None
        self.categories = torch.zeros(len(self.z), len(history.time))
        covariates = Covariates(history, seasons)
        self.design = Design(groups := all_groups(covariates, p), len(self.z))
        self.variances = self.design.variances
        self._solve(self.weights)
        self._extend(groups, covariates)
        self.ar = self._autocorrelation()
        self.robust_weights = self.weights * self._robustness()
        self.posterior = self._solve(self.robust_weights)

        self.last = (self.is_ordinary * torch.arange(rows)).argmax(1, keepdim=True)
        self.lead = history.time[rows:] - history.time[self.last]
        self.carry = self.ar**self.lead
        usable = self.paired * self.is_ordinary
        self.profile = seasonal_profile(
            self.innovations(self.residuals), usable, history, seasons, p
        )

    def _extend(self, groups: list[Group], covariates: Covariates) -> None:
        """Solve again with what the residuals show: shifts, episodes, days, lags and products."""
        history, seasons, past = self.history, self.seasons, slice(self.history.rows)
        self.categories = category_effects(self.residuals.detach(), history.seen, history, self.p)
        self.z = self.z - self.categories[:, past]
        self.residuals = (self.residuals - self.categories[:, past]) * history.seen
        residuals = self.residuals.detach()
        effects = self._explained("season", "holiday", "covariate") + self.categories
        effects = effects[:, past].detach()
        episodes = past_episodes(history, effects, seasons)
        found = [shift_group(history, effects, seasons), month_day_group(history, residuals)]
        if covariates.x.shape[1]:
            innovations = residuals - self._autocorrelation().detach() * previous(residuals)
            self.terms = covariates.found_terms(innovations)
            found.append(covariates.term_group(self.terms, self.p))
        marks = episodes, self.categories, *(group.values.flatten(1) for group in found)
        if (changed := torch.stack([x.any(1) for x in marks]).any(0)).any():
            self.is_ordinary &= ~episodes
            self.weights = self.weights * torch.where(episodes, EPISODE_WEIGHT, 1.0)
            self.design = Design([*groups, *found], len(self.z))
            self._solve_again(changed)

    def _solve_again(self, changed: Tensor) -> None:
        """The other histories have nothing in the further columns, and keep their first solve."""
        design, whitening = self.design.select(changed), self.whitening(self.weights)
        whitening, rows = Whitening(*(x[changed] for x in whitening)), self._rows[changed]
        new = evidence_updates(
            design, self.z[changed], whitening, rows, design.variances, UPDATES, self.p
        )
        further = self.design.variances[:, self.variances.shape[1] :]
        coefficients = torch.cat([self.coefficients, 0 * further], 1)
        self.coefficients = coefficients.index_put((changed,), new.coefficients)
        self.variances = torch.cat([self.variances, further], 1).index_put(
            (changed,), new.variances
        )
        self.residuals = self._residuals()

    def _solve(self, weights: Tensor) -> Posterior:
        whitening = self.whitening(weights)
        found = evidence_updates(
            self.design, self.z, whitening, self._rows, self.variances, UPDATES, self.p
        )
        self.coefficients, self.variances = found.coefficients, found.variances
        self.residuals = self._residuals()
        return found

    @property
    def _rows(self) -> Tensor:
        return self.weights.sum(1, keepdim=True)

    def whitening(self, weights: Tensor) -> Whitening:
        return Whitening.of(weights, self.ar * self.paired, self.ar)

    def _explained(self, *names: str) -> Tensor:
        """`B T+h`, by these groups or by all."""
        columns = self.design.named(*names) if names else 1.0
        return self.design.combined(self.coefficients * columns)

    def _residuals(self) -> Tensor:
        return (self.z - self._explained()[:, : self.history.rows]) * self.history.seen

    def innovations(self, residuals: Tensor) -> Tensor:
        """What the residual before did not foretell of each."""
        return self.whitening(self.history.seen)(residuals[:, None])[:, 0]

    def _autocorrelation(self) -> Tensor:
        """The AR coefficient, from residuals that are limited so that no outlier decides it."""
        residuals = self.residuals
        now = (residuals / (3 * average(magnitude(residuals), self.weights) + 1e-9)).tanh()
        before, both = previous(now), self.weights * self.paired
        measured = 2 * average(now * before, both) / (average(now**2 + before**2, both) + 1e-8)
        stretched = self.p.ar_gain * measured.clamp(-0.99, 0.99).atanh() - self.p.ar_shift
        return stretched.tanh().clamp(1e-3, 0.995)

    def _robustness(self) -> Tensor:
        """Cauchy weights, which fall for a large innovation and for a row far from the fit."""

        def relative(values: Tensor) -> Tensor:
            return values / (average(magnitude(values).sqrt(), self.weights) ** 2 + 1e-9)

        residuals = self.residuals
        surprise = relative(self.innovations(residuals)) / self.p.outlier
        return 1 / (1 + surprise**2 + (relative(residuals) / self.p.excursion) ** 2)

    def centre(self, seasonal: bool) -> Tensor:
        """`B h`. Unless `seasonal`, the seasons are fitted but left out."""
        ahead, carried = (
            slice(self.history.rows, None),
            self.carry * self.residuals.gather(1, self.last),
        )
        centre = (self._explained() + self.categories)[:, ahead] + carried
        if seasonal:
            return centre + self._recurring[:, ahead]
        return centre - self._explained("season", "month day")[:, ahead]

    @cached_property
    def _recurring(self) -> Tensor:
        """`B T+h`. Over the horizon, each expected innovation is carried on as a residual is."""
        h, (past, expected) = self.history.h, self.profile.tensor_split([self.history.rows], 1)
        spectra = torch.fft.rfft(torch.stack([expected, self.ar ** torch.arange(h)]), 2 * h)
        return torch.cat([past, torch.fft.irfft(spectra[0] * spectra[1])[:, :h]], 1)

    @property
    def unexplained(self) -> Tensor:
        """`B T`: the residuals, less what recurs."""
        return self.residuals - self.profile[:, : self.history.rows]

    def rare_effects(self) -> Tensor:
        """`B h`: those of holidays, narrow peaks and categories, which a network seldom meets."""
        effects = self._explained("holiday", "month day") + self._recurring + self.categories
        return effects[:, self.history.rows :]

    def effect_of(self, plan: History, supported: bool = False) -> Tensor:
        """`B h`: of other future covariates. What the data has not `supported` can be left out."""
        columns = changed_columns(self.design, plan, self.seasons, self.p, self.terms)
        own, posterior = self.design.named("covariate"), self.posterior
        effect = (posterior.coefficients[:, None, own] @ columns)[:, 0]
        if not supported:
            return effect
        variance = (posterior.covariance[:, own][..., own] @ columns * columns).sum(1)
        return effect / (1 + (variance * posterior.noise / (effect**2 + 1e-12)) ** 2)
