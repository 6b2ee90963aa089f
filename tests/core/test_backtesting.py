"""No test row reaches a forecast, through weights, scalers or categories."""

import numpy as np
import pandas as pd
import pytest
from neuralforecast import NeuralForecast
from neuralforecast.utils import PredictionIntervals

from nf_timexer import PatchTSTx, pretrain
from tests.core.helpers import (
    JOINT,
    LISTS,
    PER_SERIES,
    assert_equal,
    auto,
    blanked,
    built_in,
    dated,
    dated_shops,
    fitted,
    of,
)
from tests.helpers import MODES, H, assert_same, differs, values, waves

DF = dated(waves(steps=40))
EARLY = DF[DF["ds"] <= "2021-02-01"]  # all but the two windows below
TWO = {"n_windows": 2, "step_size": H}


def fresh(*models, df=DF, **arguments):
    return NeuralForecast(list(models), "D").cross_validation(df, **TWO | arguments)


@pytest.mark.parametrize(
    "make", [*(mode.tiny for mode in MODES), auto], ids=[*map(str, MODES), "Auto"]
)
def test_weights_that_saw_the_test_rows_start_afresh_and_the_fit_survives(make, tmp_path):
    nf = fitted(make(), DF)
    forecast, expected = nf.predict(), fresh(make())
    assert_equal(nf.cross_validation(DF, **TWO), expected)
    assert_equal(nf.predict(), forecast)
    assert differs(nf.cross_validation(DF, use_fitted=True, **TWO), expected)
    nf.save(tmp_path, save_dataset=False)
    assert_equal(NeuralForecast.load(tmp_path).cross_validation(DF, **TWO), expected)


def test_built_in_models_start_afresh_too(tmp_path):
    expected = fresh(PER_SERIES.tiny(), built_in())
    nf = fitted([PER_SERIES.tiny(), built_in()], DF)
    nf.save(tmp_path)
    for each in (nf, NeuralForecast.load(tmp_path)):
        assert_equal(each.cross_validation(DF, **TWO), expected)


@pytest.mark.parametrize("earlier", [EARLY, DF.assign(unique_id=DF["unique_id"] + "x")])
def test_weights_that_saw_earlier_rows_or_other_series_carry_over(earlier):
    nf, twice = fitted(PER_SERIES.tiny(), earlier), fitted(PER_SERIES.tiny(), earlier)
    twice.fit(EARLY)
    assert_equal(nf.cross_validation(DF, **TWO), twice.cross_validation(DF, use_fitted=True, **TWO))
    assert_equal(nf.cross_validation(DF, use_init_models=True, **TWO), fresh(PER_SERIES.tiny()))


def test_pretrained_weights_that_saw_the_test_rows_are_told_and_kept():
    model = pretrain(MODES[2].tiny(patch_len=4), DF, "D")
    with pytest.warns(UserWarning, match="pretrained weights of PatchTSTx .* from 2021-02-02"):
        result = fresh(PatchTSTx.from_pretrained(model))
    assert differs(result, fresh(MODES[2].tiny(patch_len=4)))


@pytest.mark.parametrize("scaler", ["standard", "robust", "minmax", "boxcox"])
def test_test_rows_reach_no_scaler_and_no_vocabulary(scaler):
    df, static, _ = dated_shops()
    df = blanked(df.assign(y=df["y"] + 10), [5, 50]).drop(index=range(80, 118))
    last = df["ds"] > "2021-02-05"
    corrupted = df.assign(y=df["y"].mask(last, 1e4), visits=df["visits"].mask(last, 1e4))

    def backtest(frame):
        nf = NeuralForecast([PER_SERIES.tiny(**LISTS), built_in(**LISTS)], "D", scaler, "standard")
        return nf.cross_validation(frame, static)

    result = backtest(df)
    assert_same(backtest(corrupted), result, 0)
    assert_same(result["TimeXer"].to_numpy(), 10, 4)


@pytest.mark.parametrize("refit", [False, True, 2])
@pytest.mark.parametrize("mode", [PER_SERIES, JOINT], ids=str)
def test_a_ragged_panel_gives_its_observed_rows(mode, refit):
    df = DF.drop(index=[35, *range(40, 74)]).assign(y=lambda d: d["y"].mask(d.index == 110))
    result = fresh(mode.tiny(), df=df, n_windows=3, refit=refit)
    scored = df[df["ds"] > "2021-01-28"].dropna().drop(index=[74, 75])  # those have no history
    assert_equal(result[["unique_id", "ds", "y"]], scored.reset_index(drop=True))
    assert (result["ds"] - result["cutoff"]).dt.days.between(1, H).all()
    assert np.isfinite(values(result)).all()


def test_refits_match_fits_and_forecasts_by_hand():
    nf = fitted(PER_SERIES.tiny(), EARLY)
    first = nf.predict()
    nf.fit(DF[DF["ds"] <= "2021-02-05"])
    by_hand = pd.concat([first, nf.predict()]).sort_values(["unique_id", "ds"])
    assert_same(fresh(PER_SERIES.tiny(), refit=True), by_hand, 1e-6)


def test_insample_forecasts_cover_the_training_rows(mode):
    nf = NeuralForecast([mode.tiny()], "D")
    nf.cross_validation(DF, **TWO)
    insample = nf.predict_insample(step_size=H)
    assert of(insample, 0)["ds"].tolist() == of(EARLY, 0)["ds"].tolist()[H:]
    assert_same(insample, nf.cross_validation(EARLY, n_windows=7, step_size=H, use_fitted=True), 0)


def test_conformal_scores_of_a_second_fit_come_from_unseen_rows():
    intervals = {"prediction_intervals": PredictionIntervals(3)}
    nf = fitted(PER_SERIES.tiny(), DF, **intervals)
    scores = nf.state.conformal.scores["TimeXer"]
    nf.fit(DF, **intervals)
    assert_same(nf.state.conformal.scores["TimeXer"], scores, 0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n_windows": 10**9}, "no observed rows to train on. The longest series has 40 rows"),
        ({"val_size": 32}, "val_size=32, which leaves no observed rows"),
        ({"test_size": 8}, "only one of n_windows, test_size and cutoffs"),
        ({"n_windows": None, "test_size": 9}, "multiple of step_size=4"),
        ({"use_fitted": True}, "Call fit first"),
        ({"h": 2}, "h must be at least 4"),
    ],
)
def test_an_impossible_backtest_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        fresh(PER_SERIES.tiny(), **arguments)


def test_a_lone_cutoff_is_shown_as_a_list_of_times():
    with pytest.raises(TypeError, match=r"list of times.*Write \['2021-02-01'\]"):
        fresh(PER_SERIES.tiny(), n_windows=1, cutoffs="2021-02-01")
