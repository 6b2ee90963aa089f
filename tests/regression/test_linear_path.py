"""The ridge regression that shares the forecast on little data."""

import numpy as np
import pytest
from neuralforecast import NeuralForecast
from neuralforecast.losses import pytorch as host
from scipy.signal import lfilter

from nf_timexer import TimeXer
from tests.helpers import (
    COVARIATES,
    MODES,
    H,
    assert_same,
    backtest,
    differs,
    fit,
    frame,
    mae,
    noise,
    same_weights,
    shops,
    split,
    values,
    waves,
    weights,
)

TIMEXER = MODES[0]
PRICE = {"futr_exog_list": ["price"]}


def nearly_linear(**arguments):
    return TIMEXER.tiny(linear_share=0.99, **arguments)


def priced(series, steps):
    """An autoregression with steps of 0.3, and the effect of a price."""
    price = noise(series, steps, seed=1)
    return frame(lfilter([0.3], [1, -0.7], noise(series, steps)) - price, price=price)


def share(nf):
    return float(nf.models[0].linear_path.share)


def test_little_data_is_forecast_better_with_it(one_of_each):
    def error(**arguments):
        model = one_of_each.small(input_size=48, **PRICE, **arguments)
        return mae(backtest(model, priced(3, 450), windows=300))

    assert error() < 0.96 * error(linear_share=0)


def test_it_learns_a_season_although_half_of_the_rows_are_masked():
    df = waves(steps=400)
    nf = fit(nearly_linear(), df.assign(available_mask=1.0 * (noise(len(df)) > 0)))
    assert mae(nf.cross_validation(waves(seed=1), n_windows=40, use_fitted=True)) < 0.3


@pytest.mark.parametrize("effect", ["straight", "both ways", "rare", "category"])
def test_it_learns_what_a_future_covariate_does(effect):
    x, arguments = noise(3, 600, seed=1), {"futr_exog_list": ["x"], "input_size": 48}
    if effect == "category":
        x = np.digitize(x, [-1, 0, 1])
        arguments |= {"cat_exog_list": ["x"], "categorical_cardinalities": {"x": 4}}
    x = 1.0 * (x > 1.8) if effect == "rare" else x
    y = {"straight": x, "both ways": 2 * abs(x), "rare": 2 * x, "category": 2 * (x % 2)}[effect]
    df = frame(y + 0.5 * noise(3, 600), x=x)
    result = backtest(nearly_linear(**arguments), df, windows=200)
    wanted = result.merge(frame(y).rename(columns={"y": "wanted"}))["wanted"]
    assert 0.7 < np.polyfit(wanted, result["TimeXer"], 1)[0] < 1.1


def test_a_covariate_far_outside_its_training_range_does_not_run_away():
    past, future = split(priced(3, 200))
    nf = fit(nearly_linear(**PRICE), past)
    assert np.abs(values(nf.predict(futr_df=future.assign(price=1000)))).max() < 10


def test_a_spike_does_not_take_it_over():
    df = waves(1, 400)
    df.loc[200, "y"] = 1e4
    nf = fit(nearly_linear(), df)
    assert mae(nf.cross_validation(waves(seed=1), n_windows=40, use_fitted=True)) < 0.2


def test_it_gets_no_share_where_only_the_network_sees_the_cause():
    x = noise(3, 500 + H)
    df = frame(x[:, :-H] + 0.1 * noise(3, 500, seed=1), lead=x[:, H:])
    nf = fit(TIMEXER.small(hist_exog_list=["lead"], max_steps=600), df)
    assert nf.models[0].plan.schedule.fits_linear_path
    assert share(nf) == 0


def test_ample_data_trains_as_without_it():
    default, without = (
        fit(TIMEXER.tiny(max_steps=100, **off), waves()) for off in ({}, {"linear_share": 0})
    )
    assert share(default) == 0
    assert same_weights(weights(default.models[0]), weights(without.models[0]))


def test_it_follows_the_unit_and_ignores_the_batch_and_masked_values(mode):
    df, static, future = shops()
    df["available_mask"] = 1.0 * (df["ds"] % 11 != 0)
    nf = fit(mode.tiny(linear_share=0.5, **COVARIATES), df, static_df=static)
    expected = values(nf.predict(futr_df=future))

    nf.models[0].inference_windows_batch_size = 1
    moved = df.assign(y=(1000 * df["y"] + 50).where(df["available_mask"] > 0, 1e9))
    assert_same((values(nf.predict(moved, static, future)) - 50) / 1000, expected)


def test_it_reads_no_held_out_row():
    def fitted(df):
        nf = NeuralForecast([nearly_linear(**PRICE)], freq=1)
        nf.cross_validation(df, n_windows=5, val_size=8)
        return nf.models[0].linear_path

    df = priced(3, 80)
    spoilt = df.copy()
    spoilt.loc[df["ds"] >= 80 - 8 - 8, ["y", "price"]] *= -5
    assert same_weights(fitted(df).state_dict(), fitted(spoilt).state_dict())


@pytest.mark.parametrize(
    "loss",
    [
        host.MQLoss(level=[80]),
        host.IQLoss(),
        host.DistributionLoss("Normal"),
        host.DistributionLoss("StudentT"),
    ],
    ids=lambda loss: getattr(loss, "distribution", type(loss).__name__),
)
def test_the_whole_distribution_moves_with_its_median(loss):
    def quantiles(nf):
        asked = {} if isinstance(loss, host.MQLoss) else {"quantiles": [0.1, 0.5, 0.9]}
        return np.sort(values(nf.predict(**asked))[:, -3:])

    nf, point = (fit(TIMEXER.tiny(linear_share=0.5, loss=x), waves()) for x in (loss, None))
    mixed = quantiles(nf)
    nf.models[0].linear_path.share.zero_()
    point.models[0].linear_path.share.fill_(1)
    own = quantiles(nf)
    assert_same(mixed, own + (values(point.predict()) - own[:, 1:2]) / 2)


@pytest.mark.parametrize(
    "loss",
    [host.QuantileLoss(0.9), host.MQLoss(quantiles=[0.8, 0.9]), host.DistributionLoss("Poisson")],
    ids=lambda loss: type(loss).__name__,
)
def test_losses_without_a_centre_go_without_it(loss):
    df = frame(np.abs(noise(1, 40)).round())
    assert share(fit(TIMEXER.tiny(loss=loss, max_steps=100), df)) == 0
    with pytest.raises(ValueError, match=f"linear_share=0.5.*{type(loss).__name__}"):
        TIMEXER.tiny(loss=loss, linear_share=0.5)


@pytest.mark.parametrize("value", [-0.1, 1, "half"])
def test_a_bad_share_is_named(value):
    with pytest.raises(ValueError, match=f"linear_share.*{value}"):
        TIMEXER.tiny(linear_share=value)


def test_the_best_validation_loss_is_that_of_the_mix_that_is_kept():
    df = priced(3, 120)
    nf = fit(TIMEXER.small(val_check_steps=20, **PRICE), df, val_size=30)
    assert share(nf) > 0
    result = nf.cross_validation(df, n_windows=30 - H + 1, use_fitted=True)
    best = min(loss for _, loss in nf.models[0].valid_trajectories)
    assert mae(result) == pytest.approx(best, rel=1e-4)


def test_later_fits_keep_its_share_until_the_data_is_ample():
    nf = fit(TIMEXER.small(**PRICE), priced(3, 100))
    first = share(nf)
    nf.fit(priced(3, 100))
    assert share(nf) >= first > 0
    nf.fit(priced(3, 1000))
    assert share(nf) == 0


def test_a_fit_on_a_few_rows_does_not_undo_what_it_learnt():
    nf = fit(nearly_linear(), waves(steps=400))
    nf.fit(waves(1, 12, seed=2))
    assert mae(nf.cross_validation(waves(seed=1), n_windows=40, use_fitted=True)) < 0.2


def test_a_short_fit_on_another_target_drops_it():
    nf = fit(TIMEXER.small(**PRICE), priced(3, 100))
    nf.models[0].max_steps = 5
    nf.fit(priced(3, 100))
    assert share(nf) > 0
    nf.fit(priced(3, 100).assign(y=lambda df: 100 * df["y"]))
    assert share(nf) == 0


def test_a_new_model_inherits_it_unless_told_not_to():
    past, future = split(priced(3, 100))
    nf = fit(TIMEXER.small(**PRICE), past)
    source, expected = nf.models[0], nf.predict(futr_df=future)
    nf.models = [TimeXer.from_pretrained(source)]
    assert_same(nf.predict(futr_df=future), expected, 0)
    nf.models = [TimeXer.from_pretrained(source, linear_share=0)]
    assert differs(nf.predict(futr_df=future), expected)
    assert TimeXer.from_pretrained(source, loss=host.QuantileLoss(0.9)).linear_path.share == 0
