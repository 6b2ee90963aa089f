"""No test row reaches a forecast, through weights, scalers or categories."""

from copy import deepcopy

import numpy as np
import pandas as pd
import polars as pl
import pytest
from neuralforecast import NeuralForecast
from neuralforecast.utils import PredictionIntervals

from nf_timexer import PatchTSTx, pretrain
from nf_timexer.core.fitting import Fitting
from nf_timexer.frames.slicing import latest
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
from tests.helpers import BLENDED, MODES, H, assert_same, differs, values, waves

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
        ({"gap": H}, "gap=4 leaves none of the h=4 steps"),
        ({"gap": 2, "n_windows": 1, "cutoffs": ["2021-02-07"]}, "gap=2 leaves no observed rows"),
        ({"h": 2}, "h must be at least 4"),
    ],
)
def test_an_impossible_backtest_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        fresh(PER_SERIES.tiny(), **arguments)


def test_a_lone_cutoff_is_shown_as_a_list_of_times():
    with pytest.raises(TypeError, match=r"list of times.*Write \['2021-02-01'\]"):
        fresh(PER_SERIES.tiny(), n_windows=1, cutoffs="2021-02-01")


def test_a_gap_leaves_out_the_first_steps():
    nf = fitted(PER_SERIES.tiny(), EARLY)
    whole, late = (nf.cross_validation(DF, use_fitted=True, gap=gap, **TWO) for gap in (0, 3))
    assert_equal(late, whole[(whole["ds"] - whole["cutoff"]).dt.days > 3].reset_index(drop=True))


def issued(df, cutoffs):
    """Forecasts of the covariates that differ from the truth, and from one cutoff to the next."""
    parts = []
    for number, cutoff in enumerate(pd.to_datetime(cutoffs), 1):
        rows = df[(df["ds"] - cutoff).dt.days.between(1, H)]
        parts.append(rows.assign(cutoff=cutoff, price=rows["price"] + number))
    return pd.concat(parts)[["unique_id", "ds", "cutoff", "weekday", "price"]]


CUTOFFS = ["2021-02-03", "2021-02-05"]  # their windows overlap


@pytest.mark.parametrize("mode", BLENDED, ids=str)
def test_each_window_is_forecast_as_it_was_on_its_day(mode):
    df, static, _ = dated_shops()
    models, plans = [mode.tiny(**LISTS), built_in(**LISTS)], issued(df, CUTOFFS)
    nf = NeuralForecast(deepcopy(models), "D", "standard", "standard")
    result = nf.cross_validation(df, static, cutoffs=CUTOFFS, futr_df=plans[::-1])
    nf = fitted(models, df[df["ds"] <= CUTOFFS[0]], static, scaler="standard")
    for cutoff, plan in plans.groupby("cutoff"):
        nf.update(df[df["ds"] <= cutoff])
        assert_same(result[result["cutoff"] == cutoff], nf.predict(futr_df=plan), 1e-4)

    # An older issue stands in, and a later one is never read.
    older = plans.assign(cutoff=plans["cutoff"] - pd.Timedelta(hours=6))
    later = plans.assign(cutoff=plans["cutoff"] + pd.Timedelta(hours=6), price=99.0)
    frames = map(pl.from_pandas, (df, static, pd.concat([later, older])))
    arguments = dict(zip(["df", "static_df", "futr_df"], frames, strict=True))
    again = nf.cross_validation(cutoffs=CUTOFFS, use_fitted=True, **arguments)
    expected = nf.cross_validation(df, static, cutoffs=CUTOFFS, use_fitted=True, futr_df=plans)
    assert_same(again.to_pandas(), expected, 0)


def test_covariate_forecasts_that_do_not_fit_are_named():
    df, static, _ = dated_shops()
    nf, plans = fitted(PER_SERIES.tiny(**LISTS), df, static), issued(df, CUTOFFS)

    def backtest(futr_df, gap=0):
        return nf.cross_validation(cutoffs=CUTOFFS, use_fitted=True, futr_df=futr_df, gap=gap)

    for futr_df, message in [
        (plans.drop(columns="cutoff"), "no column 'cutoff'"),
        (plans[1:], "no row for 's00000' at 2021-02-04.*cutoff of 2021-02-03"),
        (pd.concat([plans, plans[:1]]), "several rows for 's00000'"),
        (plans.assign(unique_id="a"), "none of the data's ids"),
        (plans.drop(columns=["weekday", "price"]), "no column 'weekday'"),
    ]:
        with pytest.raises(ValueError, match=message):
            backtest(futr_df)
    with pytest.warns(UserWarning, match=r"lacks \['weekday'\], so the backtest reads their"):
        assert_equal(backtest(plans.drop(columns="weekday")), backtest(plans))
    with pytest.warns(UserWarning, match="count as missing"):
        absent = backtest(plans[1:], gap=1)
    unknown = plans.reset_index(drop=True)
    assert_equal(absent, backtest(blanked(unknown, [0], ["weekday", "price"]), gap=1))


RAGGED = DF.drop(index=range(32, 40))  # s00000 ends on 1 February


@pytest.mark.parametrize("refit", [False, True])
def test_a_series_that_ends_early_is_not_forecast_from_later_dates(refit):
    def backtest(df):
        return fresh(PER_SERIES.tiny(), built_in(), df=df, refit=refit)

    later = RAGGED["ds"] > "2021-01-24"
    result = backtest(RAGGED)
    changed = backtest(RAGGED.assign(y=RAGGED["y"].mask(later, 50)))
    assert result.groupby("unique_id")["cutoff"].min().dt.day.tolist() == [24, 1, 1]
    assert_same(changed[:H], result[:H], 0)


def test_weights_that_saw_other_series_later_dates_start_afresh():
    nf = fitted(PER_SERIES.tiny(), of(EARLY, 1, 2))
    result = nf.cross_validation(RAGGED, **TWO)
    assert_equal(of(result, 0), of(fresh(PER_SERIES.tiny(), df=RAGGED), 0))


def test_many_ends_cost_two_fits_and_what_that_loses_is_told(monkeypatch):
    df, ends, fit = dated(waves(7, 60)), [], Fitting.fit
    df = df[df.index % 60 < np.repeat([5, 10, 30, 58, 60, 60, 60], 60)]

    def recorded(self, models, state, table):
        ends.append(f"{latest(table)[0]:%m-%d}")
        return fit(self, models, state, table)

    monkeypatch.setattr(Fitting, "fit", recorded)
    with (
        pytest.warns(UserWarning, match=r"leaves out the windows of \['s00000'\]"),
        pytest.warns(UserWarning, match=r"\['s00002'\] are backtested with weights that saw under"),
    ):
        result = fresh(PER_SERIES.tiny(), df=df, n_windows=1)
    assert ends == ["01-06", "02-23"] and len(result) == 6 * H


def test_a_joint_backtest_names_the_series_that_ended_before_it():
    with pytest.warns(UserWarning, match=r"leaves out \['s00000'\], which ended before"):
        assert len(fresh(JOINT.tiny(), df=RAGGED)) == 4 * H


def test_a_search_backtests_series_that_end_apart():
    result = fresh(auto(), df=RAGGED)
    assert len(result) == 6 * H and np.isfinite(values(result)).all()
