"""The advice on pretraining, followed to the letter."""

from copy import deepcopy

import pytest

from nf_timexer import TimeXer, pretrain
from tests.advice.helpers import (
    DAY,
    DF,
    END,
    assert_right,
    holding,
    refused,
    shared,
    tiny,
    trained,
    warned,
)
from tests.core.helpers import dated
from tests.helpers import MODES, H, same_weights, weights


def test_other_models_start_from_a_fit():
    with refused("pass nf.models[0] to its from_pretrained"):
        pretrain(tiny(), DF, "D")
    with refused("pass nf.models[0]"):
        TimeXer.from_pretrained(tiny())
    source = shared().models[0]
    with refused("Keep the sizes that the model was trained with"):
        TimeXer.from_pretrained(source, hidden_size=6)
    model = TimeXer.from_pretrained(source, hidden_size=8)
    assert same_weights(weights(model), weights(source))
    assert_right(trained(model).predict())


def test_hiding_patches():
    with refused("input_size=8 must be above patch_len=8"):
        pretrain(tiny(MODES[2], input_size=8, patch_len=8), DF, "D", objective="masked")
    nf = holding(pretrain(tiny(MODES[2], input_size=9, patch_len=8), DF, "D", objective="masked"))
    with refused("Call fit first, even after pretraining"):
        nf.predict(DF)
    nf.fit(DF)
    assert_right(nf.predict())


def test_pretraining_that_saw_the_test_rows():
    def backtest(rows):
        return holding(pretrain(tiny(MODES[2]), rows, "D")).cross_validation(DF)

    with warned("Pretrain on earlier rows"):
        backtest(DF)
    assert_right(backtest(DF[DF["ds"] <= END - H * DAY]), after=END - H * DAY)


@pytest.mark.filterwarnings("ignore:df replaces the stored data")
def test_weights_that_were_trained_on_dates():
    nf, numbered = deepcopy(shared()), DF.assign(ds=DF["ds"].dt.day)
    nf.freq = 1
    with refused("Pass dates, or fit it on data like this"):
        nf.predict(numbered)
    nf.fit(numbered)
    assert_right(dated(nf.predict(), start="2020-12-31"))
