"""Pretraining, probing and fine-tuning."""

import warnings

import numpy as np
import pytest
import torch
from neuralforecast.losses.pytorch import MAE, MQLoss
from neuralforecast.tsdataset import TimeSeriesDataset

from nf_timexer import PatchTSTx, TimeXer, pretrain
from nf_timexer._neuralforecast.datasets import as_table
from nf_timexer.data.panel import Panel
from nf_timexer.data.windows import rolling
from nf_timexer.training import masked_patches
from tests.helpers import (
    COVARIATES,
    MODES,
    SERIES,
    H,
    L,
    backtest,
    fit,
    frame,
    mae,
    noise,
    run_python,
    same_weights,
    shops,
    waves,
    weights,
)

PATCHED = [mode for mode in MODES if mode.model is PatchTSTx]


def encoder(model):
    return {name: value for name, value in weights(model).items() if not name.startswith("head.")}


@pytest.mark.parametrize("stride", [None, 2])
@pytest.mark.parametrize("mode", PATCHED, ids=str)
def test_held_out_reconstruction_beats_the_mean(mode, stride):
    df = waves(steps=400, levels=[0, 100, 1000]).assign(available_mask=1 * (noise(1200) > -1.5))
    df = df[df["ds"] >= np.repeat([0, 100, 395], 400)]
    model = mode.small(input_size=32, patch_len=4, stride=stride)
    with_the_mean = pretrain(
        mode.small(input_size=32, patch_len=4, learning_rate=1e-12),
        df,
        1,
        objective="masked",
        max_steps=1,
    )
    assert pretrain(model, df, 1, objective="masked") is model
    assert model.valid_trajectories[-1][1] < 0.3 * with_the_mean.valid_trajectories[-1][1]


@pytest.mark.parametrize("stride", [4, 2])
@pytest.mark.parametrize("flat", [False, True])
def test_nothing_of_a_hidden_patch_reaches_the_encoder(stride, flat, monkeypatch):
    hidden = (torch.arange(L) // 4 % 2 == 1).expand(SERIES, 1, L)
    monkeypatch.setattr(masked_patches, "hide_patches", lambda *_: hidden.clone())
    predictor = PatchTSTx(H, L, patch_len=4, stride=stride, hist_exog_list=["x"]).eval().predictor
    objective, network = masked_patches.MaskedPatches(0.4), predictor.network
    objective.prepare(predictor)

    def encoded(secret):
        y = np.ones((SERIES, 20)) if flat else noise(SERIES, 20)
        y[:, :L] += secret * hidden[:, 0].numpy()
        table = as_table(TimeSeriesDataset.from_df(frame(y, x=y))[0])
        cutoffs = rolling(table, np.array([H]), joint=False)
        batch = objective.batch(predictor.scaler(), Panel(table, predictor.plan.layout), cutoffs, 0)
        return network.encode(batch.window, network.covariates(batch.window)), batch.actual

    (first, first_answer), (second, second_answer) = encoded(1), encoded(-1000)
    assert first.equal(second) and not first_answer.equal(second_answer)


@pytest.mark.parametrize(
    ("arguments", "meaning"),
    [
        ({}, {"objective": "forecast"}),
        ({"mask_ratio": 0.6}, {"objective": "both", "mask_ratio": 0.6}),
        ({"objective": "masked"}, {"objective": "masked", "mask_ratio": 0.4}),
    ],
)
def test_patches_are_hidden_only_on_request(arguments, meaning):
    def pretrained(**given):
        return weights(pretrain(PATCHED[0].tiny(patch_len=4), waves(), 1, **given))

    result = pretrained(**arguments)
    assert same_weights(result, pretrained(**meaning))
    assert not same_weights(result, pretrained(objective="both"))


def test_a_default_model_pretrains_on_data_without_its_covariates():
    model = PatchTSTx(H, 28, patch_len=4, loss=MAE(), enable_progress_bar=False, **COVARIATES)
    before = weights(model)
    changed = {
        name.split(".")[0]
        for name, value in weights(
            pretrain(model, waves(), 1, objective="masked", max_steps=3)
        ).items()
        if not value.equal(before[name])
    }
    assert changed == {"patches", "encoder"}
    probe = PatchTSTx.from_pretrained(model, freeze_encoder=True).network
    trainable = {name.split(".")[0] for name, p in probe.named_parameters() if p.requires_grad}
    assert trainable == {"covariates", "head"}


@pytest.mark.parametrize(
    ("model", "arguments", "message"),
    [
        (TimeXer(H), {}, "takes a PatchTSTx"),
        (PatchTSTx(H), {"mask_ratio": 1}, "mask_ratio"),
        (PatchTSTx(H), {"objective": "mask"}, "objective"),
        (
            PatchTSTx(H, 8, patch_len=8),
            {"objective": "both"},
            "input_size=8 must be above patch_len=8",
        ),
    ],
)
def test_what_cannot_be_pretrained_is_named(model, arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        pretrain(model, waves(), 1, **arguments)


def test_pretrain_save_probe_and_fine_tune_in_a_new_process(tmp_path):
    model = pretrain(PATCHED[0].small(batch_normalization=True), waves(steps=300), 1, max_steps=100)
    model.save(tmp_path / "pretrained")
    code = """
from tests.helpers import *
probe = PatchTSTx.from_pretrained("pretrained", h=6, freeze_encoder=True, max_steps=60)
nf = NeuralForecast([probe], 1)
print(mae(nf.cross_validation(waves(5, 200, levels=50, seed=1), n_windows=20)))
nf.models[0].save("probed")
fit(PatchTSTx.from_pretrained(nf.models[0], max_steps=2), waves()).models[0].save("tuned")
"""
    assert float(run_python(code, tmp_path)) < 0.25
    assert same_weights(encoder(PatchTSTx.load(tmp_path / "probed")), encoder(model))
    tuned = encoder(PatchTSTx.load(tmp_path / "tuned"))
    assert not any(value.equal(tuned[name]) for name, value in encoder(model).items())


def test_probing_changes_the_head_alone(mode):
    source = fit(mode.tiny(), waves()).models[0]
    with pytest.warns(UserWarning, match="not carried over: head"):
        probe = mode.model.from_pretrained(source, h=7, loss=MQLoss(), freeze_encoder=True)
    trained = fit(probe, waves(seed=1)).models[0]
    assert same_weights(encoder(trained), encoder(source))
    assert not same_weights(weights(trained), weights(probe))


def test_added_covariates_are_learnt_behind_a_frozen_encoder(mode):
    source = fit(mode.small(max_steps=20), waves()).models[0]
    x = noise(SERIES, 600)
    with warnings.catch_warnings(action="ignore"):  # some heads change their size
        model = mode.model.from_pretrained(
            source, futr_exog_list=["x"], freeze_encoder=True, max_steps=200
        )
    assert mae(backtest(model, frame(x, x=x))) < 0.4  # 0.8 without them


def test_weights_of_other_covariates_are_not_reused(mode):
    source = fit(mode.tiny(hist_exog_list=["visits"]), shops()[0].drop(columns="weekday")).models[0]
    with pytest.warns(UserWarning, match="not carried over: covariates"):
        mode.model.from_pretrained(source, hist_exog_list=["price"])


@pytest.mark.parametrize("route", ["from_pretrained", "attributes"])
def test_seven_more_steps_run_from_the_loaded_weights(mode, route, tmp_path):
    nf = fit(mode.small(max_steps=30), waves())
    nf.models[0].save(tmp_path / "model")
    if route == "from_pretrained":
        model = mode.model.from_pretrained(tmp_path / "model", max_steps=7, learning_rate=1e-5)
    else:
        model = mode.model.load(tmp_path / "model")
        model.max_steps, model.learning_rate = 7, 1e-5
    tuned = fit(model, waves()).models[0]
    before = weights(nf.models[0])
    assert len(tuned.train_trajectories) == 7
    assert (
        0 < max((value - before[name]).abs().max() for name, value in weights(tuned).items()) < 1e-4
    )


def test_a_source_that_cannot_help_is_refused(mode):
    untrained = mode.tiny()
    trained = fit(untrained, waves()).models[0]
    with pytest.raises(ValueError, match=r"pass nf.models\[0\]"):
        mode.model.from_pretrained(untrained)
    with pytest.raises(ValueError, match="None of the encoder's weights"):
        mode.model.from_pretrained(trained, hidden_size=16)
