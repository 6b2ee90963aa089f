"""The advice that further fits, updates and forecasts give, followed to the letter."""

from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from neuralforecast.losses.pytorch import MAE, DistributionLoss
from neuralforecast.models import HINT, MLPMultivariate
from neuralforecast.utils import PredictionIntervals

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
from tests.helpers import MODES, H, fit, waves

PLAN = following(H).drop(columns="y")
NEWCOMER = pd.concat([PLAN, of(PLAN, 0).assign(unique_id="new")])

FORECASTS = [
    ({"ids": []}, "or leave it out for all of them", {}),
    ({"ids": "s00001"}, "Write ['s00001']", {"ids": ["s00001"]}),
    ({"ids": [1]}, "such as ['s00000', 's00001']", {"ids": ["s00000", "s00001"]}),
    ({"levels": [80]}, "Did you mean 'level'", {"level": [80]}),
    ({"futr_df": PLAN.assign(x="two")}, "Convert it to numbers", {}),
    ({"df": DF.assign(y=np.nan), "futr_df": NEWCOMER}, "drop the new ids", {"df": DF}),
]


@pytest.mark.filterwarnings("ignore:.*(little history|no observed target)")
@pytest.mark.parametrize(("wrong", "advice", "mended"), FORECASTS, ids=[f[1] for f in FORECASTS])
def test_refused_forecasts(wrong, advice, mended):
    with refused(advice):
        shared("x").predict(**{"futr_df": PLAN} | wrong)
    forecast = shared("x").predict(futr_df=PLAN, **mended)
    assert_right(forecast, mended.get("ids", ["s00000", "s00001"]))


DOUBTS = [
    ({"df": DF[DF["ds"] == END]}, "pass more of their history", {"df": DF}),
    ({"futr_df": PLAN.assign(x=100 * PLAN["x"])}, "Check the unit", {}),
    ({"futr_df": NEWCOMER}, "check their spelling", {}),
]


@pytest.mark.parametrize(("wrong", "advice", "mended"), DOUBTS, ids=[d[1] for d in DOUBTS])
def test_doubtful_forecasts(wrong, advice, mended):
    nf = shared("x")
    with warned(advice):
        nf.predict(**{"futr_df": PLAN} | wrong)
    assert_right(nf.predict(futr_df=PLAN, **mended))


def test_series_that_ended_early():
    with warned("Pass same_dates=True"):
        shared().predict(DF[:-H])
    assert_right(shared().predict(DF[:-H], same_dates=True))


def test_series_that_cannot_be_aligned():
    df = dated(waves(2, 30), "2D")
    with refused("Resample them to the same times"):
        fit(tiny(JOINT), df.assign(ds=df["ds"] + DAY * (df.index // 30)), "2D")
    assert fit(tiny(JOINT), df, "2D").predict()["ds"].nunique() == H


def test_an_update_without_the_time_zone():
    df = dated(waves(1, 30), "h", zone="UTC")
    nf = fit(tiny(), df[:-1], "h")
    with refused("Give both a zone, or neither"):
        nf.update(df[-1:].assign(ds=df["ds"].dt.tz_localize(None)))
    nf.update(df[-1:])
    assert nf.history()["ds"].tolist() == df["ds"].tolist()


def test_a_joint_model_is_fitted_again_with_new_series():
    nf = trained(tiny(MODES[4]), df=of(DF, 0))
    rows = pd.concat([of(DF, 1), following(1)])
    with refused("Fit again with them"):
        nf.update(rows)
    nf.fit(rows)
    assert_right(nf.predict(), after=END + DAY)
    assert len(nf.history()) == len(DF) + 2


def test_a_fit_on_rows_with_the_planned_values():
    nf, plan = deepcopy(shared("x")), PLAN.assign(x=10.0)
    with warned("or fit on rows that have such values"):
        nf.predict(futr_df=plan)
    nf.fit(DF.assign(x=DF["x"].replace(3, 10)))
    assert_right(nf.predict(futr_df=plan))


def test_an_object_is_fitted_first():
    nf = holding()
    with refused("Call fit first"):
        nf.predict(DF)
    with refused("Call fit with a pandas or polars frame"):
        _ = nf.uids
    nf.fit(DF)
    assert_right(nf.predict(), nf.uids)


def test_a_correction_that_would_discard_the_history():
    rows = DF[DF["ds"] > END - 5 * DAY].assign(y=lambda df: df["y"] + 1)
    with warned("call update(df) and then fit() instead"):
        deepcopy(shared()).fit(rows)
    nf = deepcopy(shared())
    nf.update(rows)
    nf.fit()
    np.testing.assert_allclose(nf.history()["y"], DF["y"] + DF.index.isin(rows.index), rtol=1e-6)


def test_an_update_in_another_unit_is_corrected():
    nf, rows = deepcopy(shared()), following(2)
    with warned("correct them with another update"):
        nf.update(rows.assign(y=1000 * rows["y"]))
    nf.update(rows)
    assert_right(nf.predict(), after=END + 2 * DAY)


def test_an_update_without_its_covariate():
    nf, rows = deepcopy(shared("x")), following(1).drop(columns="x")
    with refused("Add ['x'], with NaN for what is not known"):
        nf.update(rows)
    nf.update(rows.assign(x=np.nan))
    assert_right(nf.predict(futr_df=nf.make_future_dataframe().assign(x=1)), after=END + DAY)


def test_new_series_beside_a_joint_model():
    nf = trained(tiny(JOINT, n_series=1, futr_exog_list=["x"]), df=of(DF, 0))
    with warned("call predict on an object with only per-series models"):
        nf.predict(futr_df=PLAN)
    with warned("They are forecast from the series that are most like them"):
        assert len(shared("x").predict(futr_df=NEWCOMER)) == 3 * H
    with refused("or leave them out"):
        nf.update(following(1))
    nf.update(of(following(1), 0))
    assert len(nf.history()) == 31


EARLY, LATE = DF[DF["ds"] <= END - H * DAY], DF[DF["ds"] > END - H * DAY]
VALIDATION = {
    "Pass only one of them": {"val_df": LATE, "val_size": H},
    "Drop those rows from val_df": {"val_df": pd.concat([EARLY[-1:], LATE])},
    "Drop their rows": {"val_df": pd.concat([LATE, LATE[:1].assign(unique_id="new")])},
    "Pass val_size or val_df": {},
}


def test_validation_frames():
    nf = holding(tiny(), built_in(early_stop_patience_steps=1))
    for advice, wrong in VALIDATION.items():
        with refused(advice):
            nf.fit(EARLY, **wrong)
    nf.fit(EARLY, val_df=LATE)
    assert_right(nf.predict())


def test_static_covariates():
    nf = holding(tiny(stat_exog_list=["area"]))
    static = pd.DataFrame({"unique_id": ["s00000", "s00001"], "area": [1.0, 2]})
    with refused("Add one for each"):
        nf.fit(DF, static[:1])
    with refused("Give each id one value"):
        nf.fit(DF, pd.concat([static, static.assign(area=3)]))
    nf.fit(DF, static)
    assert nf.history()["area"].tolist() == 30 * [1] + 30 * [2]


def test_a_category_in_another_spelling():
    df = DF.assign(x=np.resize(["sun", "rain"], 60))
    nf = trained(tiny(hist_exog_list=["x"]), df=df)
    with refused("Spell them alike"):
        nf.predict(df.assign(x=df["x"].str.title()))
    assert_equal(nf.predict(df), nf.predict())


def test_conformal_intervals_need_their_horizon():
    def fitted(h):
        return trained(tiny(loss=MAE(), h=h), prediction_intervals=PredictionIntervals())

    nf = fitted(H)
    with refused("Train with h=6, or leave out level and quantiles"):
        nf.predict(h=6, level=[80])
    assert_right(nf.predict(h=6), h=6)
    assert_right(fitted(6).predict(h=6, level=[80])[["unique_id", "ds", "TimeXer-hi-80"]], h=6)
    assert_right(nf.simulate(n_paths=1, seed=0).drop(columns="sample_id"))


def test_the_limits_of_a_built_in_model():
    def fitted(size, h=H):
        listed = {"hist_exog_list": ["x"], "cat_exog_list": ["x"], "scaler_type": "standard"}
        model = built_in(categorical_cardinalities={"x": size}, **listed)
        return trained(type(model)(**model.hparams | {"h": h}))

    with refused("Raise that number to at least 3"):
        fitted(2)
    with refused("Train it with h=6"):
        fitted(3).predict(h=6)
    assert_right(fitted(3, h=6).predict(h=6), h=6)


def test_the_series_of_a_built_in_joint_model():
    quiet = {"enable_progress_bar": False, "logger": False, "enable_model_summary": False}
    model = MLPMultivariate(H, 8, 2, hidden_size=8, max_steps=1, scaler_type="standard", **quiet)
    nf = trained(model)
    with refused("Pass the series that it was trained on"):
        nf.predict(of(DF, 0))
    assert_right(nf.predict(DF))


def test_the_series_of_a_hierarchy():
    nf = trained(HINT(H, np.eye(2), tiny(loss=DistributionLoss("Normal")), "BottomUp"))
    with refused("Pass one series for each row of S"):
        nf.predict(of(DF, 0))
    assert_right(nf.predict(DF))
