"""The advice on saves, loads and parquet files, followed to the letter."""

import pickle
from copy import deepcopy
from datetime import timedelta, timezone

import pytest
from neuralforecast.core import MODEL_FILENAME_DICT
from neuralforecast.utils import PredictionIntervals

from nf_timexer import NeuralForecast, PatchTSTx, TimeXer
from nf_timexer._neuralforecast.directory import INDEX
from nf_timexer.core.folder import Folder
from tests.advice.helpers import DF, assert_right, holding, refused, shared, tiny, trained, warned
from tests.core.helpers import assert_equal, built_in, of
from tests.helpers import H, same_weights, weights


def assert_loads(path, nf=None):
    assert_equal(NeuralForecast.load(path).predict(), (nf or shared()).predict())


def test_the_choice_of_models_and_folder(tmp_path):
    with refused("Leave it out to save all models"):
        shared().save(tmp_path / "ours", model_index=[])
    shared().save(tmp_path / "ours")
    with refused("Pass the folder that was given to save"):
        NeuralForecast.load(tmp_path)
    assert_loads(tmp_path / "ours")


def test_files_that_are_in_the_way(tmp_path):
    index, link = tmp_path / INDEX, tmp_path / Folder(tmp_path, INDEX).stage
    index.write_text("{}")
    link.symlink_to(tmp_path)
    with refused("Move it, or save elsewhere"):
        shared().save(tmp_path)
    index.rename(tmp_path / "mine.json")
    with refused("Remove it"):
        shared().save(tmp_path)
    link.unlink()
    shared().save(tmp_path)
    assert_loads(tmp_path)


@pytest.mark.parametrize("name", [INDEX, "configuration.safetensors", "TimeXer_0.safetensors"])
def test_a_damaged_save_is_saved_again(tmp_path, name):
    shared().save(tmp_path)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-9])
    with refused("Copy or save it again"):
        NeuralForecast.load(tmp_path)
    shared().save(tmp_path, overwrite=True)
    assert_loads(tmp_path)


def test_an_alias_with_a_slash(tmp_path):
    nf = trained(built_in(alias="a/b"))
    with refused("Take the slash out of it"):
        nf.save(tmp_path)
    nf.models[0].alias = "ab"
    nf.save(tmp_path)
    assert_loads(tmp_path, nf)


def test_a_model_that_neuralforecast_does_not_know(tmp_path, monkeypatch):
    nf = trained(tiny(), built_in())
    nf.save(tmp_path / "both")
    with monkeypatch.context() as unimported:
        unimported.delitem(MODEL_FILENAME_DICT, "nhits")
        with refused("Import its package"):
            NeuralForecast.load(tmp_path / "both")
        with refused("Leave it out with model_index, or pickle the whole object"):
            nf.save(tmp_path / "ours")
        nf.save(tmp_path / "ours", model_index=[0])
        assert_equal(pickle.loads(pickle.dumps(nf)).predict(), nf.predict())
    assert_loads(tmp_path / "ours")
    assert_loads(tmp_path / "both", nf)


def test_a_time_zone_without_a_name(tmp_path):
    df = DF.assign(ds=DF["ds"].dt.tz_localize(timezone(timedelta(hours=1), "Works")))
    nf = trained(df=df)
    with refused("such as 'Europe/Paris', or pass save_dataset=False"):
        nf.save(tmp_path / "bare")
    nf.save(tmp_path / "bare", save_dataset=False)
    assert_equal(NeuralForecast.load(tmp_path / "bare").predict(df), nf.predict())
    nf.fit(df.assign(ds=df["ds"].dt.tz_convert("Europe/Paris")))
    nf.save(tmp_path / "named")
    assert_loads(tmp_path / "named", nf)


def test_the_file_of_one_model(tmp_path):
    model, path = shared().models[0], tmp_path / "model"
    with refused("Pass the name of a file"):
        model.save(tmp_path)
    model.save(path)
    with refused("Load it with TimeXer"):
        PatchTSTx.load(path)
    assert same_weights(weights(TimeXer.load(path)), weights(model))
    with refused("Use from_pretrained"):
        TimeXer.load(path, max_steps=2)
    changed = TimeXer.from_pretrained(path, max_steps=2)
    assert changed.max_steps == 2 and same_weights(weights(changed), weights(model))


def test_a_class_that_is_not_defined(tmp_path, monkeypatch):
    monkeypatch.setattr("nf_timexer.models.forecaster.register", lambda model: None)
    model = deepcopy(shared().models[0])
    model.__class__ = type("Homemade", (TimeXer,), {})
    model.save(tmp_path / "model")
    model.__class__.__name__ = "Forgotten"  # as in a process that has not defined it
    with warned("Define or import Homemade first"):
        TimeXer.load(tmp_path / "model")
    defined = type("Homemade", (TimeXer,), {})
    assert type(TimeXer.load(tmp_path / "model")) is defined


def test_settings_that_are_not_restored(tmp_path):
    trained(tiny(default_root_dir=str(tmp_path))).save(tmp_path / "saved")
    with warned("Set them in the loaded model's trainer_kwargs"):
        nf = NeuralForecast.load(tmp_path / "saved")
    nf.models[0].trainer_kwargs |= {"default_root_dir": tmp_path, "enable_checkpointing": True}
    nf.fit()
    assert list(tmp_path.rglob("*.ckpt"))


@pytest.fixture
def directories(tmp_path):
    folders = [tmp_path / f"unique_id={name}" for name in DF["unique_id"].unique()]
    for series, folder in enumerate(folders):
        folder.mkdir()
        of(DF, series).drop(columns="unique_id").to_parquet(folder / "rows.parquet")
    return folders


def test_parquet_directories(directories, tmp_path):
    twin = tmp_path / "more" / directories[0].name
    twin.mkdir(parents=True)
    for advice, wrong in {
        "a list of directories that each hold": {"df": [directories[0] / "rows.parquet"]},
        "Put each series' files in one directory": {"df": [*directories, twin]},
        "val_size holds out validation rows": {"df": directories, "val_df": DF},
        "give intervals by themselves": {
            "df": directories,
            "prediction_intervals": PredictionIntervals(),
        },
    }.items():
        with refused(advice):
            trained(**wrong)
    with refused("scale the data"):
        holding(local_scaler_type="standard").fit(directories)
    nf = trained(df=directories, val_size=H)
    with refused("Pass the history as df"):
        nf.predict()
    assert_right(nf.predict(DF, level=[80])[["unique_id", "ds", "TimeXer-hi-80"]])
