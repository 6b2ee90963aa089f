"""A plan follows from the arguments and a summary of the data, and from nothing else."""

from dataclasses import FrozenInstanceError

import numpy as np
import pytest

from nf_timexer import TimeXer
from nf_timexer.config.plan import plan_fit
from nf_timexer.data.summary import Split, Summary
from nf_timexer.data.table import Table
from tests.helpers import H, noise, same_weights, weights


def table(labels=("rain", "sun"), series=2, rows=50, seed=0):
    codes = 1.0 + np.arange(series * rows) % len(labels)
    columns = {"y": 5 + noise(series * rows, seed=seed), "sky": codes}
    return Table(rows * np.arange(series + 1), "y", columns, categories={"sky": labels})


def summary(data):
    return Summary.of(data, ["sky"], [], Split())


def test_planning_changes_nothing_and_gives_the_same_plan_twice():
    model = TimeXer(H, futr_exog_list=["sky"])
    before = model.plan
    plan, again = (plan_fit(model.config, summary(table()), model.plan) for _ in range(2))
    assert plan == again != before and model.plan is before and not model.is_fitted
    for frozen in (plan, model.config, model.config.training):
        with pytest.raises(FrozenInstanceError):
            frozen.h = 1


def test_the_first_fit_builds_the_network_and_later_ones_keep_it(tmp_path):
    model = TimeXer(H, futr_exog_list=["sky"], max_steps=2, enable_progress_bar=False)
    assert model.network.shape.categories == ()
    model.fit(table())
    assert [category.cardinality for category in model.network.shape.categories] == [2]
    model.save(tmp_path / "model")
    loaded = TimeXer.load(tmp_path / "model")
    assert loaded.plan == model.plan and same_weights(weights(loaded), weights(model))
    with pytest.warns(UserWarning, match=r"not trained on: \['hail'\]"):
        loaded.fit(table(("hail", "sun")))
    assert loaded.plan.layout == model.plan.layout


def test_summaries_of_parts_add_up_to_that_of_the_whole():
    parts = table(("rain",), 1), table(("hail", "sun"), 3, seed=1)
    pooled, y = Summary.pooled(list(map(summary, parts))), np.r_[*(p.columns["y"] for p in parts)]
    assert pooled.target == pytest.approx((200, y.mean(), y.std()))
    assert pooled.categories == {"sky": ("rain", "hail", "sun")} and len(pooled.observed) == 4


def test_a_setting_that_is_changed_later_is_checked_too():
    model = TimeXer(H)
    with pytest.raises(ValueError, match="max_steps must be at least 1"):
        model.max_steps = 0
    assert model.max_steps is model.config.training.max_steps is None
