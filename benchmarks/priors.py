"""Estimates the regression's priors by gradient descent on the quantile loss of some fev tasks.

Only rows before each task's first test window are read. The training rows of the M3 and Tourism
competitions add short series. Generated ones join too, so that a prior cannot gain a little on
average by failing on a rare kind of series.
"""

import argparse
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from neuralforecast import NeuralForecast

from benchmarks import fev_bench, folder, generated, published
from benchmarks.fev_forecasters import Ours
from benchmarks.harness import QUIET, silence
from nf_timexer import TimeXer
from nf_timexer.data.long_history import LongHistory
from nf_timexer.data.panel import Panel
from nf_timexer.data.summary import Split
from nf_timexer.data.table import Cutoffs
from nf_timexer.inference.backtest import sampled_cutoffs
from nf_timexer.regression.forecast import forecast
from nf_timexer.regression.history import History
from nf_timexer.regression.priors import PRIORS

LEVELS = torch.arange(1, 10) / 10
WINDOWS, WINDOWS_A_STEP, SHAPES_A_KIND, SHAPES_A_STEP = 192, 6, 8, 6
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


def sample_of(nf, cutoffs, unit):
    plan = nf.models[0].plan
    panel = Panel(nf.state.history, plan.layout)
    history = LongHistory(panel, plan.seasons, False, {}).gather(cutoffs, plan.layout.h)
    actual = panel.targets(cutoffs, np.arange(plan.layout.h))[:, 0]
    return Sample(history, plan.seasons, torch.tensor(actual).double(), torch.tensor(unit))


def later_half(nf, units):
    """Windows from the later half of the fitted rows. `units` are the series' naive errors."""
    table, h = nf.state.history, nf.h
    half = max(int(np.median(table.lengths)) // 2, h)
    series, rows = sampled_cutoffs(table, False, Split(half), h, WINDOWS)
    kept = ((rows - table.indptr[series] >= 8) & (units[series] > 0))[:, 0]
    return sample_of(nf, Cutoffs(series[kept], rows[kept]), units[series[kept]])


def task_sample(task):
    frames, forecaster = folder.earlier_rows(task, 150), Ours(task, "TimeXer", linear_share=1)
    forecaster.fit(frames)
    return later_half(forecaster.nf, folder.naive_errors(frames.past, task).to_numpy())


def competition_sample(name):
    task = published.panel(name)
    nf = NeuralForecast([TimeXer(**task.arguments, linear_share=1, **QUIET)], 1)
    nf.fit(task.until(task.train + task.validation))
    return later_half(nf, np.ones(len(nf.uids)))


def generated_sample(shape):
    """Its last window, in about the unit of the simple method's quantile loss."""
    model = TimeXer(
        shape.h, futr_exog_list=shape.covariates, linear_share=1, **QUIET, **shape.arguments
    )
    nf, actual = NeuralForecast([model], shape.freq), shape.df["y"].to_numpy()[-shape.h :]
    nf.fit(shape.df)
    unit = max(1 / shape.error_ratio(actual + 1), (np.abs(actual).mean() + 1) / 100) / 2.5
    return sample_of(
        nf, Cutoffs(np.array([[0]]), nf.state.history.lengths[:, None] - shape.h), [[unit]]
    )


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
        drawn = [
            shapes[index].losses(priors, torch.tensor([0])).add(0.3).log()
            for index in rng.integers(len(shapes), size=SHAPES_A_STEP)
        ]
        loss = torch.stack(losses).mean() + SHAPES_SHARE * torch.cat(drawn).mean()
        optimiser.zero_grad()
        # A weak pull towards the start keeps a prior that the data says little of in its place.
        (loss + 2e-4 * (logs - first).square().sum()).backward()
        if torch.nn.utils.clip_grad_norm_([logs], 0.2).isfinite():
            optimiser.step()
        schedule.step()
    return rebuilt(start, (float(f"{value:.2g}") for value in logs.exp().tolist()))


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.priors", description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, help="each with a tasks.yaml")
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument(
        "--leave-out",
        type=int,
        default=4,
        help="leave out one data set in so many, to report the loss there; 0 for none",
    )
    arguments = parser.parse_args()
    silence()
    samples = {
        name: task_sample(task)
        for path in arguments.folders
        for name, task in fev_bench.tasks_in(path).items()
        if name not in folder.SET_ASIDE
    } | {name.replace(" ", "_"): competition_sample(name) for name in published.PANELS}
    # Tasks whose names begin alike come from one data set.
    sets = sorted({name.split("_")[0] for name in samples})
    left_out = sets[:: arguments.leave_out] if arguments.leave_out and len(sets) > 1 else []
    is_left_out = pd.Series({name: name.split("_")[0] in left_out for name in samples})
    shapes = [
        generated_sample(generated.draw(kind, 100 + seed))
        for kind in generated.KINDS
        for seed in range(SHAPES_A_KIND)
    ]
    used = [sample for name, sample in samples.items() if not is_left_out[name]]
    priors = estimate(used, shapes, arguments.steps)
    ratios = pd.Series(
        {
            name: float(sample.all_losses(priors).mean() / sample.all_losses(PRIORS).mean())
            for name, sample in samples.items()
        }
    )
    print(*(f"{name} = {value}" for name, value in priors._asdict().items()), sep="\n")
    print("\nThe quantile loss, over that of the present priors:")
    print(pd.DataFrame({"loss": ratios, "left out": is_left_out}).round(3).to_string())
    means = np.exp(np.log(ratios).groupby(is_left_out).mean())
    print(means.rename({False: "estimated on", True: "left out"}).round(3).to_string())


if __name__ == "__main__":
    main()
