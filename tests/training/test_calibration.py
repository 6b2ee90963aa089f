"""Series that are shorter than the look-back, and data that a network can learn by heart."""

import numpy as np
import pytest
from neuralforecast import NeuralForecast
from neuralforecast.losses import pytorch as host

from nf_timexer import TimeXer
from tests.helpers import MODES, H, assert_same, differs, fit, frame, noise, split, values, waves

TIMEXER = MODES[0]
BY_HEART = {"input_size": 32, "max_steps": 300, "lookback_dropout": 0}


def nudged(df, steps_back):
    return df.assign(y=df["y"] + (df["ds"] == df["ds"].max() + 1 - steps_back))


def test_steps_older_than_any_training_window_are_left_out(lone_network):
    nf, longer = fit(lone_network.tiny(input_size=40), waves(steps=20 + H)), waves(steps=60)
    assert differs(nf.predict(nudged(longer, 20)), nf.predict(longer))
    assert_same(nf.predict(nudged(longer, 21)), nf.predict(longer), 0)

    nf.fit(longer)
    nf.fit(waves(steps=20))
    assert differs(nf.predict(nudged(longer, 40)), nf.predict(longer))


def test_a_new_model_inherits_how_far_back_its_head_was_trained(one_of_each):
    nf, longer = fit(one_of_each.tiny(input_size=40), waves(steps=20)), waves(steps=60)
    expected = nf.predict(longer)
    nf.models = [one_of_each.model.from_pretrained(nf.models[0])]
    assert_same(nf.predict(longer), expected, 0)


def counts(series, steps, seed):
    rng = np.random.default_rng(seed)
    return frame(rng.negative_binomial(10, 0.1, (series, steps)).astype(float))


def coverage(nf, series):
    """On fresh rows of the same noise."""
    result = nf.cross_validation(counts(series, 600, 1), n_windows=500, use_fitted=True, level=[80])
    low, high = (result.filter(like=end).iloc[:, 0] for end in ("-lo-80", "-hi-80"))
    return result["y"].between(low, high).mean()


def test_intervals_hold_on_data_that_was_learnt_by_heart(mode):
    model = mode.small(loss=host.MQLoss(level=[80]), **BY_HEART)
    nf = fit(model, counts(3, 150, 0))
    assert 0.72 < coverage(nf, 3) < 0.88
    nf.models[0].widening.zero_()
    assert mode.blended or coverage(nf, 3) < 0.7


@pytest.mark.parametrize(
    "loss",
    [
        *(host.DistributionLoss(name) for name in ("Normal", "StudentT", "NegativeBinomial")),
        host.GMM(2, weighted=True),
        host.NBMM(2),
    ],
    ids=lambda loss: getattr(loss, "distribution", type(loss).__name__),
)
def test_distributions_widen_and_keep_their_mean(loss):
    nf = fit(TIMEXER.small(loss=loss, **BY_HEART), counts(3, 150, 0))
    assert 0.7 < coverage(nf, 3) < 0.9
    widened = nf.predict()["TimeXer"].to_numpy()
    nf.models[0].widening.zero_()
    assert coverage(nf, 3) < 0.65
    assert_same(nf.predict()["TimeXer"].to_numpy(), widened, 1e-2)


@pytest.mark.parametrize("arguments", [BY_HEART, {"input_size": 32}], ids=["by heart", "defaults"])
def test_implicit_quantiles_widen_too(arguments):
    nf = fit(TIMEXER.small(loss=host.IQLoss(), **arguments), counts(3, 150, 0))
    past, future = split(counts(1000, 40, 1))
    low, high = values(nf.predict(past, quantiles=[0.1, 0.9])).T
    assert 0.72 < future["y"].between(low, high).mean() < 0.88
    assert nf.models[0].widening > 0


@pytest.mark.parametrize("name", ["Normal", "StudentT", "NegativeBinomial"])
def test_distributions_cover_with_the_defaults_for_little_data(name):
    nf = fit(TIMEXER.small(loss=host.DistributionLoss(name), input_size=32), counts(3, 150, 0))
    assert 0.75 < coverage(nf, 3) < 0.87


def test_a_second_fit_on_the_same_rows_keeps_the_width():
    nf = fit(TIMEXER.small(loss=host.MQLoss(level=[80]), input_size=32), counts(3, 150, 0))
    nf.fit(counts(3, 150, 0))
    assert 0.7 < coverage(nf, 3) < 0.9


def test_only_a_model_that_forecasts_the_same_inherits_the_widening():
    model = TIMEXER.small(loss=host.MQLoss(level=[80]), **BY_HEART)
    source = fit(model, counts(3, 100, 0)).models[0]
    assert TimeXer.from_pretrained(source, max_steps=5).widening == source.widening > 0
    with pytest.warns(UserWarning, match="head"):
        assert TimeXer.from_pretrained(source, input_size=40).widening == 0


def test_ample_data_is_not_widened():
    nf = fit(TIMEXER.small(loss=host.MQLoss(level=[80]), input_size=32), counts(3, 10_000, 0))
    assert nf.models[0].widening == 0
    assert 0.75 < coverage(nf, 3) < 0.85


def test_the_spared_rows_train_in_the_end():
    df = frame(noise(1, 100))
    nf = fit(TIMEXER.small(loss=host.MQLoss(level=[80]), max_steps=600), df)
    result = nf.cross_validation(df, n_windows=60, use_fitted=True)
    errors = (result["TimeXer-median"] - result["y"]).abs().groupby(result["ds"]).mean()
    assert errors.loc[80:89].mean() < 0.3  # noise that was never seen costs 0.8


def test_rows_are_not_spared_for_ever_when_early_stopping_ends_the_fit():
    model = TIMEXER.tiny(max_steps=10**6, early_stop_patience_steps=1, val_check_steps=1)
    plan = fit(model, frame(noise(1, 100)), val_size=20).models[0].plan
    assert plan.schedule.holdout_steps == 1000


def test_widening_follows_the_unit_and_survives_saving(tmp_path):
    df = counts(3, 150, 0)
    nf = fit(TIMEXER.small(loss=host.MQLoss(level=[80]), input_size=32), df)
    nf.save(str(tmp_path / "nf"))
    loaded = NeuralForecast.load(str(tmp_path / "nf"))
    assert_same(
        values(loaded.predict(df.assign(y=df["y"] / 10 + 5))), values(nf.predict()) / 10 + 5
    )
