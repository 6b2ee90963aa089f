"""Every loss of NeuralForecast trains, and gives columns that mean what their names say."""

import numpy as np
import pytest
import torch
from neuralforecast.losses import pytorch as host

from nf_timexer.outputs.distributions import family_of
from tests.helpers import (
    SERIES,
    H,
    assert_same,
    backtest,
    fit,
    frame,
    mae,
    noise,
    values,
    waves,
)

POINT = [
    host.MAE(),
    host.MSE(),
    host.RMSE(),
    host.MAPE(),
    host.SMAPE(),
    host.MASE(3),
    host.HuberLoss(),
    host.TukeyLoss(),
    host.FreDF(),
    host.QuantileLoss(0.5),
    host.HuberQLoss(0.5),
]
QUANTILE = [host.MQLoss(), host.HuberMQLoss(), host.IQLoss(), host.HuberIQLoss()]
DISTRIBUTIONS = [
    *(
        host.DistributionLoss(name)
        for name in ("Normal", "StudentT", "Poisson", "NegativeBinomial", "ISQF")
    ),
    host.DistributionLoss("Tweedie", rho=1.5),
    host.GMM(2, weighted=True),
    host.PMM(3),
    host.NBMM(2, weighted=True),
]


def name(loss):
    return getattr(loss, "distribution", type(loss).__name__)


def coverage(result, model):
    return result["y"].between(result[f"{model}-lo-80"], result[f"{model}-hi-80"]).mean()


@pytest.mark.parametrize("loss", POINT + QUANTILE + DISTRIBUTIONS, ids=name)
def test_each_loss_learns_a_wave_at_each_series_own_level(mode, loss):
    df = waves(steps=120)
    df["y"] = (20 * df["y"] + np.repeat([50, 200, 1000], 120)).round()
    model = mode.small(
        loss=loss, max_steps=40, hidden_size=16, learning_rate=2e-2, windows_batch_size=16
    )
    assert mae(backtest(model, df, 8, val_size=8)) < 6.5  # a flat line scores 13


@pytest.mark.parametrize("steps", [5, 150])
def test_quantiles_are_ordered_and_belong_to_their_series(mode, steps):
    df = waves(levels=[10, 100, 1000], spread=0.5)
    result = backtest(mode.small(loss=host.MQLoss(level=[60, 80, 90]), max_steps=steps), df, 10)
    ends = ["lo-90", "lo-80", "lo-60", "median", "hi-60", "hi-80", "hi-90"]
    quantiles = result[[f"{mode.model.__name__}-{end}" for end in ends]].to_numpy()
    assert (np.diff(quantiles) >= 0).all()
    assert np.abs(quantiles - result[["y"]].to_numpy()).max() < 6


def draw(family, level, shape):
    rng = np.random.default_rng(0)
    return {
        "Poisson": lambda: rng.poisson(level, shape),
        "NegativeBinomial": lambda: rng.negative_binomial(3, 3 / (3 + level), shape),
        "Tweedie": lambda: rng.gamma(rng.poisson(2 * level**0.5, shape), level**0.5 / 2),
        "StudentT": lambda: level + rng.standard_t(5, shape),
    }[family]().astype(float)


@pytest.mark.parametrize("level", [5, 5000])
@pytest.mark.parametrize("family", ["Poisson", "NegativeBinomial", "Tweedie", "StudentT"])
def test_intervals_cover_data_that_follows_the_loss(mode, family, level):
    loss = host.DistributionLoss(
        family, level=[80], **({"rho": 1.5} if family == "Tweedie" else {})
    )
    model = mode.small(loss=loss, input_size=32, max_steps=80, hidden_size=16)
    result = backtest(model, frame(draw(family, level, (SERIES, 1500))), 100, step_size=H)
    assert 0.7 <= coverage(result, model) <= 0.9
    assert family == "StudentT" or values(result).min() >= 0


def test_a_normal_can_be_much_narrower_than_its_window(mode):
    model = mode.small(loss=host.DistributionLoss("Normal", level=[80]), max_steps=300)
    result = backtest(model, waves(steps=600, levels=1010, spread=0.03), 60)
    assert (result[f"{model}-hi-80"] - result[f"{model}-lo-80"]).mean() < 0.2
    assert coverage(result, model) > 0.7


@pytest.mark.parametrize(
    "loss", [host.DistributionLoss("Bernoulli"), *DISTRIBUTIONS[2:4], DISTRIBUTIONS[5]], ids=name
)
def test_rare_events_get_a_mean_below_one(mode, loss):
    events = 1.0 * (np.random.default_rng(0).random((SERIES, 600)) < 0.1)
    result = backtest(mode.small(loss=loss, max_steps=60, hidden_size=16), frame(events))
    assert 0.05 < values(result)[:, 0].mean() < 0.16


def test_implicit_quantiles_are_calibrated_and_survive_a_predict(mode):
    df = frame(1010 + noise(SERIES, 800))
    nf = fit(mode.small(loss=host.IQLoss(), max_steps=80, hidden_size=16), df)
    nf.predict()
    drawn = []
    layer = nf.models[0].predictor.loss.quantile_layer
    layer.register_forward_pre_hook(lambda _, levels: drawn.append(levels[0]))
    nf.fit(df)
    assert max(drawn, key=torch.numel).std() > 0.2  # the second fit drew levels again
    low, high = values(nf.predict(quantiles=[0.2, 0.8])).mean(0)
    assert 1008 < low < 1009.5 and 1010.5 < high < 1012


@pytest.mark.parametrize("loss", DISTRIBUTIONS, ids=name)
def test_computed_quantiles_match_the_hosts_samples(loss):
    torch.manual_seed(0)
    family = family_of(loss)
    raw = loss.domain_map(0.5 * torch.randn(2, 3, loss.outputsize_multiplier))
    parameters = family.parameters(
        raw, torch.tensor([4.0, 60.0]).view(2, 1, 1), torch.full((2, 1, 1), 3.0)
    )
    samples, mean, quantiles = loss.sample(parameters, 40_000)
    error = (
        family.summary(parameters, loss.quantiles.tolist())
        - torch.cat([mean, quantiles], -1)[:, :, 0]
    )
    whole_numbers = samples.eq(samples.round()).all()
    assert (error.abs() <= 0.08 * samples.std(-1) + whole_numbers).all()


def test_asking_for_levels_does_not_stick(mode):
    nf = fit(mode.tiny(loss=host.DistributionLoss("Normal", return_params=True)), waves())
    before, model = nf.predict(), mode.model.__name__
    asked = nf.predict(level=[50])
    assert_same(
        asked[f"{model}-hi-50"].to_numpy(),
        (asked[f"{model}-loc"] + 0.6745 * asked[f"{model}-scale"]).to_numpy(),
        1e-3,
    )
    assert nf.predict().equals(before)


@pytest.mark.parametrize("valid_loss", [host.MAE(), host.MQLoss(), host.sCRPS()], ids=name)
def test_a_distribution_can_be_validated_by_another_loss(mode, valid_loss):
    model = mode.small(
        loss=host.DistributionLoss("Normal"),
        valid_loss=valid_loss,
        max_steps=40,
        val_check_steps=5,
        linear_share=0.5 * mode.blended,
    )
    losses = [
        loss for _, loss in fit(model, waves(levels=5), val_size=12).models[0].valid_trajectories
    ]
    assert 0 < losses[-1] < losses[0]


def test_negative_targets_are_refused_by_count_losses(mode):
    with pytest.raises(ValueError, match=r"Poisson loss cannot fit 'y'.*negative"):
        fit(mode.tiny(loss=host.DistributionLoss("Poisson")), waves())


def test_sample_weight_steers_training(mode):
    high = np.random.default_rng(0).random((SERIES, 400)) < 0.5
    forecasts = [
        values(
            fit(
                mode.small(max_steps=40), frame(1.0 * high, sample_weight=1.0 * (high == side))
            ).predict()
        ).mean()
        for side in (False, True)
    ]
    assert_same(np.array(forecasts), [0, 1], 0.25)


def test_sample_weight_counts_in_validation(mode):
    df = waves().assign(sample_weight=lambda d: 1.0 * (d["ds"] < 79))
    spoilt = df.assign(y=df["y"] + 1000 * (df["ds"] == 79))
    first, second = (
        fit(mode.tiny(), x, val_size=8).models[0].valid_trajectories for x in (df, spoilt)
    )
    assert first == second
