"""The advice that explanations give, followed to the letter."""

import matplotlib.pyplot as plt
import pytest

from nf_timexer import attention_maps, contributions
from nf_timexer.interpret import maps
from tests.advice.helpers import DAY, DF, END, assert_right, holding, refused, shared, trained
from tests.core.helpers import built_in
from tests.helpers import H, assert_same

CHEAP = {"horizons": [0], "explainer": "InputXGradient"}


@pytest.fixture(autouse=True)
def closed_figures():
    yield
    plt.close("all")


def test_an_object_is_fitted_first():
    nf = holding()
    with refused("Call nf.fit first"):
        contributions(nf)
    nf.fit(DF)
    totals = contributions(nf).groupby(["unique_id", "ds"], as_index=False)["contribution"].sum()
    assert_same(totals, nf.predict(), 1e-3)


def test_built_in_models_are_explained_otherwise():
    nf = trained(built_in(scaler_type="standard"))
    with refused("or use nf.explain"):
        contributions(nf)
    forecast, explanations = nf.explain(**CHEAP)
    assert_right(forecast)
    assert explanations["NHITS"]["insample"].any()


def test_the_horizon_of_an_explanation():
    with refused("Leave h out"):
        shared().explain(h=H + 1, **CHEAP)
    forecast, explanations = shared().explain(**CHEAP)
    assert_right(forecast)
    assert explanations["TimeXer"]["insample"].any()


def test_the_series_of_a_plot():
    parts = contributions(shared())
    with refused("such as ['s00000', 's00001']"):
        parts.plot(1)
    axes = parts.plot("s00001").axes[0]
    assert min(axes.lines[0].get_ydata()[:H]) > 190


def test_the_choice_of_maps(monkeypatch):
    both = attention_maps(shared())
    monkeypatch.setattr(maps, "MAX_ROWS", len(both.patches) * 3 // 4)
    for advice, wrong in {
        "Pick fewer with ids=[...]": {},
        "such as ['s00000', 's00001']": {"ids": [1]},
        "Choose a time within their history": {"ids": ["s00001"], "cutoffs": [END + DAY]},
    }.items():
        with refused(advice):
            attention_maps(shared(), **wrong)
    one = attention_maps(shared(), ids=["s00001"], cutoffs=[END])
    expected = both.patches[both.patches["unique_id"] == "s00001"]
    assert one.patches["weight"].tolist() == pytest.approx(expected["weight"].tolist(), abs=1e-5)
    with refused("Plot one of those that it has: ['covariates', 'patches']"):
        one.plot_gates()
    assert one.plot_patches().axes[0].has_data()
