"""Estimates the regression's priors by gradient descent on the quantile loss of some fev tasks.

Only rows before each task's first test window are read. Generated series join the real ones, so
that a prior cannot gain a little on average by failing on a rare kind of series.
"""

import argparse
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from nf_timexer.regression.forecast import forecast
from nf_timexer.regression.history import History
from nf_timexer.regression.priors import PRIORS

LEVELS = torch.arange(1, 10) / 10
WINDOWS, WINDOWS_A_STEP, SHAPES_A_KIND, SHAPES_A_STEP = 192, 6, 16, 6
# The generated series' part of the loss.
SHAPES_SHARE = 0.1


class Sample(NamedTuple):
    """Some windows, what followed them, and the unit of each one's errors."""

    history: History
    seasons: tuple
    actual: torch.Tensor
    unit: torch.Tensor

    def losses(self, priors, chosen):
        quantiles = forecast(self.history.select(chosen), self.seasons, priors=priors)
        errors = self.actual[chosen, :, None].nan_to_num() - quantiles.quantiles(LEVELS)
        pinball = torch.maximum(LEVELS * errors, (LEVELS - 1) * errors).mean(2)
        return (pinball * self.actual[chosen].isfinite() / self.unit[chosen]).mean(1)

    @torch.no_grad()
    def all_losses(self, priors):
        parts = torch.arange(len(self.actual)).split(12)
        return torch.cat([self.losses(priors, part) for part in parts])


def flattened(priors):
    return [x for part in priors for x in (flattened(part) if isinstance(part, tuple) else [part])]


def rebuilt(like, values):
    """`like`, with its numbers taken from an iterator."""
    return type(like)(*(rebuilt(x, values) if isinstance(x, tuple) else next(values) for x in like))


def estimate(tasks, shapes, steps, start=PRIORS):
    """Minimises the geometric mean of the tasks' losses, over the logarithms of the priors."""
    rng, first = np.random.default_rng(0), torch.tensor(flattened(start)).log()
    logs = first.clone().requires_grad_()
    optimiser = torch.optim.Adam([logs], 0.04)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    usual = [task.all_losses(start).mean() for task in tasks]
    for _ in range(steps):
        priors, losses = rebuilt(start, iter(logs.exp())), []
        for index in rng.permutation(len(tasks))[: math.ceil(len(tasks) / 2)]:
            chosen = torch.from_numpy(rng.integers(len(tasks[index].actual), size=WINDOWS_A_STEP))
            losses.append(tasks[index].losses(priors, chosen).mean() / usual[index])
        generated = [
            shapes[index].losses(priors, torch.tensor([0])).add(0.3).log()
            for index in rng.integers(len(shapes), size=SHAPES_A_STEP)
        ]
        loss = torch.stack(losses).mean() + SHAPES_SHARE * torch.cat(generated).mean()
        optimiser.zero_grad()
        # A weak pull towards the start keeps a prior that the data says little of in its place.
        (loss + 2e-4 * (logs - first).square().sum()).backward()
        if torch.nn.utils.clip_grad_norm_([logs], 0.2).isfinite():
            optimiser.step()
        schedule.step()
    return rebuilt(start, (float(f"{value:.2g}") for value in logs.exp().tolist()))
