"""Pretraining on related series, against a fit on the new series alone and one on all series."""

import numpy as np
import pandas as pd
from neuralforecast import NeuralForecast

from benchmarks.fev_forecasters import LEVELS
from benchmarks.harness import QUIET, Table, grid
from benchmarks.newcomers import CASES
from nf_timexer import PatchTSTx, pretrain

OBJECTIVES = {"pretrained": "forecast", "masked patches only": "masked"}


def _loss(nf, case, episode):
    """The summed quantile loss of one horizon after another."""
    times, h, total = np.unique(episode["ds"]), case.arguments["h"], 0.0
    for start in range(case.known, len(times) - h + 1, h):
        past, future = (
            episode[episode["ds"] < times[start]],
            episode[episode["ds"].isin(times[start : start + h])],
        )
        forecast = nf.predict(past, futr_df=future.drop(columns="y"), quantiles=LEVELS)
        forecast = forecast.merge(future[["unique_id", "ds", "y"]])
        errors = forecast[["y"]].to_numpy() - forecast.filter(like="_ql").to_numpy()
        total += np.nansum(errors * (np.array(LEVELS) - (errors < 0)))
    return total


def measure(data, method, case, earlier=False):
    """With `earlier`, it runs on the older rows on which the defaults were chosen."""
    case = CASES[case](data, earlier)
    model, nf, loss = PatchTSTx(**case.arguments | QUIET), None, 0.0
    if method in OBJECTIVES:
        pretrain(model, case.related, case.freq, objective=OBJECTIVES[method])
    for episode in case.episodes:
        known = episode[episode["ds"] < np.unique(episode["ds"])[case.known]]
        # The fit on all series is long, so it is made once, as the pretraining is.
        if method != "one fit on all series" or nf is None:
            nf = NeuralForecast([model], case.freq)
            nf.fit(pd.concat([case.related, known]) if "all series" in method else known)
        loss += _loss(nf, case, episode)
    return {"loss": loss}


TABLES = {
    "pretraining": Table(
        "Short series with long relatives",
        grid(method=["alone", *OBJECTIVES, "one fit on all series"], case=CASES),
        measure,
    )
}
