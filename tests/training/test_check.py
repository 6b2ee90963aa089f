"""A fit's check on held-out rows: what it sets, and what it tells."""

import logging
from dataclasses import replace

import numpy as np
import pytest
import pytorch_lightning as pl
import torch
from neuralforecast import NeuralForecast
from neuralforecast.losses.pytorch import MAE
from neuralforecast.models import NLinear

from tests.helpers import (
    BLENDED,
    MODES,
    H,
    assert_same,
    dated,
    fit,
    frame,
    mae,
    noise,
    split,
    values,
    waves,
)

TIMEXER = BLENDED[0]


def driven(effect, steps=600):
    x, z = noise(2, 3, steps, seed=1)
    return frame(effect(x, z) + 0.1 * noise(3, steps), x=x, z=z)


def model(**arguments):
    return TIMEXER.small(futr_exog_list=["x", "z"], **arguments)


def test_the_weight_goes_to_the_member_that_is_right():
    lines = fit(model(max_steps=20), driven(lambda x, z: x - z)).models[0].ensemble_weight
    products = fit(model(max_steps=300), driven(lambda x, z: abs(x - z))).models[0].ensemble_weight
    assert lines > 0.95 and products < 0.4


def test_the_width_follows_the_held_out_errors():
    """Calm rows, and then a jump, are what the regression's own spread is too wide for."""
    jumps = 0.05 * noise(6, 800) + 5 * (noise(6, 800, seed=1) > 1.8)
    nf = fit(TIMEXER.regression(h=1), frame(jumps))
    assert nf.models[0].plan.width < 0.8
    assert 0.7 < nf.summary()["80% coverage"].item() < 0.95


def test_the_held_out_rows_do_not_train_before_the_check():
    df, seen = frame(np.arange(100.0)), []

    def note(trainer, _, batch, index):
        seen.append(float(batch.actual[batch.weight > 0].max()))

    fit(
        TIMEXER.tiny(
            max_steps=50, callbacks=[pl.callbacks.LambdaCallback(on_train_batch_start=note)]
        ),
        df,
    )
    assert max(seen[:30]) == 79 and max(seen[30:]) == 99


def test_a_network_that_breaks_after_the_fit_loses_its_say():
    """Its covariates act the other way from some day on, which only the regression can learn."""
    df = driven(lambda x, z: x * np.where(np.arange(900) < 500, 1, -1) + abs(x - z), 900)
    nf = fit(model(max_steps=300), df[df["ds"] < 500])
    weight = nf.models[0].ensemble_weight

    def error():
        return mae(nf.cross_validation(df, n_windows=30, step_size=H, use_fitted=True))

    following = error()
    nf.models[0].linear_share = weight
    assert weight < 0.5 and following < 0.75 * error()


def test_a_member_that_has_never_seen_a_covariate_move_says_so():
    x = np.r_[np.zeros(100), 0, 0, 1, 0]
    past, future = split(frame(50 + noise(104), x=x))
    nf = fit(TIMEXER.regression(futr_exog_list=["x"]), past)
    widths = np.diff(values(nf.predict(futr_df=future, level=[80]))[:, 1:])[:, 0]
    assert widths[2] > 3 * widths[[0, 1, 3]].max()


def test_a_fixed_share_is_the_plain_average_of_the_members():
    df = frame(10.0 * (np.arange(98) % 7 > 1) * (1 + 0.1 * noise(98)))
    nf, forecasts = fit(TIMEXER.tiny(linear_share=0.25, allow_negative=True), df), {}
    for share in (0.25, 0.75, 1):
        nf.models[0].predictor.plan = replace(nf.models[0].plan, ensemble_weight=share)
        forecasts[share] = values(nf.predict(level=[80]))
    assert_same(3 * forecasts[0.75], forecasts[0.25] + 2 * forecasts[1])


def test_a_share_of_one_is_the_regression_alone():
    first, second = (fit(TIMEXER.default(linear_share=1, random_seed=x), waves()) for x in (1, 2))
    assert_same(first.predict(level=[80]), second.predict(level=[80]), 1e-6)
    assert first.models[0].planned_steps == 1


def test_a_short_further_fit_keeps_the_check():
    df = waves(steps=100)
    nf = fit(TIMEXER.tiny(max_steps=None), df[df["ds"] < 90])
    before = nf.summary()
    nf.fit(df)
    assert nf.models[0].plan.schedule.further and nf.summary().equals(before)


def test_rows_that_have_trained_cannot_raise_the_networks_weight():
    df = frame(noise(1, 100))
    nf = fit(TIMEXER.small(lookback_dropout=0), df)
    weight, width = nf.models[0].ensemble_weight, nf.models[0].plan.width
    nf.fit(df)
    assert nf.models[0].ensemble_weight >= min(weight, 0.95) and nf.models[0].plan.width >= width


def test_the_summary_tells_what_was_found_and_survives_saving(tmp_path, caplog):
    df = dated(frame(50 + 10 * (np.arange(200) % 7) + noise(3, 200)))
    built_in = NLinear(
        H, 8, max_steps=1, val_check_steps=1, logger=False, enable_progress_bar=False
    )
    nf = NeuralForecast([TIMEXER.tiny(), built_in, TIMEXER.tiny(loss=MAE(), alias="point")], "D")
    with caplog.at_level(logging.INFO, "nf_timexer"):
        nf.fit(df)
    summary = nf.summary().set_index("model")
    found = summary.loc["TimeXer"]
    assert summary.index.tolist() == ["TimeXer", "point"]
    assert (found["seasons"], found["look-back"], found["held-out rows"]) == (
        "7, 365.25, 30.44",
        16,
        40,
    )
    assert found.filter(like="weight").sum() == pytest.approx(1)
    # The noise alone gives 0.8, and twice the noise's variance 1.13.
    assert 0.6 < found["MAE"] < 1 < found["naive MAE"] < 1.3
    assert 0.65 < found["80% coverage"] < 0.95 and 0.65 < found["naive 80% coverage"] < 0.95
    assert np.isnan(summary.loc["point", "80% coverage"])
    assert f"MAE {found['MAE']:.4g}" in caplog.text
    nf.save(tmp_path)
    assert NeuralForecast.load(tmp_path).summary().equals(nf.summary())


def test_only_a_fit_that_loses_clearly_warns(recwarn):
    df = waves(steps=200)
    fit(TIMEXER.tiny(), df)
    assert not [each for each in recwarn if each.category is UserWarning]
    with pytest.warns(UserWarning, match="TimeXer loses clearly to the seasonal naive forecast"):
        fit(MODES[0].tiny(), df)


def test_a_logger_gets_the_chosen_settings(tmp_path):
    chosen = fit(TIMEXER.tiny(logger=pl.loggers.CSVLogger(tmp_path, "", "")), waves()).models[0]
    logged = (tmp_path / "hparams.yaml").read_text()
    assert f"chosen_ensemble_weight: {chosen.ensemble_weight}" in logged
    assert "chosen_seasons: '8'" in logged and "hidden_size: 8" in logged


def test_attributions_are_at_the_networks_weight():
    past, future = split(driven(lambda x, z: x - z, 60))
    nf, shares = fit(model(max_steps=5, linear_share=0.5), past), []
    for weight in (0.5, 0.9):
        nf.models[0].predictor.plan = replace(nf.models[0].plan, ensemble_weight=weight)
        shares.append(nf.explain(futr_df=future, horizons=[0])[1]["TimeXer"]["futr_exog"])
    assert shares[0].any()
    torch.testing.assert_close(shares[0], 5 * shares[1])
