"""A fit's backtest on held-out rows, which sets the members' weights and the intervals' width."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from scipy.optimize import minimize_scalar
from scipy.special import expit, logit

from nf_timexer import runtime
from nf_timexer.config.plan import Findings, Plan
from nf_timexer.data.panel import Panel
from nf_timexer.data.summary import Split
from nf_timexer.inference.backtest import WINDOWS, Backtest, is_clear, sampled_cutoffs
from nf_timexer.inference.blend import Blend
from nf_timexer.inference.forecast import Forecast
from nf_timexer.inference.naive import seasonal_naive
from nf_timexer.inference.predictor import Predictor
from nf_timexer.inference.regressions import Regressions

# The prior's standard deviations, of the weight's log odds and of the width's logarithm.
WEIGHT_DEVIATION, WIDTH_DEVIATION = 1.3, 0.5
# The noise changes from one period to the next, so only a part of what the check finds of the
# width lasts, and later rows need a little more.
LASTING, LATER_WIDTH = 0.4, 1.05
# Of a series' standard deviation, over all quantiles. Rows that all members get nearly right tell
# nothing.
NEGLIGIBLE = 0.01
# A row is scored in at most this many windows, since overlapping ones say much the same.
OVERLAP = 8
# A fit loses clearly if its error is this many times the seasonal naive forecast's.
CLEAR_LOSS = 1.25


class Check:
    """On the validation rows of `split`, which are the last of the fit's training rows."""

    def __init__(
        self, predictor: Predictor, panel: Panel, split: Split, regressions: Regressions
    ) -> None:
        self.predictor, self.panel, self.regressions = predictor, panel, regressions
        self.prior, self.rows, h = predictor.plan, split.val_size, panel.layout.h
        # Series share their dates, so more of them add less than more rows do.
        self.independent_windows = min(self.rows / h * math.sqrt(len(panel)), WINDOWS)
        count = min(math.ceil(OVERLAP * max(self.rows / h, 1) * len(panel)), WINDOWS)
        least_steps = min(h, self.rows // 2 + 1)
        cutoffs = sampled_cutoffs(panel.table, panel.layout.joint, split, least_steps, count)
        loss = None if predictor.readout().gives_quantiles else predictor.config.loss
        self.backtest = Backtest(
            panel, cutoffs, split.test_size, loss, panel.spreads(split.held_out)
        )

    def __bool__(self) -> bool:
        """Whether there is anything to score."""
        return bool(self.backtest)

    def forecast(self) -> Forecast:
        with runtime.evaluation_mode(self.predictor):
            return self.predictor.forecast(
                self.panel, self.backtest.cutoffs, None, self.regressions
            )

    @torch.no_grad()
    def run(self, seen_before: bool, weight_deviation: float = WEIGHT_DEVIATION) -> None:
        """Give the predictor the weight and the width that suit its present network.

        Rows that it has `seen_before` flatter the network, so they cannot raise its weight, nor
        narrow the intervals.
        """
        predictor, plan = self.predictor, self.prior
        predictor.plan = plan
        if not plan.ensemble_weight:
            return
        blends = list(self.forecast().blends)
        plan = self._best_weights(blends, seen_before, weight_deviation)
        blends = [_weighted(blend, plan) for blend in blends]
        if predictor.readout().gives_quantiles and not predictor.loss.is_distribution_output:
            plan = replace(plan, width=plan.width * self._best_width(blends, seen_before))
        predictor.plan = plan

    def _best_weights(self, blends: list[Blend], seen_before: bool, deviation: float) -> Plan:
        """One choice after another: the head's form, head or network, and the regression."""
        levels, plan = self._levels(), self.prior
        members = [(blend, blend.members(levels)) for blend in blends]

        def columns(changed: Callable[[Plan, float], Plan], change: float) -> list[torch.Tensor]:
            return [_weighted(b, changed(plan, change)).combined(m, levels) for b, m in members]

        choices = [_with_more_years, _with_more_head] * bool(plan.head_shares and not seen_before)
        choices += [_with_more_regression] * (self.predictor.config.training.linear_share is None)
        for choice in choices:
            plan = choice(
                plan, self._most_probable(partial(columns, choice), deviation, seen_before)
            )
        return plan

    def _best_width(self, blends: list[Blend], seen_before: bool) -> float:
        def columns(change: float) -> list[torch.Tensor]:
            return [blend.widened(math.exp(change)).columns(self._levels()) for blend in blends]

        found = self._most_probable(columns, WIDTH_DEVIATION, seen_before)
        return math.exp(LASTING * found) * (1 if seen_before else LATER_WIDTH)

    def _levels(self) -> list[float] | None:
        return self.backtest.quantiles if self.predictor.readout().gives_quantiles else None

    def _most_probable(
        self, columns: Callable[[float], list[torch.Tensor]], deviation: float, only_up: bool
    ) -> float:
        """The change with the highest posterior, under a normal prior and Laplace-like errors."""
        scored = slice(1, 1 + len(levels)) if (levels := self._levels()) else slice(1)
        floor = NEGLIGIBLE / max(len(self.backtest.quantiles), 1)

        def cost(change: float) -> float:
            loss = self.backtest.score(torch.cat(columns(change))[..., scored].numpy())
            return self.independent_windows * math.log(loss + floor) + (change / deviation) ** 2 / 2

        bounds = 0 if only_up else -4 * deviation, min(4 * deviation, 8)
        best = minimize_scalar(cost, bounds=bounds, options={"xatol": 0.01}).x
        return round(best * 20) / 20  # so that rounding errors in the data's unit change nothing

    def findings(self) -> Findings:
        """How the predictor does as it now is, beside the seasonal naive forecast."""
        forecast, backtest, plan = self.forecast(), self.backtest, self.predictor.plan
        actual, weight = backtest.actual.numpy(), backtest.weight.numpy()
        naive = seasonal_naive(
            self.panel, backtest.cutoffs, forecast.h, plan.naive_period, [0.1, 0.5, 0.9]
        )

        def mean(values: np.ndarray, weight: np.ndarray = weight) -> float:
            return float(np.average(values, weights=weight))

        def coverage(bounds: np.ndarray) -> float:
            return mean((bounds[..., 0] <= actual) & (actual <= bounds[..., -1]))

        own, plain = (np.abs(point - actual) for point in (forecast.median, naive[..., 1]))
        excess = (own - CLEAR_LOSS * plain) / backtest.unit.numpy()
        groups = np.unique(backtest.groups[weight.any(-1)])
        by_group = [mean(excess, weight * (backtest.groups == g)[..., None]) for g in groups]
        gives_quantiles = forecast.readout.gives_quantiles
        return Findings(
            self.rows,
            mean(own),
            mean(plain),
            coverage(forecast.quantiles([0.1, 0.9])) if gives_quantiles else None,
            coverage(naive),
            # A mean or a high quantile is not meant to have the least absolute error.
            0.5 in forecast.readout.column_levels([0.5]) and is_clear(np.array(by_group) - 1e-3),
        )


def _weighted(blend: Blend, plan: Plan) -> Blend:
    return replace(blend, weight=plan.ensemble_weight, head_shares=plan.head_shares)


def _moved(share: float, change: float) -> float:
    """By so much in its log odds."""
    return float(expit(logit(share) + change))


def _with_more_regression(plan: Plan, change: float) -> Plan:
    return replace(plan, ensemble_weight=_moved(plan.ensemble_weight, change))


def _with_more_head(plan: Plan, change: float) -> Plan:
    total = sum(plan.head_shares)
    shares = tuple(share / total * _moved(total, change) for share in plan.head_shares)
    return replace(plan, head_shares=shares)


def _with_more_years(plan: Plan, change: float) -> Plan:
    total = sum(plan.head_shares)
    yearly = _moved(plan.head_shares[1] / total, change)
    return replace(plan, head_shares=(total * (1 - yearly), total * yearly))
