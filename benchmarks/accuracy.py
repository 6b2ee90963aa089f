"""Forecast errors on real data with covariates."""

from dataclasses import replace

import numpy as np
from neuralforecast.losses.pytorch import MQLoss

from benchmarks import tasks
from benchmarks.contenders import LADDER, MEAN, MEMBERS, build
from benchmarks.harness import Table, grid
from nf_timexer.datasets import EPF_MARKETS

SEEDS = [1, 2, 3]


def epf(data, covariates, model, market, seed):
    task = tasks.epf(data, market, covariates)
    name, members = ("TimeXer", MEMBERS) if model == MEAN else (model, [{}])
    fits = [
        task.fit(build(name, task, random_seed=seed + 10 * index, **settings))
        for index, settings in enumerate(members)
    ]

    def errors(part):
        forecasts, actual = zip(*(task.forecasts(nf, part) for nf, _ in fits), strict=True)
        return np.mean(forecasts, 0, dtype=float)[..., 0] - actual[0]

    error = errors("test")
    assert error.shape == (1, 10_460, 24)
    return {
        "fit_seconds": sum(seconds for _, seconds in fits),
        "validation_mae": np.mean(np.abs(errors("validation"))),
        "test_mse": np.mean(error**2),
        "test_mae": np.mean(np.abs(error)),
        "every_73rd_mae": np.mean(np.abs(error[:, ::73])),
    }


def backtest(task, loss, model, **settings):
    """Fit on all rows before the test rows, without validation, and score those."""
    if loss == "MQLoss":
        settings["loss"] = MQLoss(level=[80])
    nf, _ = task.fit(build(model, task, **settings), task.train + task.validation)
    forecasts, actual = task.forecasts(nf, "test")
    error = (actual[..., None] - forecasts)[~np.isnan(actual)].astype(float)
    figures = {"mae": np.abs(error[:, 0]).mean()}
    if loss == "MQLoss":
        levels = np.array([0.5, 0.1, 0.9])
        figures["quantile_loss"] = np.maximum(levels * error, (levels - 1) * error).mean()
        figures["coverage"] = ((error[:, 1] >= 0) & (error[:, 2] <= 0)).mean()
    return figures


def fields(data, loss, model, field, seed):
    return backtest(tasks.FIELDS[field](data), loss, model, random_seed=seed)


def robustness(data, covariates, market):
    task = tasks.epf(
        data, market, None if covariates == "none" else "futr" if "ahead" in covariates else "hist"
    )
    rng, df, settings = np.random.default_rng(0), task.df.copy(), {"max_steps": 1000}
    for column in task.df.columns[3:]:
        if "zeros" in covariates:
            df[column] = 0.0
        if "noise" in covariates:
            df[column] = rng.normal(size=len(df))
        if "missing" in covariates:
            df[f"{column}_missing"] = 1.0 * (rng.random(len(df)) < 0.3)
    if "look-back" in covariates:
        settings["input_size"], settings["exog_input_size"] = map(
            int, covariates.split()[-1].split("/")
        )
    task = replace(task, df=df)
    return task.errors(task.fit(build("TimeXer", task, **settings))[0], "test")


OURS = ["TimeXer", "PatchTSTx", "Gateformer"]
FIELD_PEERS = ["NHITS, standard", "TiDE, standard", "XLinear", "XLinear, standard"]

TABLES = {
    "epf": Table(
        "Electricity prices, and the time to reach each peer's validation error",
        [
            *grid(covariates=["hist", "futr"], model=["TimeXer"], market=EPF_MARKETS, seed=SEEDS),
            *grid(covariates=["futr"], model=OURS[1:], market=EPF_MARKETS, seed=SEEDS),
            *grid(
                covariates=["futr"], model=["TimeXer, tuned", MEAN], market=EPF_MARKETS, seed=[1]
            ),
            *grid(
                covariates=["hist", "futr"],
                model=LADDER,
                market=EPF_MARKETS,
                seed=[1],
            ),
            *grid(
                covariates=["hist"],
                model=["built-in TimeXer", "built-in TimeXer, tuned"],
                market=EPF_MARKETS,
                seed=[1],
            ),
            *grid(covariates=["futr"], model=["NHITS", "XLinear"], market=EPF_MARKETS, seed=[1]),
        ],
        epf,
    ),
    "fields": Table(
        "Bikes, Beijing and beverages, with defaults",
        [
            *grid(loss=["MAE"], model=OURS[:1], field=tasks.FIELDS, seed=SEEDS),
            *grid(loss=["MAE"], model=OURS[1:] + FIELD_PEERS, field=tasks.FIELDS, seed=[1]),
            # On validation rows, the robust scaler beats the standard one only here.
            *grid(loss=["MAE"], model=["NHITS, robust"], field=["beverages"], seed=[1]),
            *grid(loss=["MQLoss"], model=[*OURS, "NHITS, standard"], field=tasks.FIELDS, seed=[1]),
        ],
        fields,
    ),
    "robustness": Table(
        "Useless and missing covariates, and look-backs varied apart",
        grid(
            covariates=[
                "none",
                "real",
                "zeros",
                "noise",
                "30% missing",
                "real, ahead",
                "noise, ahead",
                "30% missing, ahead",
                "look-backs 168/48",
                "look-backs 48/168",
                "look-backs 168/336",
            ],
            market=["NP", "DE"],
        ),
        robustness,
    ),
}
