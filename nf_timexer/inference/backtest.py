"""A small backtest on the last rows of a table, by which forecasts are compared during a fit."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from neuralforecast.losses.pytorch import MQLoss, sCRPS

from nf_timexer.config import defaults
from nf_timexer.data.layout import Layout
from nf_timexer.data.panel import Panel
from nf_timexer.data.summary import Split
from nf_timexer.data.table import Cutoffs, Table
from nf_timexer.outputs.distributions import AnyLoss
from nf_timexer.outputs.point import MULTI_QUANTILE, plain_score
from nf_timexer.outputs.readouts import IMPLICIT

# Enough windows to tell forecasts apart, and few enough to cost little beside a short fit.
WINDOWS = 256
# The windows are also scored in groups that share few rows, to tell a real gain from luck.
MOST_GROUPS, FEW_GROUPS = 8, 4
DECILES = [i / 10 for i in range(1, 10)]

Forecast = Callable[[Table, Cutoffs, Sequence[float]], np.ndarray]


class Backtest:
    """A sample of the windows whose horizons lie in the validation rows.

    They are scored with `loss`, in the target's unit. If it is None, or cannot score a forecast,
    the score is the quantile loss in standard deviations of each series. With `to_the_end`, a
    horizon may run past those rows, and only its first steps count.
    """

    def __init__(
        self,
        table: Table,
        h: int,
        joint: bool,
        split: Split,
        loss: AnyLoss | None = None,
        to_the_end: bool = False,
    ) -> None:
        is_own = loss is None or loss.is_distribution_output or isinstance(loss, IMPLICIT)
        self.loss = MQLoss(quantiles=DECILES) if is_own else loss
        scorer = self.loss.mql if isinstance(self.loss, sCRPS) else self.loss
        self.quantiles = scorer.quantiles.tolist() if isinstance(scorer, MULTI_QUANTILE) else []

        lookback = defaults.input_size(h)
        panel = Panel(table, Layout(h, lookback, lookback, joint))
        sample = _sample(table, 1 if to_the_end else h, joint, split)
        rows = panel.gather(sample, split.test_size)
        past, actual = rows.target.double().split([lookback, h], -1)
        weight = rows.weight * (past == past).any(-1, keepdim=True)
        kept = weight.flatten(1).any(1).numpy()
        self.cutoffs = Cutoffs(sample.series[kept], sample.rows[kept])
        units = panel.spreads(split.held_out) if is_own else np.ones(len(table))
        self.unit = torch.from_numpy(units[self.cutoffs.series, None]).double()
        self.past = past.where(past == past, past.nanmean(-1, keepdim=True))[kept].nan_to_num()
        self.actual, self.weight = actual[kept].nan_to_num(), weight[kept].double()
        self.groups = _groups(self.cutoffs, panel.ends, h)

    def __len__(self) -> int:
        return len(self.cutoffs.rows)

    def run(self, forecast: Forecast, table: Table) -> np.ndarray:
        """`B N h Q`: those columns of a model's forecast that the loss scores."""
        values = forecast(table, self.cutoffs, self.quantiles or [0.5])
        # A model that gives quantiles puts its point forecast before them.
        first = int(len(self.quantiles) not in (0, values.shape[-1]))
        return values[..., first : first + max(len(self.quantiles), 1)]

    def score(self, forecasts: np.ndarray) -> float:
        return self._score(forecasts, np.ones(self.groups.shape, bool))

    def scores_by_group(self, forecasts: np.ndarray) -> np.ndarray:
        groups = np.unique(self.groups[self.weight.any(-1).numpy()])
        return np.array([self._score(forecasts, self.groups == group) for group in groups])

    def _score(self, forecasts: np.ndarray, chosen: np.ndarray) -> float:
        values = torch.from_numpy(forecasts) / self.unit.unsqueeze(-1)
        tensors = values, self.actual / self.unit, self.weight, self.past / self.unit
        with torch.no_grad():
            return float(plain_score(self.loss, *(each[chosen].unsqueeze(1) for each in tensors)))


def _sample(table: Table, least_steps: int, joint: bool, split: Split) -> Cutoffs:
    distances = split.test_size + np.arange(split.val_size, least_steps - 1, -1)
    choices = len(distances) * (1 if joint else len(table))
    wanted = max(WINDOWS // len(table), FEW_GROUPS) if joint else WINDOWS
    drawn = np.sort(np.random.default_rng(0).choice(choices, min(wanted, choices), replace=False))
    first, when = np.divmod(drawn[:, None], len(distances))
    series = first + np.arange(len(table) if joint else 1)
    return Cutoffs(series, table.indptr[1:][series].astype(np.int64) - distances[when])


def _groups(cutoffs: Cutoffs, ends: np.ndarray, h: int) -> np.ndarray:
    """`B N`: stretches of time of at least a horizon, split by series if they are few."""
    ages = ends[cutoffs.series] - cutoffs.rows
    ages -= ages.min(initial=ages.max(initial=0))
    span = int(ages.max(initial=0)) + 1
    stretches = min(-(-span // h), MOST_GROUPS)
    groups = ages * stretches // span
    return groups if stretches >= FEW_GROUPS else groups * FEW_GROUPS + cutoffs.series % FEW_GROUPS
