"""What NeuralForecast offers around a model."""

import numpy as np
import pytest
import torch
from neuralforecast import NeuralForecast
from neuralforecast.losses.pytorch import MAE, DistributionLoss, IQLoss, MQLoss
from neuralforecast.models import MLP, TSMixerx
from neuralforecast.utils import PredictionIntervals

from tests.helpers import (
    COVARIATES,
    SERIES,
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
    split,
    values,
    waves,
    weights,
)


@pytest.mark.parametrize(
    "loss",
    [MAE(), MQLoss(), DistributionLoss("Normal"), IQLoss()],
    ids=["MAE", "MQLoss", "Normal", "IQLoss"],
)
def test_a_longer_horizon_continues_the_wave(mode, loss):
    df, future = split(waves(steps=200, levels=[0, 10, 20], spread=0.02).assign(x=noise(600)), 10)
    nf = fit(mode.small(loss=loss, max_steps=100, futr_exog_list=["x"]), df)
    longer = nf.predict(futr_df=future, h=10)
    assert_same(values(longer)[:, 0], future["y"].to_numpy(), 0.45)
    assert_same(longer[longer["ds"] < 190 + H], nf.predict(futr_df=split(future, 6)[0]))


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

    assert same_weights(trained(2), trained(5))
    assert not same_weights(trained(1), trained(2))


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


def test_forward_takes_the_hosts_own_windows(mode):
    df, static, _ = shops()
    nf = NeuralForecast([mode.tiny(loss=MQLoss(), **COVARIATES)], freq=1)
    expected = nf.cross_validation(df, static)
    model, batch = nf.models[0], host_batch(nf.dataset)
    model.predict_step_size = 1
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


def test_explain_ranks_a_planted_driver_first(mode):
    x = noise(4, 2, 600, seed=1) * np.reshape([1, 1e3, 1, 1e-3], (4, 1, 1)) + 50
    df, future = split(frame(3 * x[2], a=x[0], b=x[1], driver=x[2], c=x[3] - 50))
    nf = fit(mode.small(2, futr_exog_list=["a", "b", "driver", "c"], max_steps=120), df)
    _, found = nf.explain(futr_df=future, horizons=[0, 3])
    shares = found[mode.model.__name__]["futr_exog"].abs().movedim(4, 0).flatten(1).sum(1)
    assert shares.argmax() == 2 and shares[2] > 2 * shares.sort().values[-2]


@pytest.mark.parametrize("explainer", ["IntegratedGradients", "InputXGradient"])
def test_attributions_have_the_hosts_shapes_and_add_up(mode, explainer):
    df, static, future = shops()
    ours = mode.tiny(**COVARIATES)
    peer = (TSMixerx if mode.joint else MLP)(
        H,
        L,
        **({"n_series": SERIES} if mode.joint else {}),
        max_steps=1,
        val_check_steps=1,
        logger=False,
        enable_progress_bar=False,
        **COVARIATES,
    )
    nf = NeuralForecast([ours, peer], freq=1)
    nf.fit(df, static)
    forecast, found = nf.explain(futr_df=future, horizons=[1], explainer=explainer)
    parts, reference = found[str(ours)], found[str(peer)]
    assert {k: getattr(v, "shape", None) for k, v in parts.items()} == {
        k: getattr(v, "shape", None) for k, v in reference.items()
    }
    if explainer == "IntegratedGradients":
        total = sum(part.reshape(SERIES, -1).sum(1) for part in parts.values())
        assert_same(total.numpy(), forecast[str(ours)].to_numpy()[1::H], 0.05)
