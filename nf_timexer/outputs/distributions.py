"""Parameters, means and quantiles of NeuralForecast's distribution losses.

NeuralForecast's own scaling of parameters has floors, such as 0.2 of the window's scale for a
Normal's deviation, and its sampled quantiles depend on the rest of the batch. So both are replaced
here. Its likelihoods are used as they are.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from neuralforecast.losses import pytorch as losses
from scipy import stats
from torch import Tensor
from torch.nn import functional as F

# NeuralForecast's losses share no base class that declares what they offer.
AnyLoss = Any
Parameters = tuple[Any, ...]


class Family:
    """A distribution that is not known here, such as a user's own: the loss scales and samples."""

    counts = False
    widens = False
    # Whether it is a location and a spread, so that another forecast can move it.
    shifts = False

    def __init__(self, loss: AnyLoss) -> None:
        self.loss = loss

    def check_targets(self, target: np.ndarray, name: str) -> None:
        """Refuse values that the distribution cannot produce."""
        if self.counts and (negative := target[target < 0]).size:
            raise ValueError(
                f"A {type(self).__name__} loss cannot fit {name!r}, which has {negative.size} "
                f"negative values, such as {negative[0]:g}. Use another loss, or leave out "
                "local_scaler_type if scaling made them negative."
            )

    def parameters(self, raw: Parameters, loc: Tensor, scale: Tensor) -> Parameters:
        """The loss's `distr_args`, from its `domain_map` and the window's location and scale."""
        return self.loss.scale_decouple(output=raw, loc=loc, scale=_positive(scale))

    def widened(self, parameters: Parameters, extra: Tensor) -> Parameters:
        """The same mean, with about `extra` more standard deviation, if the family `widens`."""
        return parameters

    def summary(self, parameters: Parameters, quantiles: Sequence[float]) -> Tensor:
        """`B h 1+Q`: the mean, then the quantiles."""
        samples, mean, _ = self.loss.sample(distr_args=parameters)
        levels = samples.new_tensor(quantiles)
        return torch.cat([mean, samples.quantile(levels, -1).movedim(0, -1)], -1).squeeze(2)


class Spline(Family):
    """ISQF, which is defined by its quantile function."""

    def summary(self, parameters: Parameters, quantiles: Sequence[float]) -> Tensor:
        *_, loc, scale = parameters
        spline = self.loss.get_distribution(parameters).base_dist
        midpoints = [(i + 0.5) / 100 for i in range(100)]
        levels = loc.new_tensor([*midpoints, *quantiles]).view(-1, 1, 1, 1)
        values = spline.quantile(levels.expand(-1, *spline.batch_shape)).squeeze(-1).movedim(0, -1)
        return loc + scale * torch.cat(
            [values[..., :100].mean(-1, keepdim=True), values[..., 100:]], -1
        )


class Tabulated(Family):
    """A distribution that scipy has, or a mixture of several."""

    def components(self, *parameters: np.ndarray) -> Any:
        raise NotImplementedError

    def summary(self, parameters: Parameters, quantiles: Sequence[float]) -> Tensor:
        # B h 1 components: the 1 is room for the quantiles.
        arrays = [
            p.detach().cpu().double().reshape(*p.shape[:3], -1).numpy()
            for p in parameters
            if isinstance(p, Tensor)
        ]
        weights = arrays.pop() if getattr(self.loss, "weighted", False) else 1 / arrays[0].shape[-1]
        components = self.components(*arrays)
        levels = np.array(quantiles)
        bounds = components.ppf(levels[:, None])
        low, high = bounds.min(-1), bounds.max(-1)
        # A mixture's quantile lies between those of its components.
        for _ in range(24):
            if (high <= low).all():
                break
            middle = np.floor((low + high) / 2) if self.counts else (low + high) / 2
            reached = (components.cdf(middle[..., None]) * weights).sum(-1) >= levels
            low, high = (
                np.where(reached, low, middle + self.counts),
                np.where(reached, middle, high),
            )
        mean = (components.mean() * weights).sum(-1)
        # Levels closer than the search resolves must not cross either.
        high = np.sort(high, -1)[..., levels.argsort().argsort()]
        return parameters[0].new_tensor(np.concatenate([mean, high], -1))

    def _weights(self, raw: Sequence[Tensor]) -> Parameters:
        return tuple(logits.softmax(-1) for logits in raw)


class Normals(Tabulated):
    """One, or a mixture."""

    widens = True

    def parameters(self, raw: Parameters, loc: Tensor, scale: Tensor) -> Parameters:
        mean, deviation, *weights = raw
        return (*_located(mean, deviation, loc, scale), *self._weights(weights))

    def widened(self, parameters: Parameters, extra: Tensor) -> Parameters:
        mean, deviation, *weights = parameters
        return (mean, deviation + _like(extra, deviation), *weights)

    def components(self, *parameters: np.ndarray) -> Any:
        return stats.norm(*parameters)


class Normal(Normals):
    shifts = True


class StudentT(Tabulated):
    widens = shifts = True

    def parameters(self, raw: Parameters, loc: Tensor, scale: Tensor) -> Parameters:
        freedom, mean, deviation = raw
        return (3 + F.softplus(freedom), *_located(mean, deviation, loc, scale))

    def widened(self, parameters: Parameters, extra: Tensor) -> Parameters:
        freedom, mean, deviation = parameters
        return freedom, mean, deviation + extra * ((freedom - 2) / freedom).sqrt()

    def components(self, *parameters: np.ndarray) -> Any:
        return stats.t(*parameters)


class Bernoulli(Tabulated):
    counts = True

    def check_targets(self, target: np.ndarray, name: str) -> None:
        if (other := target[np.abs(target * (target - 1)) > 0]).size:
            raise ValueError(
                f"A Bernoulli loss needs 0 or 1 in {name!r}, but it holds {other[0]:g}. Convert "
                "the target, or use another loss."
            )

    def parameters(self, raw: Parameters, loc: Tensor, scale: Tensor) -> Parameters:
        return ((raw[0] + loc.logit(eps=0.02)).sigmoid(),)

    def components(self, *parameters: np.ndarray) -> Any:
        return stats.bernoulli(*parameters)


class Poisson(Tabulated):
    counts = True

    def parameters(self, raw: Parameters, loc: Tensor, scale: Tensor) -> Parameters:
        rate, *weights = raw
        return (_count_mean(rate, loc, scale), *self._weights(weights))

    def components(self, *parameters: np.ndarray) -> Any:
        return stats.poisson(*parameters)


class NegativeBinomial(Tabulated):
    counts = widens = True

    def parameters(self, raw: Parameters, loc: Tensor, scale: Tensor) -> Parameters:
        raw_mean, raw_excess, *weights = raw
        mean = _count_mean(raw_mean, loc, scale)
        # The variance is mean (1 + excess). The window's own ratio is where learning starts.
        typical = _like(((scale**2 + 0.1) / (loc.abs() + 0.1)), mean)
        excess = (typical * (raw_excess - 1).clamp(max=10).exp()).clamp(1e-2, 1e6)
        return (mean / excess, excess / (1 + excess), *self._weights(weights))

    def widened(self, parameters: Parameters, extra: Tensor) -> Parameters:
        total_count, probability, *weights = parameters
        excess = probability / (1 - probability)
        mean = total_count * excess
        variance = ((mean * (1 + excess)).sqrt() + _like(extra, mean)) ** 2
        wider = (variance / mean - 1).clamp(1e-2, 1e6)
        return (mean / wider, wider / (1 + wider), *weights)

    def components(self, *parameters: np.ndarray) -> Any:
        total_count, probability = parameters
        return stats.nbinom(total_count, 1 - probability)


class Tweedie(Family):
    counts = True

    def parameters(self, raw: Parameters, loc: Tensor, scale: Tensor) -> Parameters:
        raw_mean, rho = raw
        return _count_mean(raw_mean, loc, scale).log(), rho

    def summary(self, parameters: Parameters, quantiles: Sequence[float]) -> Tensor:
        """The mass at zero is exact; the rest is a shifted gamma with the same three moments."""
        log_mean, rho = parameters
        mean = log_mean.detach().cpu().double().exp().numpy()
        positive = -np.expm1(-(mean ** (2 - rho)) / (2 - rho))
        size = mean / positive
        square = (mean**rho + mean**2) / positive
        cube = (rho * mean ** (2 * rho - 1) + 3 * mean ** (rho + 1) + mean**3) / positive
        variance = square - size**2
        skew = (cube - 3 * size * variance - size**3) / variance**1.5
        levels = 1 - (1 - np.array(quantiles)) / positive
        values = stats.pearson3.ppf(levels.clip(1e-9), skew, size, np.sqrt(variance))
        values = np.where(levels > 0, values.clip(0), 0)
        return log_mean.new_tensor(np.concatenate([mean, values], -1))


def _like(statistic: Tensor, parameter: Tensor) -> Tensor:
    """Give a window's statistic the extra axis that a mixture's parameters have."""
    return statistic.unsqueeze(-1) if parameter.ndim > statistic.ndim else statistic


def _positive(scale: Tensor) -> Tensor:
    return scale.clamp(min=1e-30)


def _located(mean: Tensor, deviation: Tensor, loc: Tensor, scale: Tensor) -> Parameters:
    loc, scale = _like(loc, mean), _like(scale, mean)
    return loc + scale * mean, _positive(scale * (F.softplus(deviation) + 1e-3))


def _count_mean(raw: Tensor, loc: Tensor, scale: Tensor) -> Tensor:
    """Positive, and equal to the window's level when `raw` is 0."""
    level, unit = _like(loc, raw).clamp(min=0) + 0.01, _like(scale, raw).clamp(min=1)
    # Rounding off over a quarter of the window's spread keeps a gradient below zero.
    knee = (unit / 4).clamp(min=1)
    start = level / knee + torch.log(-torch.expm1(-level / knee))
    return knee * F.softplus(start + raw * unit / knee) + 1e-6


FAMILIES: dict[str, type[Family]] = {
    "Normal": Normal,
    "GMM": Normals,
    "StudentT": StudentT,
    "Bernoulli": Bernoulli,
    "Poisson": Poisson,
    "PMM": Poisson,
    "NegativeBinomial": NegativeBinomial,
    "NBMM": NegativeBinomial,
    "Tweedie": Tweedie,
    "ISQF": Spline,
}


def family_of(loss: AnyLoss) -> Family:
    name = loss.distribution if type(loss) is losses.DistributionLoss else type(loss).__name__
    return FAMILIES.get(name, Family)(loss)
