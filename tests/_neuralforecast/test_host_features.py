"""What NeuralForecast offers around a model."""

import numpy as np
import pytest
import torch
from neuralforecast import NeuralForecast
from neuralforecast.losses.pytorch import DistributionLoss, IQLoss, MQLoss
from neuralforecast.models import HINT
from neuralforecast.utils import PredictionIntervals

from tests.helpers import (
    COVARIATES,
    H,
    L,
    assert_same,
    fit,
    frame,
    host_batch,
    mae,
    noise,
    same_weights,
    shops,
    values,
    waves,
    weights,
)


def test_a_backtest_matches_forecasts_from_each_cutoff(mode):
    df, static, _ = shops()
    nf = fit(mode.tiny(**COVARIATES), df, static_df=static)
    before = weights(nf.models[0])
    result = nf.cross_validation(df, static, n_windows=3, step_size=5, use_fitted=True)
    for cutoff, rows in result.groupby("cutoff"):
        future = df[df["ds"].between(cutoff + 1, cutoff + H)]
        assert_same(rows, nf.predict(df[df["ds"] <= cutoff], static, future))
    assert same_weights(before, weights(nf.models[0]))


def test_a_fitted_model_backtests_another_data_set(mode):
    nf = fit(mode.small(max_steps=80), waves(steps=200))
    fixed_count = nf.models[0].config.n_series
    other = waves(fixed_count or 8, levels=500, seed=1)
    assert mae(nf.cross_validation(other, n_windows=10, use_fitted=True)) < 0.3


def test_refitting_continues_from_earlier_weights(mode):
    nf = NeuralForecast([mode.small(max_steps=25, early_stop_patience_steps=2)], freq=1)
    result = nf.cross_validation(waves(steps=150), n_windows=3, step_size=H, refit=True, val_size=8)
    losses = [loss for _, loss in nf.models[0].train_trajectories]
    assert len(losses) == 75 and losses[50] < losses[0] / 2
    assert mae(result) < 0.3


def test_insample_forecasts_follow_the_data(per_series):
    nf = fit(per_series.small(max_steps=80), waves(levels=[0, 50, 100]))
    result = nf.predict_insample(step_size=H)
    assert np.isfinite(values(result)).all()
    assert mae(result[result["cutoff"] >= L]) < 0.3


def test_conformal_intervals_surround_the_forecast(mode):
    df = waves(levels=[0, 50, 100])
    nf = fit(mode.tiny(), df, prediction_intervals=PredictionIntervals(n_windows=5))
    point, low, high = values(nf.predict(level=[80])).T
    assert (low < point).all() and (point < high).all() and (high - low < 8).all()
    assert_same(
        nf.simulate(n_paths=50, seed=0).groupby("unique_id")[str(nf.models[0])].mean().to_numpy(),
        [0, 50, 100],
        2,
    )


@pytest.mark.parametrize(
    "loss", [MQLoss(), DistributionLoss("Normal"), IQLoss()], ids=["MQLoss", "Normal", "IQLoss"]
)
def test_simulated_paths_stay_with_their_series_and_ignore_masked_points(mode, loss):
    df = waves(levels=[0, 50, 100]).assign(available_mask=lambda d: 1 * (d["ds"] % 7 > 0))
    nf = fit(mode.tiny(loss=loss), df)
    paths = nf.simulate(n_paths=50, seed=0)
    assert_same(paths.groupby("unique_id")[mode.model.__name__].mean().to_numpy(), [0, 50, 100], 2)
    assert paths.equals(
        nf.simulate(df.assign(y=df["y"].where(df["available_mask"] == 1, 1e6)), n_paths=50, seed=0)
    )


def test_a_custom_optimiser_and_scheduler_are_used(mode):
    def trained(steps):
        stop = {
            "lr_scheduler": torch.optim.lr_scheduler.StepLR,
            "lr_scheduler_kwargs": {"step_size": 2, "gamma": 0},
        }
        return weights(
            fit(mode.tiny(optimizer=torch.optim.SGD, max_steps=steps, **stop), waves()).models[0]
        )

    assert same_weights(trained(3), trained(5))
    assert not same_weights(trained(1), trained(3))


def test_a_plateau_scheduler_follows_the_validation_loss(mode):
    plateau = {
        "lr_scheduler": torch.optim.lr_scheduler.ReduceLROnPlateau,
        "lr_scheduler_kwargs": {"patience": 0, "factor": 0, "threshold": 0.99},
    }
    model = fit(mode.tiny(max_steps=12, val_check_steps=2, **plateau), waves(), val_size=8).models[
        0
    ]
    losses = [loss for _, loss in model.valid_trajectories]
    assert losses[0] != losses[1] and losses[-2] == losses[-1]


def test_forward_takes_the_hosts_own_windows(lone_network):
    df, static, _ = shops()
    nf = NeuralForecast(
        [lone_network.tiny(series_embedding=False, loss=MQLoss(), **COVARIATES)], freq=1
    )
    expected = nf.cross_validation(df, static)
    model, batch = nf.models[0], host_batch(nf.dataset)
    model.test_size, model.predict_step_size = H, 1
    windows, statics, static_cols, kept, _, columns = model._create_windows(batch, "predict")
    sampled = model._sample_windows(windows, statics, static_cols, columns, kept, kept)
    y, mask, _, _, hist, futr, stat = model._parse_windows(batch, sampled)
    output = model(
        {
            "insample_y": y,
            "insample_mask": mask,
            "hist_exog": hist,
            "futr_exog": futr,
            "stat_exog": stat,
        }
    )
    assert_same(
        model.loss.domain_map(output).transpose(1, 2).reshape(-1, 5).detach().numpy(), expected
    )


@pytest.mark.parametrize("call", ["predict", "cross_validation"])
def test_hint_reconciles_a_hierarchy(mode, call):
    parts = 50 + 10 * noise(2, 60)
    df, model = (
        frame([parts.sum(0), *parts]),
        mode.tiny(loss=DistributionLoss("Normal", level=[80])),
    )
    nf = NeuralForecast([HINT(H, np.array([[1.0, 1], [1, 0], [0, 1]]), model, "BottomUp")], 1)
    nf.fit(df)
    result = nf.predict() if call == "predict" else nf.cross_validation(df)
    total, *bottom = result["HINT"].to_numpy().reshape(3, H)
    assert_same(total, sum(bottom), 1e-3)
    assert_same(total, 100, 40)
    assert (result["HINT-lo-80"] < result["HINT-hi-80"]).all()
