"""A fit keeps its best weights, is repeatable, leaves nothing behind, and can be tried again."""

import logging
import os
import pickle
import random

import numpy as np
import pytest
import pytorch_lightning as pl
import torch
from neuralforecast import NeuralForecast

from nf_timexer import TimeXer
from tests.helpers import (
    SERIES,
    H,
    backtest,
    differs,
    fit,
    frame,
    mae,
    noise,
    run_python,
    same_weights,
    waves,
    weights,
)


def test_the_best_validation_weights_are_kept(mode):
    df = frame(noise(SERIES, 60))
    nf = fit(mode.small(max_steps=95, val_check_steps=10, learning_rate=1e-2), df, val_size=20)
    steps, losses = zip(*nf.models[0].valid_trajectories, strict=True)
    assert steps[-1] == 95 and (mode.blended or losses[-1] > 1.02 * min(losses))
    assert mae(nf.cross_validation(df, n_windows=17, use_fitted=True)) == pytest.approx(
        min(losses), rel=1e-4
    )
    assert nf.models[0].metrics["ptl/val_loss"] == pytest.approx(min(losses))


def test_early_stopping_stops_and_leaves_the_users_callbacks_alone(mode):
    callbacks = []
    model = mode.small(
        max_steps=2000, val_check_steps=5, early_stop_patience_steps=2, callbacks=callbacks
    )
    assert len(fit(model, frame(noise(SERIES, 60)), val_size=20).models[0].train_trajectories) < 200
    assert callbacks == []


def test_the_seed_decides_the_forecast(mode):
    first, again, other = (
        fit(mode.tiny(random_seed=seed, dropout=0.2), waves()).predict() for seed in (1, 1, 2)
    )
    assert first.equals(again) and differs(first, other)


def test_the_callers_random_numbers_are_not_touched(mode):
    def draws(work):
        random.seed(5), np.random.seed(5), torch.manual_seed(5)
        work()
        return (
            random.random(),
            np.random.rand(),
            torch.rand(1).item(),
            os.environ.get("PL_GLOBAL_SEED"),
        )

    assert draws(lambda: None) == draws(lambda: fit(mode.tiny(), waves()).predict())


def test_a_fit_shows_one_bar_and_leaves_nothing(
    mode, tmp_path, monkeypatch, capfd, caplog, recwarn
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(logging.getLogger("pytorch_lightning"), "propagate", True)
    nf = fit(
        mode.tiny(enable_progress_bar=True, max_steps=7, val_check_steps=2),
        frame(noise(SERIES, 20_000)),
        val_size=8,
    )
    size = len(pickle.dumps(nf.models[0]))
    nf.predict()
    printed, bar = capfd.readouterr()
    assert printed == "" and bar.count("\n") == 1 and "7/7" in bar
    assert not caplog.records and not [w for w in recwarn if w.category is UserWarning]
    assert not list(tmp_path.iterdir())
    assert len(pickle.dumps(nf.models[0])) < size + 1000 < 200_000  # the data is not held on to


def test_two_fits_at_once_leave_their_folder_empty(tmp_path):
    code = """
import multiprocessing, os
from nf_timexer import TimeXer
from tests.helpers import *
def work():
    for mode in MODES:
        fit(mode.tiny(), waves()).predict()
os.mkdir("empty"), os.chdir("empty")
both = [multiprocessing.get_context("fork").Process(target=work) for _ in range(2)]
[p.start() for p in both], [p.join() for p in both]
print([p.exitcode for p in both], os.listdir())
"""
    assert run_python(code, tmp_path) == "[0, 0] []\n"


class FailsOnce(pl.Callback):
    def __init__(self, error):
        self.error = error

    def on_train_batch_start(self, trainer, *_):
        if trainer.global_step == 2 and self.error:
            error, self.error = self.error, None
            raise error


@pytest.mark.parametrize("error", [KeyboardInterrupt, RuntimeError])
def test_an_interrupted_fit_can_be_run_again(mode, error, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    nf = NeuralForecast([mode.tiny(callbacks=[FailsOnce(error)], enable_progress_bar=True)], freq=1)
    with pytest.raises(error):
        nf.fit(waves())
    nf.fit(waves())
    assert nf.predict().equals(fit(mode.tiny(), waves()).predict())
    assert not list(tmp_path.iterdir())


def test_a_diverged_fit_is_named_and_undone(mode):
    nf = NeuralForecast([mode.tiny(learning_rate=1e30)], freq=1)
    with pytest.raises(ValueError, match="Lower learning_rate=1e"):
        nf.fit(waves())
    assert same_weights(weights(nf.models[0]), weights(mode.tiny()))


@pytest.mark.parametrize(("rows", "steps"), [(100, 100), (1000, 234), (8000, 1000), (50_000, 1442)])
def test_the_default_steps_follow_the_training_rows(rows, steps):
    model = TimeXer(H, max_time={"seconds": 0}, enable_progress_bar=False)
    assert fit(model, waves(steps=rows + 8), val_size=8).models[0].planned_steps == steps


def test_drop_last_loader_cannot_skip_training(mode):
    assert len(fit(mode.tiny(drop_last_loader=True), waves()).models[0].train_trajectories) == 4


def test_accumulated_gradients_run_all_their_steps(mode):
    model = fit(
        mode.tiny(accumulate_grad_batches=3, val_check_steps=2), waves(), val_size=8
    ).models[0]
    assert [step for step, _ in model.valid_trajectories] == [2, 4]


def test_another_fit_keeps_the_statistics_unless_the_unit_changes(mode):
    df = waves().assign(x=noise(SERIES * 80))
    nf = fit(mode.tiny(hist_exog_list=["x"]), df)
    first = nf.models[0].statistics.clone()
    nf.fit(df[df["ds"] > 40])
    assert nf.models[0].statistics.equal(first)
    nf.fit(df.assign(x=1000 * df["x"]))
    assert nf.models[0].statistics[1, 1] == pytest.approx(1000 * first[1, 1])


def test_bfloat16_trains_to_about_the_same_error(mode):
    df = waves(steps=300, levels=1000, spread=0.2)
    full, half = (
        mae(backtest(mode.small(max_steps=60, precision=p), df)) for p in ("32-true", "bf16-mixed")
    )
    assert half < 1.1 * full < 0.3
