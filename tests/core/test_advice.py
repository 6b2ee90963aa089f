"""The advice that an object's calls give, followed to the letter."""

import numpy as np
import pandas as pd
import pytest
from neuralforecast import NeuralForecast
from neuralforecast.losses.pytorch import MAE, MQLoss
from neuralforecast.utils import PredictionIntervals

from tests.core.helpers import PER_SERIES, dated, fitted
from tests.helpers import H, waves

DF = dated(waves(2, 30)).assign(x=lambda df: df["y"].round())


def quick(df=DF, *frames, **arguments):
    return fitted(PER_SERIES.tiny(max_steps=1, **arguments), df, *frames)


def advised(advice):
    return pytest.raises((ValueError, FileExistsError), match=advice)


def test_advice_on_covariates():
    sizes = DF.assign(x=np.resize(["1", "2", "XL"], 60))
    with advised(r"pass cat_exog_list=\['x'\]"):
        quick(sizes, hist_exog_list=["x"])
    listed = {"hist_exog_list": ["x"], "cat_exog_list": ["x"]}
    with advised("Raise it, or leave it out"):
        quick(sizes, **listed, categorical_cardinalities={"x": 2})
    quick(sizes, **listed)
    with advised("Add the column to df, or pass it in static_df"):
        quick(stat_exog_list=["area"])
    quick(DF.assign(area=1.0), stat_exog_list=["area"])
    with advised("Copy it to a column with another name"):
        quick(hist_exog_list=["unique_id"])
    quick(DF.assign(shop=DF["unique_id"]), hist_exog_list=["shop"])


def test_advice_on_the_future():
    nf = quick(DF[:-2], futr_exog_list=["x"])
    with advised("make_future_dataframe gives its ids and times"):
        nf.predict()
    assert len(nf.predict(futr_df=nf.make_future_dataframe().assign(x=0))) == 2 * H
    short = nf.make_future_dataframe()[:2].assign(x=0.0)
    with advised("get_missing_future lists the absent rows. Add them, with NaN"):
        nf.predict(futr_df=short)
    assert len(nf.predict(futr_df=pd.concat([short, nf.get_missing_future(short)]))) == 2 * H
    common = nf.make_future_dataframe(same_dates=True).assign(x=0)
    with advised("pass same_dates=True"):
        nf.predict(DF[:-8], futr_df=common)
    assert len(nf.predict(DF[:-8], futr_df=common, same_dates=True)) == 2 * H


def test_advice_on_empty_rows_at_the_end():
    df = DF.assign(y=DF["y"].where(DF["ds"] < "2021-01-25"))
    with pytest.warns(
        UserWarning, match="drop the later rows, and pass their covariates as futr_df"
    ):
        quick(df, futr_exog_list=["x"])
    forecast = quick(df.dropna(), futr_exog_list=["x"]).predict(futr_df=df[df["y"].isna()])
    assert forecast["ds"].min() == pd.Timestamp("2021-01-25")


def test_advice_on_intervals():
    nf = quick(loss=MAE())
    with advised("Use an MQLoss that has them, or a point loss with prediction_intervals in fit"):
        nf.predict(level=[80])
    nf.fit(DF, prediction_intervals=PredictionIntervals())
    for mended in (nf, quick(loss=MQLoss(level=[80]))):
        assert "TimeXer-hi-80" in mended.predict(level=[80])


def test_advice_on_saves(tmp_path):
    nf = quick()
    nf.save(tmp_path)
    with advised("Pass overwrite=True"):
        nf.save(tmp_path)
    nf.save(tmp_path, overwrite=True, save_dataset=False)
    with advised("Pass the history as df"):
        NeuralForecast.load(tmp_path).predict()
    assert NeuralForecast.load(tmp_path).predict(DF).equals(nf.predict())
