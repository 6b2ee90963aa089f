"""The advice that a model gives when it is handed NeuralForecast's data set directly."""

import numpy as np
import pandas as pd
import pytest
from neuralforecast.losses.pytorch import MAE
from neuralforecast.tsdataset import TimeSeriesDataset

from tests.advice.helpers import DF, LEVELS, refused, tiny
from tests.helpers import H

STATIC = pd.DataFrame({"unique_id": list(LEVELS), "area": [1.0, 2]})
FIRST = DF.index == 0
CATEGORY = {"hist_exog_list": ["x"], "cat_exog_list": ["x"]}


def fitted(df=DF, static=STATIC, **arguments):
    dataset = TimeSeriesDataset.from_df(df, static)[0]
    model = tiny(stat_exog_list=["area"], **arguments)
    model.fit(dataset)
    return model, dataset


CASES = [
    (
        {"df": DF.assign(y=DF["y"].mask(FIRST, np.inf))},
        "or make them NaN",
        {"df": DF.assign(y=DF["y"].mask(FIRST))},
    ),
    ({"static": STATIC[:1]}, "exactly one row for each", {}),
    ({"static": STATIC.assign(area=np.inf)}, "Correct them", {}),
    (
        CATEGORY,
        "categorical_cardinalities={'x': df['x'].nunique()}",
        CATEGORY | {"categorical_cardinalities": {"x": DF["x"].nunique()}},
    ),
]


@pytest.mark.parametrize(("wrong", "advice", "mended"), CASES, ids=[case[1] for case in CASES])
def test_refused_data_sets(wrong, advice, mended):
    with refused(advice):
        fitted(**wrong)
    model, dataset = fitted(**mended)
    model.set_test_size(H)
    assert model.predict(dataset)[:, 0] == pytest.approx(np.repeat([*LEVELS.values()], H), abs=20)


def test_quantiles_need_a_loss_that_has_them():
    model, dataset = fitted(loss=MAE())
    with refused("Use the default loss"):
        model.simulate(dataset, n_paths=3)
    assert np.abs(fitted()[0].simulate(dataset, n_paths=3)[0] - 100).max() < 20
