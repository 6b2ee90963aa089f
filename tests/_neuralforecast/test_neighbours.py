"""What Darts, Lightning, Optuna and NeuralForecast's own examples expect of a model."""

import os

import numpy as np
import pytest
import torch
from neuralforecast.common._base_auto import OptunaOptions
from neuralforecast.losses.pytorch import MAE

from nf_timexer import AutoTimeXer, PatchTSTx, pretrain, runtime
from nf_timexer.data.seen_rows import SeenRows
from nf_timexer.frames.history import Reader
from nf_timexer.frames.reading import Keys
from tests.helpers import MODES, H, L, fit, waves

TIMEXER, DF = MODES[0], waves(2, 40)


def test_a_model_is_built_and_called_as_darts_does(one_of_each):
    model = one_of_each.model(h=H, input_size=L, n_series=2, loss=MAE(), random_seed=None)
    assert model.untrained().random_seed == model.random_seed
    windows = {"insample_y": torch.randn(5, L, 2), "insample_mask": torch.ones(5, L)}
    assert model(windows).shape == (5, H, 2)
    assert model.double()({name: x.double() for name, x in windows.items()}).dtype == torch.float64


def test_level_zero_is_the_median():
    nf = fit(TIMEXER.tiny(), DF)
    forecast = nf.predict(level=np.arange(0, 100, 40))
    assert forecast["TimeXer-lo-0"].equals(forecast["TimeXer-hi-0"])
    np.testing.assert_allclose(forecast["TimeXer-lo-0"], forecast["TimeXer"], atol=1e-6)
    np.testing.assert_allclose(
        forecast["TimeXer-hi-80"], nf.predict(level=[80])["TimeXer-hi-80"], atol=1e-6
    )
    with pytest.raises(ValueError, match="between 0 and 1"):
        nf.predict(quantiles=[0])


def test_ignored_settings_warn():
    scheduled = {"lr_scheduler": torch.optim.lr_scheduler.ConstantLR, "num_lr_decays": 2}
    with pytest.warns(UserWarning, match="The fit ignores") as caught:
        fit(TIMEXER.tiny(optimizer_kwargs={"lr": 1}, lr_scheduler_kwargs={"gamma": 0.1}), DF)
        fit(TIMEXER.tiny(lr_scheduler_kwargs={"optimizer": "mine"}, **scheduled), DF)
    assert sum("The fit ignores" in str(each.message) for each in caught) == 4


def test_deterministic_ends_with_the_fit(monkeypatch):
    monkeypatch.delenv(runtime.CUBLAS_VARIABLE, raising=False)
    fit(TIMEXER.tiny(max_steps=1, deterministic=True), DF)
    assert not torch.are_deterministic_algorithms_enabled()
    assert runtime.CUBLAS_VARIABLE not in os.environ


@pytest.mark.parametrize(("kind", "started"), [("mps", True), ("cuda", True), ("cuda", False)])
def test_a_devices_generator_is_given_back(kind, started, monkeypatch):
    states, module = (
        [before := "drawn from" if started else torch.initial_seed()],
        getattr(torch, kind),
    )
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: torch.device(kind))
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: started and kind == "cuda")
    monkeypatch.setattr(torch.cuda, "manual_seed_all", states.append)
    monkeypatch.setattr(module, "device_count", lambda: 1)
    monkeypatch.setattr(module, "get_rng_state", lambda _: states[-1] if started else 1 / 0)
    monkeypatch.setattr(module, "set_rng_state", lambda state, _: states.append(state))
    with runtime.seeded(5):
        states.append("changed")
    assert states[-1] == before


def test_a_stored_study_takes_an_optimizer_and_keeps_other_data_apart(tmp_path):
    def searched(df):
        study = {"storage": f"sqlite:///{tmp_path}/db", "study_name": "s", "load_if_exists": True}
        config = {"input_size": L, "hidden_size": 8, "max_steps": 1, "optimizer": torch.optim.Adam}
        options = OptunaOptions(create_study_kwargs=study)
        auto = AutoTimeXer(
            H,
            config=config,
            num_samples=1,
            backend="optuna",
            optuna_options=options,
            enable_progress_bar=False,
            linear_share=0,
        )
        return fit(auto, df).models[0].selection.outcomes

    assert len(searched(DF)) == len(searched(DF.assign(y=DF["y"] / 100))) == 1
    assert [each.config["optimizer"] for each in searched(DF)] == 2 * [torch.optim.Adam]


def test_a_series_is_known_by_its_rows_as_well_as_its_id():
    def table(df):
        return Reader(Keys(), 1, 1).history(df, None)

    seen, other = SeenRows.of(table(DF)), waves(2, 40, seed=1)
    corrected = DF.assign(y=DF["y"].mask(DF["ds"] == 39, 9))
    for same in (DF.assign(y=5 + 9 * DF["y"]), DF[DF["ds"] < 20], DF[DF["ds"] > 30], corrected):
        assert seen.strangers(table(same)) == []
    other["y"] = other["y"][::-1].to_numpy()
    for unrelated in (other, other[other["ds"] < 20], DF.assign(ds=DF["ds"] + 500)):
        assert seen.strangers(table(unrelated)) == ["s00000", "s00001"]
        assert not seen.about(table(unrelated)).last_times


def test_pretraining_does_not_confuse_series_that_reuse_an_id(tmp_path):
    model = MODES[2].tiny(patch_len=4, series_embedding=True, linear_share=None)
    pretrain(model, DF, 1).save(tmp_path / "model")
    other = waves(2, 30, spread=1, seed=1)
    reused, renamed = (
        fit(PatchTSTx.from_pretrained(tmp_path / "model"), df)
        for df in (other, other.assign(unique_id=other["unique_id"] + "x"))
    )
    assert reused.predict()["PatchTSTx"].equals(renamed.predict()["PatchTSTx"])
    assert set(reused.models[0].seen_rows.last_times.values()) == {29}
