"""Nothing is lost: not by a failed call, a failed save, or another thread."""

import itertools
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import polars
import pytest
import pytorch_lightning as pl
from fsspec.implementations.local import LocalFileSystem
from neuralforecast import NeuralForecast
from neuralforecast.losses.pytorch import DistributionLoss
from neuralforecast.utils import PredictionIntervals

import nf_timexer
from nf_timexer.core.folder import Folder
from tests.core.helpers import PER_SERIES, assert_equal, built_in, dated, dated_shops, fitted, of
from tests.helpers import COVARIATES, assert_same, waves

DF = dated(waves(steps=40))


class Interrupt(pl.Callback):
    armed = False

    def on_train_batch_end(self, *_):
        if Interrupt.armed:
            raise RuntimeError("interrupted")


@pytest.mark.parametrize(
    "call",
    [
        lambda nf, df: nf.fit(df, target_col="sales"),
        lambda nf, df: nf.fit(df, target_col="sales", use_init_models=True),
        lambda nf, df: nf.cross_validation(df, target_col="sales", refit=True),
    ],
)
def test_a_call_that_fails_in_its_last_model_changes_nothing(call, monkeypatch):
    models = [built_in(scaler_type="revin"), PER_SERIES.tiny(callbacks=[Interrupt()])]
    nf = fitted(models, DF, prediction_intervals=PredictionIntervals())
    before = nf.predict(level=[80])
    monkeypatch.setattr(Interrupt, "armed", True)
    with pytest.raises(RuntimeError, match="interrupted"):
        call(nf, DF.assign(unique_id=DF["unique_id"] + "x", sales=5 * DF["y"]))
    assert_equal(nf.predict(level=[80]), before)


def test_threads_share_an_object_for_forecasts():
    loss = DistributionLoss("Normal")
    nf = fitted([PER_SERIES.tiny(loss=loss), built_in(loss=loss)], DF, scaler="standard")
    calls = [
        nf.predict,
        lambda: nf.predict(of(DF, 1), level=[50]),
        lambda: nf.cross_validation(DF, n_windows=3, use_fitted=True),
    ]
    expected = [call() for call in calls]
    with ThreadPoolExecutor(3) as pool:
        for got, right in zip(pool.map(lambda call: call(), 5 * calls), 5 * expected, strict=True):
            assert_equal(got, right)


def test_wherever_a_save_stops_the_old_object_or_the_new_one_loads(tmp_path, monkeypatch):
    old = fitted([PER_SERIES.tiny(), PER_SERIES.tiny(alias="dropped")], DF)
    new = fitted(PER_SERIES.tiny(random_seed=2), of(DF, 0))
    forecasts, outcomes = [old.predict(), new.predict()], set()
    (tmp_path / "mine_0.safetensors").write_text("not a model")
    for allowed in itertools.count():
        old.save(tmp_path, overwrite=True)
        budget = iter(range(allowed))

        def failing(act, budget=budget):
            # From then on nothing can be written, as if the process had died.
            def limited(*arguments):
                if next(budget, None) is None:
                    raise OSError("stopped")
                act(*arguments)

            return limited

        with monkeypatch.context() as patch:
            for owner, name in [
                (Folder, "_write"),
                (Folder, "_move"),
                (LocalFileSystem, "rm_file"),
            ]:
                patch.setattr(owner, name, failing(getattr(owner, name)))
            try:
                new.save(tmp_path, overwrite=True)
                break
            except OSError:
                loaded = NeuralForecast.load(tmp_path).predict()
                outcomes.add([loaded.equals(each) for each in forecasts].index(True))
    assert outcomes == {0, 1}
    assert {file.name for file in tmp_path.iterdir()} == {
        "mine_0.safetensors",
        "TimeXer_0.safetensors",
        "configuration.json",
        "configuration.safetensors",
    }


def test_a_save_of_an_earlier_release_is_replaced_whole_and_only_on_request(tmp_path):
    shutil.copytree(Path(__file__).parents[1] / "saved/format_4", tmp_path, dirs_exist_ok=True)
    (tmp_path / "mine.safetensors").write_text("not a model")
    assert repr(NeuralForecast.load(tmp_path).models[0]) == "TimeXer"
    nf = fitted(PER_SERIES.tiny(), DF)
    with pytest.raises(FileExistsError, match="overwrite=True"):
        nf.save(tmp_path)
    nf.save(tmp_path, overwrite=True)
    assert len(list(tmp_path.iterdir())) == 4


def test_a_configuration_of_the_users_is_not_overwritten(tmp_path):
    (tmp_path / "configuration.json").write_text("{}")
    with pytest.raises(FileExistsError, match="did not write"):
        fitted(PER_SERIES.tiny(), DF).save(tmp_path, overwrite=True)


def test_models_load_in_their_order_from_any_file_system():
    nf = fitted(
        [PER_SERIES.tiny(alias="z"), built_in(), PER_SERIES.tiny(alias="model")],
        DF,
        scaler="robust",
    )
    for _ in range(2):
        nf.save("memory://saved", overwrite=True)
    assert_equal(NeuralForecast.load("memory://saved").predict(), nf.predict())


def test_neuralforecasts_attributes_describe_the_repaired_data():
    nf = NeuralForecast([PER_SERIES.tiny()], "D")
    assert not hasattr(nf, "dataset")
    nf.fit(DF.drop(index=5))
    assert nf.uids.tolist() == ["s00000", "s00001", "s00002"] and (nf.ds == DF["ds"]).all()
    assert (nf.last_dates == pd.Timestamp("2021-02-09")).all()
    assert nf.dataset.temporal[:, -1].tolist() == [row != 5 for row in range(120)]


@pytest.mark.parametrize("library", [pd.DataFrame, polars.from_pandas], ids=["pandas", "polars"])
def test_what_neuralforecasts_own_class_saved_forecasts_as_before(library, tmp_path):
    df, static, future = dated_shops()
    df, future = (library(x.assign(weekday=x["ds"].dt.day_of_week)) for x in (df, future))
    static = library(static.assign(kind=[5, 7, 5]))
    freq = "D" if library is pd.DataFrame else "1d"
    plain = fitted(
        built_in(**COVARIATES),
        df,
        static,
        freq=freq,
        scaler="robust",
        prediction_intervals=PredictionIntervals(),
    )
    plain.save(str(tmp_path))
    loaded = nf_timexer.NeuralForecast.load(tmp_path)
    expected, got = (nf.predict(futr_df=future, level=[80]) for nf in (plain, loaded))
    assert type(got) is type(expected) and list(got["ds"]) == list(expected["ds"])
    assert_same(got["NHITS"].to_numpy(), expected["NHITS"].to_numpy())
    assert (got["NHITS-hi-80"] > got["NHITS"]).all()


def test_weights_whose_training_rows_are_unknown_start_afresh(tmp_path):
    fitted(built_in(), DF).save(str(tmp_path), save_dataset=False)
    with pytest.warns(UserWarning, match="may have seen the test rows"):
        result = nf_timexer.NeuralForecast.load(tmp_path).cross_validation(DF)
    assert_same(result, NeuralForecast([built_in()], "D").cross_validation(DF))
