"""Masks, padding, odd shapes and odd units."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from neuralforecast import NeuralForecast
from neuralforecast.losses.pytorch import MAE, MSE, DistributionLoss, FreDF, IQLoss, MQLoss

from nf_timexer import prepare_frame
from nf_timexer.data.panel import Rows
from nf_timexer.inference.predictor import Predictor
from tests.helpers import (
    COVARIATES,
    SERIES,
    H,
    L,
    assert_same,
    backtest,
    fit,
    frame,
    mae,
    noise,
    shops,
    values,
    waves,
)

SCALERS = [None, "identity", "standard", "revin", "robust", "invariant", "minmax", "minmax1"]


@pytest.mark.parametrize(
    "loss", [MSE(), FreDF(), DistributionLoss("Normal")], ids=["MSE", "FreDF", "Normal"]
)
def test_what_masked_rows_hold_changes_nothing(mode, loss):
    df, static, future = shops()
    df["available_mask"] = np.random.default_rng(0).random(len(df)) > 0.3
    df["available_mask"] *= 1
    forecasts = []
    for filler in (0, 1e6, np.nan, np.inf):
        df.loc[df["available_mask"] == 0, ["y", "price", "visits"]] = filler
        nf = fit(mode.tiny(loss=loss, **COVARIATES), df, static_df=static, val_size=8)
        forecasts.append(nf.predict(futr_df=future))
        assert_same(forecasts[-1], forecasts[0], 0)


def test_a_masked_lookback_keeps_its_level(mode):
    df = waves(levels=1010).assign(available_mask=1)
    nf = fit(mode.tiny(), df)
    for masked in (df["ds"] % 4 == 0, df["ds"] < 75, df["ds"] >= 80 - L):
        gappy = df.assign(y=df["y"].mask(masked, 0), available_mask=1 - masked)
        assert_same(values(nf.predict(gappy)), 1010, 4)


def test_padding_is_the_same_as_masking(mode):
    df = waves()
    nf = fit(mode.tiny(), df)
    assert_same(
        nf.predict(df[df["ds"] >= 75]),
        nf.predict(df.assign(available_mask=1 * (df["ds"] >= 75))),
        0,
    )


@pytest.mark.parametrize("scaler_type", SCALERS)
def test_constant_zero_and_empty_series_are_forecast_calmly(mode, scaler_type):
    y = np.stack([np.full(60, 0.1), np.zeros(60), np.full(60, np.nan), 5 + noise(60)])
    df = frame(y, available_mask=1 - np.isnan(y))
    nf = fit(mode.tiny(4, scaler_type=scaler_type), df)
    with pytest.warns(UserWarning, match=r"Series \['s00002'\].*no observed target"):
        forecast = values(nf.predict()).reshape(4, H)
    assert_same(forecast[0], np.float32(0.1), 0)
    assert_same(forecast[1], 0, 0)
    assert np.isfinite(forecast[2]).all()
    assert_same(forecast[3], 5, 4)


def test_a_step_after_a_constant_stretch_does_not_blow_up_training(mode):
    df = frame(np.repeat([[0.1, 1.1, 0.1]], 30, axis=1).repeat(SERIES, axis=0))
    model = fit(mode.tiny(max_steps=30), df).models[0]
    assert max(loss for _, loss in model.train_trajectories) < 3


def test_a_run_of_zeros_in_sparse_counts_keeps_its_uncertainty(mode):
    counts = np.random.default_rng(0).poisson(0.3, (SERIES, 100)).astype(float)
    counts[:, -L:] = 0
    forecast = values(
        fit(mode.tiny(loss=MQLoss(level=[90]), allow_negative=True), frame(counts)).predict()
    )
    assert (forecast[:, 2] > forecast[:, 1]).all()


@pytest.mark.parametrize("loss", [MAE(), MQLoss(), IQLoss()], ids=["MAE", "MQLoss", "IQLoss"])
@pytest.mark.parametrize(("factor", "shift"), [(1e-20, 0), (1e20, 0), (3, -1000)])
def test_the_unit_of_the_target_only_moves_the_forecast(mode, loss, factor, shift):
    """A shift upwards would make amounts of the values, and for those zero has a meaning."""
    df = waves()
    moved = df.assign(y=df["y"] * factor + shift)
    nf = fit(mode.tiny(loss=loss), df)
    assert_same((values(nf.predict(moved)) - shift) / factor, nf.predict(), 1e-3)
    assert_same(
        (values(fit(mode.tiny(loss=loss), moved).predict()) - shift) / factor, nf.predict(), 2e-2
    )


@pytest.mark.parametrize(
    ("h", "input_size", "patch_len"), [(4, 6, 16), (4, 24, 16), (1, 23, 8), (1, 1, 1)]
)
def test_every_point_of_the_lookback_has_a_gradient(mode, h, input_size, patch_len):
    model = (
        fit(mode.tiny(h=h, input_size=input_size, patch_len=patch_len), waves()).models[0].eval()
    )
    window = model.predictor.scaler()(random_rows(model)).window
    target = window.target.requires_grad_()
    model.network(window).square().sum().backward()
    assert (target.grad.abs().sum((0, 1)) > 0).all()


def test_every_parameter_gets_a_gradient(mode):
    df, static, _ = shops()
    df["available_mask"] = 1 * (df["ds"] % 5 > 0)
    model = mode.tiny(optimizer_kwargs={"weight_decay": 0}, **COVARIATES)
    trained = fit(model, df, static_df=static).models[0]
    before = dict(Predictor(model.config, trained.plan).network.named_parameters())
    assert [
        name for name, value in trained.network.named_parameters() if value.equal(before[name])
    ] == []


def test_series_of_5_to_5000_points_train_and_forecast(mode):
    df = waves(4, 5000, levels=[10, 100, 1000, 10_000])
    df = df[df["ds"] >= np.repeat([4995, 4980, 4500, 0], 5000)]
    forecast = values(fit(mode.tiny(4), df).predict()).reshape(4, H)
    assert_same(forecast.mean(1), [10, 100, 1000, 10_000], 3)


def test_a_ragged_backtest_keeps_each_series_its_own_rows(mode):
    df = waves(levels=[0, 100, 200])
    df = df[df["ds"] >= np.repeat([0, 72, 30], 80)]
    assert mae(backtest(mode.tiny(), df, 8)) < 3


def test_other_ways_to_hold_a_frame_give_the_same_forecast(mode):
    df = waves().assign(flag=lambda d: d["ds"] % 2 * 1.0)
    df["y"] = (10 * df["y"]).round()
    expected = fit(mode.tiny(hist_exog_list=["flag"]), df).predict()
    start = pd.Timestamp("2024-03-29 12:00", tz="Europe/Paris")
    for other, freq, names in [
        (df.sample(frac=1, random_state=0), 1, {}),
        (df.astype({"y": int, "flag": int}), 1, {}),
        (pl.from_pandas(df), 1, {}),
        (df.assign(ds=start + pd.to_timedelta(df["ds"], "h")), "h", {}),
        (prepare_frame(df.astype({"y": "Int64", "flag": "boolean"}), 1), 1, {}),
        (
            df.rename(columns={"unique_id": "id", "ds": "t", "y": "$"}),
            1,
            {"id_col": "id", "time_col": "t", "target_col": "$"},
        ),
    ]:
        nf = NeuralForecast([mode.tiny(hist_exog_list=["flag"], calendar=False)], freq)
        nf.fit(other, **names)
        assert_same(nf.predict()[mode.model.__name__].to_numpy()[:, None], expected, 0)


def test_a_high_level_keeps_its_detail(mode):
    high, low = (fit(mode.tiny(), waves(levels=level)).predict() for level in (1e8, 0))
    assert_same(values(high) - 1e8, low, 1e-2)


def random_rows(model):
    steps = model.plan.layout.lookback + model.h
    shape = (2, SERIES if model.MULTIVARIATE else 1)
    target = torch.tensor(noise(*shape, steps), dtype=torch.float32)
    return Rows(
        target, torch.zeros(*shape, 0, steps), torch.zeros(*shape, 0), torch.ones(*shape, model.h)
    )
