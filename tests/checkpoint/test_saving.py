"""Saved models come back exactly, beside the built-ins, and bad files are named."""

import inspect
from dataclasses import replace
from pathlib import Path

import neuralforecast.models
import pandas as pd
import pytest
import torch
from neuralforecast import NeuralForecast
from neuralforecast.losses.pytorch import HuberMQLoss, IQLoss, MQLoss

from nf_timexer import AutoTimeXer, Gateformer, TimeXer
from tests.helpers import (
    COVARIATES,
    MODES,
    SERIES,
    H,
    L,
    Mode,
    assert_same,
    dated,
    fit,
    run_python,
    shops,
    waves,
    weights,
)

SAVED = Path(__file__).parents[1] / "saved"
UNUSUAL = {
    **COVARIATES,
    "h": H,
    "input_size": 14,
    "n_series": SERIES,
    "patch_len": 5,
    "stride": 3,
    "hidden_size": 12,
    "n_heads": 3,
    "e_layers": 3,
    "encoder_layers": 3,
    "d_ff": 10,
    "linear_hidden_size": 10,
    "dropout": 0.15,
    "head_dropout": 0.15,
    "attn_dropout": 0.15,
    "covariate_dropout": 0.15,
    "lookback_dropout": 0.15,
    "linear_share": 0,
    "use_norm": False,
    "revin": False,
    "revin_affine": True,
    "revin_subtract_last": True,
    "activation": "gelu",
    "res_attention": True,
    "batch_normalization": True,
    "learn_pos_embed": False,
    "cat_emb_dim": 3,
    "exog_input_size": 20,
    "exclude_insample_y": True,
    "calendar": False,
    "holidays": "DE",
    "monotone": {"price": -1},
    "bounds": [0, 1000],
    "series_embedding": False,
    "history_size": 30,
    "allow_negative": True,
    "loss": MQLoss(level=[70]),
    "valid_loss": HuberMQLoss(level=[70]),
    "max_steps": 3,
    "learning_rate": 0.01,
    "num_lr_decays": 2,
    "early_stop_patience_steps": 4,
    "val_monitor": "valid_loss",
    "val_check_steps": 2,
    "windows_batch_size": 5,
    "inference_windows_batch_size": 6,
    "start_padding_enabled": False,
    "training_data_availability_threshold": [0.1, 0.2],
    "step_size": 2,
    "scaler_type": "robust",
    "random_seed": 7,
    "optimizer": torch.optim.SGD,
    "optimizer_kwargs": {"momentum": 0.5},
    "lr_scheduler": torch.optim.lr_scheduler.StepLR,
    "lr_scheduler_kwargs": {"step_size": 2},
    "batch_size": 9,
    "valid_batch_size": 9,
    "drop_last_loader": True,
    "dataloader_kwargs": {"pin_memory": False},
}


def unusual(model):
    """A model with no argument left at its default."""
    parameters = inspect.signature(model).parameters
    arguments = {name: UNUSUAL[name] for name in parameters.keys() - {"alias", "trainer_kwargs"}}
    assert all(value != parameters[name].default for name, value in arguments.items())
    return model(**arguments, alias=f"my_{model.__name__}_2", enable_progress_bar=False)


def settings(model):
    return {name: getattr(value, "_nf_init_kwargs", value) for name, value in model.hparams.items()}


def test_a_directory_round_trips_in_a_new_process(tmp_path):
    df, static, future = map(dated, shops())
    quiet = {
        "max_steps": 2,
        "val_check_steps": 2,
        "enable_progress_bar": False,
        "logger": False,
        "hidden_size": 8,
        "n_heads": 2,
    }
    models = [
        neuralforecast.models.TimeXer(H, L, SERIES, patch_len=4, d_ff=8, **quiet),
        *(mode.tiny(linear_share=None, **COVARIATES) for mode in MODES),
        *(mode.tiny(loss=IQLoss(), alias=f"implicit-{mode}") for mode in MODES),
        *map(unusual, {mode.model: None for mode in MODES}),
        AutoTimeXer(H, config=quiet, num_samples=1, backend="optuna"),
    ]
    nf = NeuralForecast(models, freq="D")
    nf.fit(df, static, val_size=8)
    nf.save(str(tmp_path / "nf"))
    code = """
from tests.helpers import *
nf = NeuralForecast.load("nf")
nf.save("again")
nf = NeuralForecast.load("again")
nf.predict(futr_df=dated(shops()[2])).to_pickle("forecast.pickle")
print(sum(type(model).__module__.startswith("neuralforecast") for model in nf.models))
"""
    assert run_python(code, tmp_path).splitlines()[-1] == "1"
    expected = nf.predict(futr_df=future)
    pd.testing.assert_frame_equal(
        pd.read_pickle(tmp_path / "forecast.pickle")[expected.columns], expected, check_exact=True
    )


def test_every_argument_survives(one_of_each, tmp_path):
    model = unusual(one_of_each.model)
    model.save(tmp_path / "model")
    assert settings(one_of_each.model.load(tmp_path / "model")) == settings(model)


@pytest.mark.parametrize(
    "name", ["format_1", "format_1_long_horizon", "format_2", "format_3", "format_4"]
)
def test_models_saved_by_a_release_still_forecast_the_same(name, tmp_path):
    """Never write these files again: a new format adds its own beside them, and a migration."""
    nf = NeuralForecast.load(str(SAVED / name))
    nf.save(str(tmp_path / "again"))
    expected = pd.read_csv(SAVED / f"{name}.csv")
    future = expected.filter(["unique_id", "ds", "price", "weekday"])
    for loaded in (nf, NeuralForecast.load(str(tmp_path / "again"))):
        forecast = loaded.predict(futr_df=future)
        assert set(forecast) | set(future) == set(expected)
        assert_same(forecast, expected[forecast.columns])


def test_a_model_of_format_5_opens_whole_and_its_blend_hardly_moves(tmp_path):
    nf = NeuralForecast.load(str(SAVED / "format_5"))
    nf.save(str(tmp_path / "again"))
    expected = pd.read_csv(SAVED / "format_5.csv")
    future = expected[["unique_id", "ds", "price", "weekday"]]
    forecast = nf.predict(futr_df=future)
    assert NeuralForecast.load(str(tmp_path / "again")).predict(futr_df=future).equals(forecast)
    assert set(forecast) | set(future) == set(expected)
    width = (expected["TimeXer-joint-hi-80"] - expected["TimeXer-joint-lo-80"]).min()
    assert_same(forecast, expected[forecast.columns], 0.15 * width)
    assert nf.models[0].plan.seasons[0].clock == "week"

    for model in nf.models:
        model.predictor.plan = replace(model.plan, ensemble_weight=0)
    networks = pd.read_csv(SAVED / "format_5_networks.csv")
    assert_same(nf.predict(futr_df=future), networks[forecast.columns])


def test_a_model_of_format_6_keeps_its_members_intervals_and_means():
    """Its first model also has holidays, bounds and a declared direction, and forecasts Easter."""
    nf, expected = NeuralForecast.load(SAVED / "format_6"), pd.read_csv(SAVED / "format_6.csv")
    future = expected[["unique_id", "ds", "price", "weekday"]]
    forecast = nf.predict(futr_df=future, level=[80], mean=True)
    assert set(forecast) | set(future) == set(expected)
    assert_same(forecast, expected[forecast.columns], 1e-4)


def test_a_model_of_an_earlier_release_trades_its_linear_path_for_the_regression():
    nf = NeuralForecast.load(str(SAVED / "format_4"))
    model = next(model for model in nf.models if model.plan.has_linear_path)
    df, static, _ = shops()
    model.max_steps, model.learning_rate = 1, 1e-6
    tuned = fit(model, df, static_df=static).models[0]
    assert not hasattr(tuned.predictor, "linear_path") and tuned.ensemble_weight > 0
    torch.testing.assert_close(weights(tuned), weights(model), atol=1e-4, rtol=0)


def test_a_users_subclass_loads_as_itself(one_of_each, tmp_path):
    class Mine(one_of_each.model):
        def __init__(self, h, flavour="plain", **shared):
            super().__init__(h, **shared)
            self.flavour, self.offset = flavour, torch.nn.Buffer(torch.rand(1))

    class Yours(Mine):
        pass

    nf = fit(Mode(Yours, joint=False).tiny(flavour="hot"), waves())
    nf.save(str(tmp_path / "nf"))
    nf.models[0].save(tmp_path / "model")
    loaded = NeuralForecast.load(str(tmp_path / "nf"))
    assert loaded.predict().equals(nf.predict())
    for model in (loaded.models[0], one_of_each.model.load(tmp_path / "model")):
        assert type(model) is Yours and model.flavour == "hot"
        assert model.offset == nf.models[0].offset


def test_a_subclass_that_is_not_defined_is_named(tmp_path):
    code = "from nf_timexer import TimeXer\nclass Theirs(TimeXer): pass\nTheirs(4).save('model')"
    run_python(code, tmp_path)
    with pytest.warns(UserWarning, match="saved by Theirs, which is not defined"):
        assert type(TimeXer.load(tmp_path / "model")) is TimeXer


def test_what_a_fit_planned_and_measured_is_saved(mode, tmp_path):
    model = mode.tiny(loss=MQLoss(), max_steps=100, val_check_steps=50)
    model = fit(model, waves(steps=26), val_size=8).models[0]
    model.save(tmp_path / "model")
    loaded = mode.model.load(tmp_path / "model")
    assert (loaded.planned_steps, loaded.trained_lookback) == (100, 18 - H)
    assert loaded.planned_lookback_dropout == model.planned_lookback_dropout > 0
    assert loaded.plan == model.plan and loaded.widening == model.widening
    assert loaded.train_trajectories == model.train_trajectories
    assert loaded.valid_trajectories == model.valid_trajectories


@pytest.mark.parametrize("kept", [0, 20, -20])
def test_a_truncated_file_is_named(one_of_each, kept, tmp_path):
    fit(one_of_each.tiny(), waves()).save(str(tmp_path / "nf"))
    (file,) = (tmp_path / "nf").glob("*_0.safetensors")
    file.write_bytes(file.read_bytes()[:kept])
    with pytest.raises(ValueError, match="truncated"):
        NeuralForecast.load(str(tmp_path / "nf"))


def test_foreign_and_newer_files_are_named(tmp_path):
    path = tmp_path / "model"
    neuralforecast.models.TimeXer(H, L, 1, hidden_size=8, d_ff=8).save(path)
    with pytest.raises(ValueError, match="built-in TimeXer"):
        TimeXer.from_pretrained(path)
    model = Gateformer(H)
    model.save(path)
    with pytest.raises(ValueError, match="holds a Gateformer"):
        TimeXer.load(path)
    model.nf_timexer_format += 1
    model.save(path)
    with pytest.raises(ValueError, match="Upgrade nf_timexer"):
        Gateformer.load(path)


def test_a_failed_save_leaves_the_older_file(tmp_path):
    class Unregistered(torch.optim.SGD):
        pass

    TimeXer(H).save(tmp_path / "model")
    with pytest.raises(Exception, match="Unregistered"):
        TimeXer(H, optimizer=Unregistered).save(tmp_path / "model")
    assert TimeXer.load(tmp_path / "model").optimizer is None
