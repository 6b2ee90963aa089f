"""Fits a `Dependence` to the normal scores of forecast errors, by their second moments.

The scores are not centred, since a bias lasts through the horizon like any other error.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import nnls

from nf_timexer.outputs.dependence import USUAL_STEPS, Dependence, clocks

MOST_FACTORS, MOST_GROUPS, MOST_SHARED = 8, 3, 0.995
# The defaults count as much as this many rows, and this many horizons, of one series.
PRIOR_ROWS, PRIOR_HORIZONS = 1, 0.05
# A short stretch shows few of the shifts that are to come. So what errors add to a total's variance
# is raised by these factors, over the number of horizons and over the root of the number of rows.
DOUBT_OF_STEPS, DOUBT_OF_SERIES = 3.0, 2.0
# Over the number of rows: the share of independent errors that seems to last.
BY_CHANCE = 3.0


@dataclass(frozen=True, eq=False)
class HeldOutErrors:
    """Two scores have the expected product `correlation * information * information`.

    Attributes:
        scores: `series cutoffs steps`, with 0 where there is none.
        information: Their expected variances.
        sizes: How large each series' errors are, and so how much it counts in a total.
        steps: Which steps of the horizon these are.
        rows: How many rows of a series they cover.
        horizons: The same, in horizons.
    """

    scores: np.ndarray
    information: np.ndarray
    sizes: np.ndarray
    steps: np.ndarray
    rows: int
    horizons: float

    def dependence(self, ids: Sequence[str], static: Mapping[str, np.ndarray]) -> Dependence:
        count, trust = (
            len(self.scores),
            1 / (PRIOR_ROWS / self.rows + PRIOR_HORIZONS / self.horizons),
        )
        products, counts = self._by_steps(np.eye(count))
        overall = self._shares(products, counts, np.array(USUAL_STEPS), trust * math.sqrt(count))
        if count == 1:
            return Dependence(self._doubted(overall), self._doubted(overall))
        same = {name: values[:, None] == values for name, values in static.items()}
        loadings, groups = self._across_series(same)
        correlation = loadings @ loadings.T + sum(x * same[name] for name, x in groups.items())
        share = np.square(loadings).sum(1).mean() + sum(groups.values())
        np.fill_diagonal(correlation, 0)
        # A factor that chance could have made looks as if it lasted.
        strength = min(self.rows * np.square(correlation).mean(), 1)
        shared = self._shares(*self._by_steps(correlation), overall, trust * strength**2)
        rest = (products - share * counts * np.tensordot(shared, self._kernels, 1)) / (1 - share)
        own = self._shares(rest, counts, overall, trust * count * (1 - share) ** 2)
        return Dependence(
            self._doubted(shared),
            self._doubted(own),
            _plain(loadings.mean(0)),
            dict(zip(ids, map(_plain, loadings), strict=False)),
            tuple(zip(groups, _plain(np.array([*groups.values()])), strict=True)),
        )

    @cached_property
    def _kernels(self) -> np.ndarray:
        """`kinds steps steps`: the correlations in each kind of path."""
        times = clocks(self.steps)
        return np.exp(-abs(times[:, :, None] - times[:, None]))

    def _by_steps(self, correlation: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`steps steps` sums of products, and their weights, over pairs of series."""
        pairs = (self.scores, correlation), (self.information, correlation**2)
        products, counts = (
            np.tensordot(x, np.tensordot(weights, x, 1), ([0, 1], [0, 1])) for x, weights in pairs
        )
        return products, counts

    def _shares(
        self, products: np.ndarray, counts: np.ndarray, prior: np.ndarray, trust: float
    ) -> np.ndarray:
        """The mixture of kinds that is nearest `products / counts`, shrunk towards a prior."""
        pairs = (counts > 1e-9) & ~np.eye(len(counts), dtype=bool)
        if not pairs.any():
            return prior
        roots, variance = (
            np.sqrt(counts[pairs]),
            np.clip(products.trace() / counts.trace(), 0.01, 1),
        )
        lasting = nnls((self._kernels[1:, pairs] * roots).T, products[pairs] / roots / variance)[0]
        shares = np.append(max(1 - lasting.sum(), 0), lasting)
        return (trust * shares / shares.sum() + prior) / (trust + 1)

    def _doubted(self, shares: np.ndarray) -> tuple[float, ...]:
        """With more of the last kind, a shift, as far as any error lasts beyond its step."""
        parts = shares * self._kernels.mean((1, 2))
        lasting = max(parts[1:].sum() - BY_CHANCE / self.rows, 0)
        added = DOUBT_OF_STEPS * lasting / max(self.horizons, 1)
        shift = min(added / max(1 - parts.sum(), 1e-9), 0.5)
        return _plain((1 - shift) * shares + shift * np.eye(len(shares))[-1])

    def _by_series(self, cutoffs: slice) -> tuple[np.ndarray, np.ndarray]:
        """`series series` correlations and their weights, with nothing on the diagonal."""
        products, weights = (
            np.tensordot(x[:, cutoffs], x[:, cutoffs], ([1, 2], [1, 2])) * (1 - np.eye(len(x)))
            for x in (self.scores, self.information)
        )
        return (products / weights.clip(1)).clip(-1, 1), weights

    def _across_series(self, same: Mapping[str, np.ndarray]) -> tuple[np.ndarray, dict[str, float]]:
        """The loadings and the groups' shares.

        Correlations are shrunk to what the groups explain, by as much of the rest as is noise. So
        their mean is not shrunk, and a large total depends on that.
        """
        (measured, weights), half = self._by_series(slice(None)), self.scores.shape[1] // 2
        if not weights.any():
            return np.tile(Dependence().usual_loadings, (len(measured), 1)), {}
        level, groups = self._groups(measured, weights * np.outer(self.sizes, self.sizes), same)
        grouped = sum(share * same[name] for name, share in groups.items())
        rest = (measured - level - grouped) * (weights > 0)
        noise = (1 - measured**2) ** 2 * self.scores[0].size / self.rows / weights.clip(1)
        if half:  # errors that last are fewer than they look, which the two halves show
            (early, _), (late, _) = map(self._by_series, (slice(half), slice(half, None)))
            noise = np.maximum(noise, np.average((early - late) ** 2 / 4, weights=weights))
        kept = max(1 - (weights * noise).sum() / max((weights * rest**2).sum(), 1e-12), 0)
        level *= 1 + DOUBT_OF_SERIES / math.sqrt(self.rows) * (1 - level)
        chance = kept * math.sqrt(len(rest) * np.average(noise, weights=weights))
        return _factors(level + kept * rest, chance, MOST_SHARED - sum(groups.values())), groups

    def _groups(
        self, measured: np.ndarray, weights: np.ndarray, same: Mapping[str, np.ndarray]
    ) -> tuple[float, dict[str, float]]:
        """The correlation of any two series, and what each static covariate clearly adds to it."""
        pairs = np.triu(weights > 0)
        roots = np.sqrt(weights[pairs] / weights.max())
        names = [name for name, is_same in same.items() if 0 < is_same[pairs].mean() < 1]
        while True:
            design = np.stack([roots, *(roots * same[name][pairs] for name in names)], 1)
            shares = nnls(design, roots * measured[pairs])[0]
            least = [max(3 / math.sqrt(self.rows * same[x][pairs].sum()), 0.01) for x in names]
            ratios = shares[1:] / least
            if len(names) <= MOST_GROUPS and (ratios > 1).all():
                level, *added = shares / max(shares.sum() / MOST_SHARED, 1)
                return level, dict(zip(names, added, strict=True))
            names.pop(int(ratios.argmin()))


def _factors(correlation: np.ndarray, chance: float, most: float) -> np.ndarray:
    """`series factors`, by principal axis factoring. No series has more variance than `most`.

    A factor must have more variance than `chance` gives it, or be the one that all series share.
    """
    np.fill_diagonal(correlation, 0)
    variances = abs(correlation).max(1)
    for _ in range(8):
        np.fill_diagonal(correlation, variances)
        values, vectors = (x[..., ::-1] for x in np.linalg.eigh(correlation))
        chosen = (values > max(2 * chance, 0.02 * values[0])) & (
            values >= values[:MOST_FACTORS][-1]
        )
        chosen[abs(vectors.sum(0)).argmax()] = True
        loadings = vectors[:, chosen] * np.sqrt(values[chosen].clip(0))
        shrink = (max(most, 0) / np.square(loadings).sum(1).clip(1e-12)).clip(max=1)
        loadings *= np.sqrt(shrink)[:, None]
        variances = np.square(loadings).sum(1)
    return loadings * np.where(loadings.sum(0) < 0, -1, 1)


def _plain(values: np.ndarray) -> tuple[float, ...]:
    return tuple(values.round(4).tolist())
