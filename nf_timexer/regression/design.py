"""All the columns for a batch of histories, with their priors and the weights of the rows."""

import torch
from torch import Tensor

from nf_timexer.regression.columns import season_groups, trend_groups
from nf_timexer.regression.covariates import covariate_groups
from nf_timexer.regression.priors import Priors
from nf_timexer.regression.seasons import Season


class Design:
    """From scaled histories `B T` and future covariates `B C T+h`, both with NaN for gaps."""

    def __init__(self, z: Tensor, x: Tensor, seasons: tuple[Season, ...], p: Priors) -> None:
        batch, steps = z.shape
        self.steps, self.h, self.seasons = steps, x.shape[2] - steps, seasons
        self.seen, self.z = (z == z).float(), z.nan_to_num()
        self.age = torch.arange(steps - 1.0, -1, -1)
        span = (self.seen.cumsum(1) > 0).sum(1, keepdim=True).clamp(min=1)
        self.rows = self.seen * (1 + self.age / (p.fade_age * span)) ** -p.fade  # B T
        self.count = self.rows.sum(1, keepdim=True)

        groups = trend_groups(z, self.h, span, p) + season_groups(seasons, steps, self.h, p)
        if x.shape[1]:
            groups += covariate_groups(x, z, span, seasons, p)
        self.values = torch.cat([g.values.expand(batch, -1, -1) for g in groups], 1)  # B P T+h
        self.prior = torch.cat(
            [g.variance * torch.ones(batch, g.values.shape[-2]) for g in groups], 1
        )
        group = torch.repeat_interleave(torch.tensor([g.values.shape[-2] for g in groups]))
        self.together = (group[:, None] == group).float()  # P P
        self.first_ramp = int((group < [g.name for g in groups].index("level")).sum())
        self.seasonal = torch.tensor([g.family in ("season", "year") for g in groups])[group]
        self.group_firmness, self.column_firmness = (
            torch.stack([torch.as_tensor(getattr(p, f"{g.family}_{of}")) for g in groups])[group]
            for of in ("group", "column")
        )
