"""Finds out how far a pretrained network can be trusted on series that it has never seen."""

from dataclasses import replace
from functools import partial

import numpy as np

from nf_timexer.data.summary import Split
from nf_timexer.data.table import Table
from nf_timexer.inference.backtest import Backtest
from nf_timexer.inference.forecasts import forecast
from nf_timexer.inference.predictor import Predictor

WEIGHTS = (0.2, 0.4, 0.6, 0.8)


def best_ensemble_weight(
    predictor: Predictor, table: Table, split: Split, least: float, most: float
) -> float:
    """The regression's weight that does best on the later half of the training rows.

    The network has yet to train on them, so none need be held out. This changes `predictor.plan`.
    """
    layout = predictor.plan.layout
    half = max((int(np.median(table.lengths)) - split.held_out) // 2, 1)
    backtest = Backtest(table, layout.h, layout.joint, Split(half, split.held_out), to_the_end=True)
    at_that_weight = partial(forecast, predictor.eval(), h=layout.h, regressions={})

    def score(weight: float) -> float:
        predictor.plan = replace(predictor.plan, ensemble_weight=weight)
        return backtest.score(backtest.run(at_that_weight, table))

    weights = sorted({min(max(weight, least), most) for weight in (*WEIGHTS, most)})
    # With too few rows to backtest, the regression has nothing to go on either.
    return min(weights, key=score) if len(backtest) else weights[0]
