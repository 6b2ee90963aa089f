"""The linear path of a model that release 0.4 or 0.5 fitted, kept so that it forecasts as it did.

It is a regression on the future covariates, with autoregressive errors. No fit makes one now.
"""

from collections.abc import Collection
from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nf_timexer.config.plan import Plan
from nf_timexer.config.settings import Config
from nf_timexer.data.batch import Batch
from nf_timexer.inference.network_output import NetworkOutput
from nf_timexer.inference.predictor import Predictor
from nf_timexer.layers.window import Shape, Window

MOST_LAGS, MOST_CATEGORIES, MOST_EFFECTS, MOST_SMOOTHED = 1024, 64, 1024, 256


def saved_predictor(config: Config, plan: Plan) -> Predictor:
    """An untrained one, with room for the weights that were saved under this plan."""
    return (PredictorWithPath if plan.has_linear_path else Predictor)(config, plan)


class PredictorWithPath(Predictor):
    def __init__(self, config: Config, plan: Plan) -> None:
        super().__init__(config, plan)
        self.linear_path = LinearPath(plan.shape(config), plan.layout.historic)

    def network_output(self, batch: Batch, seed: int | None = None) -> NetworkOutput:
        output = super().network_output(batch, seed)
        path = batch.loc + batch.scale * self.linear_path(batch.window)
        shift = self.linear_path.share * (path - output.in_scale([0.5])[..., 0])
        return replace(output, batch=output.batch._replace(loc=batch.loc + shift))


class LinearPath(nn.Module):
    def __init__(self, shape: Shape, historic: Collection[int]) -> None:
        super().__init__()
        self.shape, self.reach = shape, min(shape.lookback, MOST_LAGS)
        self.numbers = [i for i in range(shape.numeric) if i not in historic]
        self.categories = {
            i: category.cardinality
            for i, category in enumerate(shape.categories)
            if shape.numeric + i not in historic and category.cardinality <= MOST_CATEGORIES
        }
        effects = 3 * len(self.numbers) + sum(self.categories.values())
        self.effects = nn.Buffer(torch.zeros(effects if effects <= MOST_EFFECTS else 0))
        self.lags = nn.Buffer(torch.zeros(self.reach + 1, shape.horizon))  # the last is a constant
        # The lowest and highest level of each number in training. A line would run wild past them.
        self.bounds = nn.Buffer(torch.zeros(2, len(self.numbers), 1))
        # The smoother's, for filling gaps. While they are 0, a gap holds the window's mean.
        self.covariances = nn.Buffer(torch.zeros(min(self.reach, MOST_SMOOTHED)))
        self.share = nn.Buffer(torch.tensor(0.0))

    def forward(self, window: Window) -> Tensor:
        """`B N h`, in the window's scale."""
        target, effect = (
            self._filled(window)[..., -self.reach :],
            self.effects @ self._signals(window),
        )
        unexplained = F.pad(target - effect[..., : self.reach], (0, 1), value=1.0)
        return unexplained @ self.lags + effect[..., self.reach :]

    def _filled(self, window: Window) -> Tensor:
        """The target, with what a Gaussian process expects in its gaps."""
        steps = len(self.covariances)
        missing = (window.observed[..., -steps:] == 0).flatten(0, 1).cpu()
        if not self.covariances[0] or not missing.any():
            return window.target
        times, target = torch.arange(steps), window.target.flatten(0, 1).cpu().double()
        precision = self.covariances.cpu().double()[(times[:, None] - times).abs()].inverse()
        pulls = target[:, -steps:] @ precision
        for index in missing.any(1).nonzero()[:, 0]:
            gaps = missing[index]
            expected = torch.linalg.solve(precision[gaps][:, gaps], -pulls[index, gaps])
            target[index, -steps:][gaps] = expected
        return target.float().to(window.target.device).view_as(window.target)

    def _signals(self, window: Window) -> Tensor:
        """`B N effects reach+h`: what each effect multiplies, centred on the look-back."""
        if not len(self.effects):
            size = (*window.target.shape[:2], 0, self.reach + self.shape.horizon)
            return window.target.new_zeros(size)
        covariates, known, codes = (
            x[..., self.shape.lookback - self.reach :]
            for x in (window.covariates, window.known, window.codes)
        )
        level, spread = window.level[:, :, self.numbers], window.spread[:, :, self.numbers]
        levels = torch.addcmul(level, covariates[:, :, self.numbers], spread).clamp(*self.bounds)
        # The distance from the training mean lets both cold and heat raise a load.
        parts = [covariates[:, :, self.numbers], levels, levels.abs()]
        masks = 3 * [known[:, :, self.numbers]]
        for i, cardinality in self.categories.items():
            chosen = codes[:, :, i, None] == torch.arange(1, cardinality + 1).to(codes)[:, None]
            parts.append(chosen * covariates[:, :, self.shape.numeric + i, None])
            masks.append((codes[:, :, i, None] > 0).expand_as(chosen))
        values, seen = torch.cat(parts, 2), torch.cat(masks, 2)
        total, count = (x[..., : self.reach].sum(-1, keepdim=True) for x in (values * seen, seen))
        return (values - total / count.clamp(min=1)) * seen * (count > 0)
