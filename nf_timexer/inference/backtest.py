"""Windows with their actual values, by which forecasts are scored during a fit or a search."""

import math
from copy import deepcopy

import numpy as np
import torch
from neuralforecast.losses.pytorch import MQLoss, sCRPS

from nf_timexer.data.panel import Panel
from nf_timexer.data.summary import Split
from nf_timexer.data.table import Cutoffs, Table
from nf_timexer.inference.forecast import Forecast
from nf_timexer.outputs.distributions import AnyLoss
from nf_timexer.outputs.point import MULTI_QUANTILE, plain_score
from nf_timexer.outputs.readouts import IMPLICIT

# Enough windows to tell forecasts apart, and few enough to cost little beside a short fit.
WINDOWS = 256
# The windows are also scored in groups that share few rows, to tell a real gain from luck.
MOST_GROUPS, FEW_GROUPS = 8, 4
DECILES = [i / 10 for i in range(1, 10)]


class Backtest:
    """Those of `cutoffs` that have something to score before the last `test_size` rows.

    `loss` scores them, in each series' `units`. If it is None, or cannot score columns of values,
    the score is the quantile loss at the deciles.
    """

    def __init__(
        self,
        panel: Panel,
        cutoffs: Cutoffs,
        test_size: int,
        loss: AnyLoss | None = None,
        units: np.ndarray | None = None,
    ) -> None:
        own: AnyLoss = MQLoss(quantiles=DECILES) if lacks_columns(loss) else deepcopy(loss)
        self.loss = own.cpu()
        scorer = self.loss.mql if isinstance(self.loss, sCRPS) else self.loss
        levels = scorer.quantiles.tolist() if isinstance(scorer, MULTI_QUANTILE) else []
        self.quantiles = [round(level, 6) for level in levels]  # the loss holds them as float32

        rows, layout = panel.gather(cutoffs, test_size), panel.layout
        past, actual = rows.target.double().split([layout.lookback, layout.h], -1)
        weight = rows.weight * (past == past).any(-1, keepdim=True)
        kept = weight.flatten(1).any(1).numpy()
        self.cutoffs = Cutoffs(cutoffs.series[kept], cutoffs.rows[kept])
        units = np.ones(len(panel)) if units is None else units
        self.unit = torch.from_numpy(units[self.cutoffs.series, None]).double()
        self.past = past.where(past == past, past.nanmean(-1, keepdim=True))[kept].nan_to_num()
        self.actual, self.weight = actual[kept].nan_to_num(), weight[kept].double()
        self.groups = _groups(self.cutoffs, panel.ends, layout.h)

    def __len__(self) -> int:
        return len(self.cutoffs.rows)

    def columns(self, forecast: Forecast) -> np.ndarray:
        """`B N h Q`: what the loss scores."""
        if self.quantiles and forecast.readout.gives_quantiles:
            return forecast.quantiles(self.quantiles)
        return forecast.point[..., None]

    def score(self, columns: np.ndarray) -> float:
        return self._score(columns, np.ones(self.groups.shape, bool))

    def scores_by_group(self, columns: np.ndarray) -> np.ndarray:
        groups = np.unique(self.groups[self.weight.any(-1).numpy()])
        return np.array([self._score(columns, self.groups == group) for group in groups])

    def _score(self, columns: np.ndarray, chosen: np.ndarray) -> float:
        values = torch.from_numpy(columns) / self.unit.unsqueeze(-1)
        tensors = values, self.actual / self.unit, self.weight, self.past / self.unit
        with torch.no_grad():
            return float(plain_score(self.loss, *(each[chosen].unsqueeze(1) for each in tensors)))


def lacks_columns(loss: AnyLoss | None) -> bool:
    return loss is None or loss.is_distribution_output or isinstance(loss, IMPLICIT)


def is_clear(gains: np.ndarray) -> bool:
    """Whether the mean gain over the groups of windows is above its standard error."""
    return len(gains) > 2 and bool(gains.mean() > gains.std(ddof=1) / math.sqrt(len(gains)))


def sampled_cutoffs(
    table: Table, joint: bool, split: Split, least_steps: int, count: int = WINDOWS, step: int = 1
) -> Cutoffs:
    """About `count` series' windows that have at least `least_steps` in the validation rows."""
    distances = split.test_size + np.arange(split.val_size, least_steps - 1, -step)
    choices = len(distances) * (1 if joint else len(table))
    wanted = max(count // len(table), FEW_GROUPS) if joint else count
    drawn = np.sort(np.random.default_rng(0).choice(choices, min(wanted, choices), replace=False))
    first, when = np.divmod(drawn[:, None], max(len(distances), 1))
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
