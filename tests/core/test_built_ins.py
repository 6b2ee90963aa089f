"""NeuralForecast's own models: beside ours they get repaired data, and alone they are untouched."""

import copy
import pickle

import neuralforecast
import numpy as np
import pandas as pd
import pytest
from neuralforecast.auto import AutoNHITS
from neuralforecast.losses.pytorch import DistributionLoss, IQLoss
from neuralforecast.models import HINT, LSTM, NHITS, TiDE, TSMixerx

import nf_timexer
from tests.core.helpers import (
    LISTS,
    PER_SERIES,
    QUICK,
    assert_equal,
    blanked,
    built_in,
    dated,
    dated_shops,
    fitted,
)
from tests.helpers import COVARIATES, H, L, assert_same, run_python, values, waves

ALONE = """
import numpy as np, pandas as pd
from neuralforecast import NeuralForecast
from neuralforecast.models import NHITS
from neuralforecast.utils import PredictionIntervals

def results(folder):
    y = np.random.default_rng(0).normal(size=80)
    df = pd.DataFrame({"unique_id": np.repeat(["a", "b"], 40), "ds": range(80), "y": y}).drop(30)
    model = NHITS(4, 8, mlp_units=3 * [[8, 8]], max_steps=3, logger=False)
    nf = NeuralForecast([model], 1, local_scaler_type="standard")
    nf.fit(df, prediction_intervals=PredictionIntervals())
    nf.save(folder)
    loaded = NeuralForecast.load(folder)
    assert type(nf) is type(loaded) is NeuralForecast
    return [nf.predict(level=[80]), nf.cross_validation(df), loaded.predict()]

assert "nf_timexer" not in sys.modules
before = results("before")
import nf_timexer
print(all(a.equals(b) for a, b in zip(before, results("after"))))
"""


def test_built_ins_alone_give_the_same_bits_with_and_without_our_import(tmp_path):
    assert run_python(ALONE, tmp_path, forked=False).endswith("True\n")


class Mine(neuralforecast.NeuralForecast):
    def __init__(self, models):
        self.calls = 0
        super().__init__(models, "D")

    def predict(self, *arguments, **keywords):
        self.calls += 1
        return super().predict(*arguments, **keywords)


def test_a_users_subclass_keeps_its_overrides_and_can_be_copied():
    nf = Mine([PER_SERIES.tiny()])
    nf.fit(dated(waves()).drop(index=70).assign(note="text"))
    for other in (pickle.loads(pickle.dumps(nf)), copy.deepcopy(nf)):
        assert isinstance(other, Mine) and isinstance(other, nf_timexer.NeuralForecast)
        assert_equal(other.predict(), nf.predict())
        assert other.calls == 1
    assert type(Mine([built_in()])) is Mine


@pytest.mark.parametrize(
    "make",
    [
        lambda: built_in(scaler_type="revin", **COVARIATES),
        lambda: built_in(TSMixerx, n_series=3, **COVARIATES),
        lambda: built_in(LSTM, recurrent=True, encoder_hidden_size=8, futr_exog_list=["price"]),
    ],
    ids=["NHITS", "TSMixerx", "LSTM"],
)
def test_on_a_clean_frame_they_forecast_as_in_neuralforecasts_class(make):
    df, static, future = dated_shops()
    if isinstance(make(), LSTM):
        df, static = df.drop(columns="weekday"), None

    def results(cls):
        nf = cls([make()], "D")
        return [
            nf.cross_validation(df, static, n_windows=3, step_size=2),
            nf.predict(futr_df=future),
        ]

    for ours, theirs in zip(
        *map(results, (nf_timexer.NeuralForecast, neuralforecast.NeuralForecast)), strict=True
    ):
        pd.testing.assert_frame_equal(ours, theirs, atol=1e-4)


def test_a_comparison_on_a_raw_frame_is_one_call():
    df, static, _ = dated_shops()
    df = blanked(df, [0, 5, 36]).drop(index=[30, *range(40, 77)]).assign(note="unused")
    config = QUICK | LISTS | {"input_size": L, "mlp_units": 3 * [[8, 8]], "logger": False}
    models = [
        PER_SERIES.tiny(**LISTS),
        built_in(NHITS, batch_size=1, **LISTS),
        built_in(TiDE, **COVARIATES),
        AutoNHITS(H, config=lambda trial: config, num_samples=1, backend="optuna"),
    ]
    nf = neuralforecast.NeuralForecast(models, "D")
    result = nf.cross_validation(df, static.assign(area=[1, None, 3]), n_windows=2, val_size=H)
    assert values(result).shape == (14, 4) and np.isfinite(values(result)).all()


def test_their_categories_keep_their_numbers_through_fits_and_saves(tmp_path):
    df, static, future = dated_shops()
    nf = fitted([PER_SERIES.tiny(), built_in(**COVARIATES)], df[df["weekday"] != "a"], static)
    nf.fit(df)
    nf.save(tmp_path)
    assert nf.load(tmp_path).categorical_vocab_["weekday"] == dict(
        zip("fhmtuwa", range(1, 8), strict=True)
    )
    assert_equal(nf.load(tmp_path).predict(futr_df=future), nf.predict(futr_df=future))


@pytest.mark.parametrize("loss", [IQLoss(), DistributionLoss("Normal")], ids=["IQLoss", "Normal"])
def test_their_levels_are_the_ones_asked_for_and_do_not_stick(loss):
    nf = fitted([PER_SERIES.tiny(loss=loss), built_in(loss=loss)], dated(waves()))
    plain, forecast = nf.predict(), nf.predict(level=[80])
    assert (forecast["NHITS-lo-80"] <= forecast["NHITS-hi-80"]).all()
    assert_equal(nf.predict(), plain)
    assert np.isfinite(values(nf.simulate(n_paths=2))).all()


@pytest.mark.parametrize("make", [PER_SERIES.tiny, built_in], ids=["ours", "NHITS"])
def test_hint_reconciles_in_the_order_of_the_categories(make):
    df = dated(waves(levels=[10, 20, 30])).drop(index=[70, 159])
    order = pd.CategoricalDtype(["s00002", "s00000", "s00001"])
    summing = np.array([[1.0, 1], [1, 0], [0, 1]])
    hint = HINT(H, summing, make(loss=DistributionLoss("Normal")), "BottomUp")
    forecast = fitted(
        [hint, PER_SERIES.tiny(loss=IQLoss())], df.astype({"unique_id": order})
    ).predict(level=[50])
    means = forecast.pivot(index="ds", columns="unique_id", values="HINT")
    assert_same(means["s00002"].to_numpy(), (means["s00000"] + means["s00001"]).to_numpy(), 1e-3)
    assert (forecast["HINT-lo-50"] < forecast["HINT-hi-50"]).all()


def test_parquet_directories_are_repaired_and_checked(tmp_path):
    df, static, future = dated_shops()
    df = blanked(df, [5, 36]).drop(index=[30, 70])
    df.to_parquet(tmp_path, partition_cols=["unique_id"])
    directories = sorted(tmp_path.iterdir(), reverse=True)
    on_disk, in_memory = (
        fitted([PER_SERIES.tiny(**LISTS), built_in(**LISTS)], data, static)
        for data in (directories, df)
    )
    assert_same(on_disk.predict(df, static, future), in_memory.predict(futr_df=future), 1e-5)
    assert on_disk.models[0].seen_rows == in_memory.models[0].seen_rows
    df[:1].to_parquet(tmp_path, partition_cols=["unique_id"])
    with pytest.raises(ValueError, match="Duplicate times: 's00000' at 2021-01-01"):
        on_disk.fit(directories, static)
