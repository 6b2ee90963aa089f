"""Generated series of known kinds, each forecast with default settings after a fit of its own."""

import numpy as np
from neuralforecast import NeuralForecast

import nf_timexer
from benchmarks.harness import QUIET, Table, grid
from benchmarks.shape_kinds import KINDS, draw

# The regression's priors were estimated with the seeds from 100 on.
SEEDS = range(7)


def error_ratio(model, shape, **arguments):
    past, future = shape.df[: -shape.h], shape.df[-shape.h :]
    nf = NeuralForecast(
        [model(h=shape.h, futr_exog_list=shape.covariates, alias="forecast", **QUIET, **arguments)],
        shape.freq,
    )
    nf.fit(past)
    forecast = nf.predict(futr_df=future.drop(columns="y"))
    return shape.error_ratio(forecast["forecast"].to_numpy())


def measure(data, model, kind):
    ratios = [error_ratio(getattr(nf_timexer, model), draw(kind, seed)) for seed in SEEDS]
    return {"median": np.median(ratios), "worst": max(ratios)}


TABLES = {"shapes": Table(__doc__, grid(model=["TimeXer"], kind=KINDS), measure)}
