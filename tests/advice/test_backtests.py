"""The advice that backtests and their reports give, followed to the letter."""

from functools import cache

import neuralforecast
import numpy as np
import pandas as pd
import pytest
from neuralforecast.losses.pytorch import MQLoss

from nf_timexer import NeuralForecast, report
from tests.advice.helpers import (
    DAY,
    DF,
    END,
    assert_right,
    following,
    holding,
    refused,
    shared,
    tiny,
    trained,
    warned,
)
from tests.core.helpers import JOINT, assert_equal, built_in, dated, of
from tests.helpers import H, waves

CUTOFF = END - H * DAY
ISSUED = DF[DF["ds"] > CUTOFF].drop(columns="y").assign(cutoff=CUTOFF)


def backtested(*future, **arguments):
    return shared(*future).cross_validation(**{"use_fitted": True} | arguments)


WINDOWS = [
    ({"n_windows": 2, "cutoffs": [CUTOFF]}, "Pass only one of", {"cutoffs": [CUTOFF]}),
    ({"test_size": H + 1, "step_size": 2}, "plus a multiple", {"test_size": H, "step_size": 2}),
    ({"cutoffs": "2021-01-26"}, "Write ['2021-01-26']", {"cutoffs": ["2021-01-26"]}),
    ({"cutoffs": [CUTOFF + DAY / 2]}, "Choose times that fit freq", {"cutoffs": [CUTOFF]}),
    ({"cutoffs": [END]}, "other cutoffs", {"cutoffs": [CUTOFF]}),
    ({"level": [80], "quantiles": [0.1]}, "Pass only one of them", {"level": [80]}),
    ({"refit": True}, "or set use_fitted=False", {"refit": True, "use_fitted": False}),
    ({"n_windows": 30, "use_fitted": False}, "Choose fewer windows", {"use_fitted": False}),
]


@pytest.mark.parametrize(("wrong", "advice", "mended"), WINDOWS, ids=[w[1] for w in WINDOWS])
def test_the_choice_of_windows(wrong, advice, mended):
    with refused(advice):
        backtested(**wrong)
    assert_right(backtested(**mended), after=CUTOFF)


def test_the_gap():
    with refused(f"To score n steps after it, set h to {H} + n"):
        backtested(gap=H)
    assert_right(backtested(gap=H, h=H + 2), after=END - 2 * DAY, h=2)
    with refused("Choose earlier cutoffs or a smaller gap"):
        backtested(cutoffs=[END - DAY], gap=1)
    assert_right(backtested(cutoffs=[END - 2 * DAY], gap=1), after=END - DAY, h=1)


VINTAGES = {
    "Keep one for each id, time and cutoff": pd.concat([ISSUED, ISSUED[:1]]),
    "it must say when each row's forecast was made": ISSUED.drop(columns="cutoff"),
    "Spell them alike": ISSUED.assign(unique_id=ISSUED["unique_id"].str[1:]),
    f"needs a cutoff of {CUTOFF} or earlier": ISSUED.assign(cutoff=CUTOFF + DAY),
}


@pytest.mark.parametrize("advice", VINTAGES)
def test_the_forecasts_of_covariates(advice):
    with refused(advice):
        backtested("x", futr_df=VINTAGES[advice])
    assert_equal(backtested("x", futr_df=ISSUED), backtested("x"))


def test_a_covariate_that_was_not_forecast():
    with refused("Add these rows, with NaN for what was not known"):
        backtested("x", futr_df=ISSUED[1:])
    added = pd.concat([ISSUED[1:], ISSUED[:1].assign(x=np.nan)])
    assert_right(backtested("x", futr_df=added), after=CUTOFF)


def test_a_series_that_ended_before_a_joint_backtest():
    df, early = DF.drop(index=range(20, 30)), END - (10 + H) * DAY
    with warned("Pass earlier cutoffs to test them too"):
        holding(tiny(JOINT)).cross_validation(df)
    assert_right(holding(tiny(JOINT)).cross_validation(df, cutoffs=[early]), after=early)


def test_windows_with_nothing_to_train_on():
    df = DF.drop(index=range(H + 2, 30))
    with warned("Choose fewer windows, or add earlier rows"):
        holding().cross_validation(df, n_windows=2)
    assert_right(of(holding().cross_validation(df), 0), ["s00000"], DF["ds"][1])


def test_series_that_end_far_apart():
    df = dated(waves(5, 60))
    df, cutoff = df[df.index % 60 < np.repeat([10, 30, 60, 60, 60], 60)], df["ds"][5]
    with warned("Pass cutoffs to test all series on the same dates"):
        holding().cross_validation(df)
    result = holding().cross_validation(df, cutoffs=[cutoff])
    assert len(result) == 5 * H and (result["cutoff"] == cutoff).all()


def test_too_few_rows_to_forecast_in_sample():
    with refused("or use a shorter h"):
        trained(df=DF[:H]).predict_insample()
    assert_right(trained(tiny(h=H - 1), df=DF[:H]).predict_insample(), ["s00000"], DF["ds"][0], 3)


@cache
def backtest():
    return backtested()


def scores(*arguments, **keywords):
    return report(*arguments, **keywords).overall


def test_a_report_needs_its_backtest_whole():
    for wrong, advice in [
        (backtest().drop(columns="cutoff"), "Pass what cross_validation returns"),
        (backtest().drop(columns="TimeXer"), "Pass what cross_validation of this object returned"),
        (backtest().assign(TimeXer=backtest()["TimeXer"][1:]), "Drop them"),
    ]:
        with refused(advice):
            report(shared(), wrong)
    for mended in (backtest(), wrong.dropna()):
        error = (mended["TimeXer"] - mended["y"]).abs().mean()
        assert scores(shared(), mended)["MAE"][0] == pytest.approx(error)


@pytest.mark.parametrize(
    ("expect", "other"),
    [
        (refused, DF.assign(unique_id=DF["unique_id"] + "b")),
        (refused, following(30)),
        (warned, DF.assign(y=2 * DF["y"])),
    ],
    ids=["other ids", "other times", "other values"],
)
def test_a_report_needs_the_history_that_was_backtested(expect, other):
    with expect("Pass the frame that was backtested as df"):
        report(shared(), backtest(), other)
    pd.testing.assert_frame_equal(
        scores(shared(), backtest(), df=DF), scores(shared(), backtest()), rtol=1e-4
    )


def test_a_report_after_a_save_without_data(tmp_path):
    shared().save(tmp_path, save_dataset=False)
    nf = NeuralForecast.load(tmp_path)
    with refused("Pass the history that was backtested as df"):
        report(nf, backtest())
    pd.testing.assert_frame_equal(
        scores(nf, backtest(), df=DF), scores(shared(), backtest()), rtol=1e-4
    )


def test_a_report_needs_the_median():
    def error(*quantiles):
        nf = holding(tiny(loss=MQLoss(quantiles=quantiles)))
        return scores(nf, nf.cross_validation(DF))["MAE"][0]

    with refused("An MQLoss needs the median"):
        error(0.1, 0.9)
    assert error(0.1, 0.5, 0.9) < 5


def test_a_report_of_built_in_models_alone():
    with refused("construct it with nf_timexer.NeuralForecast"):
        report(neuralforecast.NeuralForecast([built_in()], "D"), backtest())
    nf = NeuralForecast([built_in()], "D")
    assert scores(nf, nf.cross_validation(DF))["model"][0] == "NHITS"
