"""Generated series of known kinds, each forecast with default settings after a fit of its own."""

import numpy as np
import pandas as pd
from neuralforecast import NeuralForecast

import nf_timexer
from benchmarks.generated import KINDS, draw
from benchmarks.harness import QUIET, Table, grid

# The regression's priors were estimated with the seeds from 100 on.
SEEDS = range(7)


def error_ratio(model, shape, **arguments):
    past, future = shape.df[: -shape.h], shape.df[-shape.h :]
    arguments |= {"futr_exog_list": shape.covariates, "alias": "forecast", **shape.arguments}
    nf = NeuralForecast([model(h=shape.h, **QUIET, **arguments)], shape.freq)
    nf.fit(pd.concat([past, shape.others]))
    forecast = nf.predict(past, futr_df=future.drop(columns="y"))
    return shape.error_ratio(forecast["forecast"].to_numpy())


def measure(data, model, kind):
    ratios = [error_ratio(getattr(nf_timexer, model), draw(kind, seed)) for seed in SEEDS]
    return {"median": np.median(ratios), "worst": max(ratios)}


TABLES = {"shapes": Table(__doc__, grid(model=["TimeXer"], kind=KINDS), measure)}
