"""Forecast errors on real data with covariates."""

from dataclasses import replace

import numpy as np

from benchmarks import tasks
from benchmarks.contenders import SHORT_FIT, build
from benchmarks.harness import Table, grid
from nf_timexer.datasets import EPF_MARKETS

LEVELS = (50, 80, 95)


def epf(data, covariates, model, market, **settings):
    task = tasks.epf(data, market, covariates)
    nf, seconds = task.fit(build(model, task, **settings))

    def errors(part):
        forecasts, actual = task.forecasts(nf, part)
        return forecasts[..., 0].astype(float) - actual

    # The short fit is only there to be compared on validation rows.
    if model == SHORT_FIT:
        return {"fit_seconds": seconds, "validation_mae": np.mean(np.abs(errors("validation")))}
    error = errors("test")
    assert error.shape == (1, 10_460, 24)
    return {
        "fit_seconds": seconds,
        "validation_mae": np.mean(np.abs(errors("validation"))) if model == "NHITS" else np.nan,
        "test_mse": np.mean(error**2),
        "test_mae": np.mean(np.abs(error)),
        "every_73rd_mae": np.mean(np.abs(error[:, ::73])),
    }


def backtest(task, model, **settings):
    """Fit on all rows before the test rows, without validation, and score those."""
    nf, _ = task.fit(build(model, task, **settings), task.train + task.validation)
    levels = LEVELS if model in OURS else ()
    quantiles = [0.5 + side * level / 200 for level in levels for side in (-1, 1)]
    forecasts, actual = task.forecasts(nf, "test", quantiles or None)
    error = (actual[..., None] - forecasts)[~np.isnan(actual)].astype(float)
    inside = (error[:, 1::2] >= 0) & (error[:, 2::2] <= 0)
    coverage = zip(levels, inside.mean(0), strict=True)
    return {"mae": np.abs(error[:, 0]).mean()} | {f"coverage_{n}": share for n, share in coverage}


def fields(data, model, field):
    if field in tasks.FIELDS:
        return backtest(tasks.FIELDS[field](data), model)
    # The peers have no default look-back.
    lookback = {} if model in OURS else {"input_size": 84}
    return backtest(
        replace(tasks.long_horizon(data, field), arguments={"h": 12}), model, **lookback
    )


OURS = ["TimeXer", "PatchTSTx", "Gateformer"]
FIELD_PEERS = ["NHITS, standard", "TiDE, standard", "XLinear, standard"]

TABLES = {
    "epf": Table(
        "Electricity prices, and the time to reach NHITS's validation error",
        [
            *grid(
                covariates=["hist"],
                model=["TimeXer, one week", "built-in TimeXer", "built-in TimeXer, tuned"],
                market=EPF_MARKETS,
            ),
            *grid(
                covariates=["futr"],
                model=["TimeXer", "TimeXer, one week", SHORT_FIT, "NHITS", "XLinear"],
                market=EPF_MARKETS,
            ),
        ],
        epf,
    ),
    "fields": Table(
        "Five real data sets from other fields, with defaults",
        [
            *grid(model=["TimeXer", *FIELD_PEERS], field=tasks.FIELDS),
            # On validation rows, the robust scaler beats the standard one only here.
            *grid(model=["NHITS, robust"], field=["beverages"]),
            *grid(model=["TimeXer", *FIELD_PEERS[:2]], field=tasks.SMALL_FILES),
        ],
        fields,
    ),
}
