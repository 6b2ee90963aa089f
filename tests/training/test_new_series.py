"""A fit on a short series, after pretraining on long ones."""

import numpy as np
import pytest

from nf_timexer import PatchTSTx, pretrain
from nf_timexer.config.plan import plan_fit
from nf_timexer.data.summary import Split, Summary
from nf_timexer.data.table import Table
from tests.helpers import MODES, fit, frame, mae, noise, same_weights, weights

KNOWN = 16


def model():
    return MODES[2].small(linear_share=None, max_steps=None, futr_exog_list=["x", "z"])


def shops(series, steps, seed, sign=1):
    """The effect of two covariates together takes many rows to learn."""
    x, z, errors = noise(3, series, steps, seed=seed)
    df = frame(sign * (np.abs(x - z) - 1) + 0.1 * errors, x=x, z=z)
    return df.assign(unique_id=f"{seed} " + df["unique_id"])


@pytest.fixture(scope="module")
def pretrained():
    return pretrain(model(), shops(10, 400, 0), 1, objective="forecast", max_steps=300)


def fitted_and_error(start, sign, seed=1):
    df = shops(4, KNOWN + 20, seed, sign)
    nf = fit(start, df[df["ds"] < KNOWN])
    return nf.models[0], mae(nf.cross_validation(df, n_windows=16, use_fitted=True))


def test_related_series_improve_a_short_one(pretrained, tmp_path):
    pretrained.save(tmp_path / "model")
    tuned, error = fitted_and_error(PatchTSTx.from_pretrained(tmp_path / "model"), 1)
    assert error < 0.6 * fitted_and_error(model(), 1)[1]
    assert tuned.ensemble_weight < 0.5 and tuned.plan.schedule.rate < 0.1
    assert not same_weights(weights(tuned), weights(pretrained))


def test_the_head_is_kept_though_the_new_rows_are_too_few_to_show_its_season():
    cycle = np.resize(noise(23), 400)
    learner = MODES[2].tiny(linear_share=None, max_steps=5)
    source = pretrain(learner, frame(cycle + 0.1 * noise(3, 400)), 1)
    short = Summary.of(Table(np.array([0, KNOWN]), "y", {"y": cycle[:KNOWN]}), [], [], Split())
    plan = plan_fit(source.config, short, source.plan)
    assert plan.seasons != source.plan.seasons and source.predictor.fits(plan)


@pytest.mark.parametrize("seed", [0, 1], ids=["under the same ids", "under new ids"])
def test_series_that_behave_the_other_way_do_no_harm(pretrained, seed):
    (tuned, error), (alone, plain) = (fitted_and_error(x, -1, seed) for x in (pretrained, model()))
    assert tuned.ensemble_weight > 0.99 * alone.ensemble_weight and tuned.plan.schedule.rate == 1
    assert error < 1.02 * plain


def test_a_later_fit_on_more_rows_is_gentle_too(pretrained):
    df = shops(4, 3 * KNOWN, 1)
    nf = fit(pretrained, df[df["ds"] < KNOWN])
    weight = nf.models[0].ensemble_weight
    nf.fit(df)
    assert weight < 0.5 and nf.models[0].ensemble_weight < 1.5 * weight
    assert nf.models[0].plan.schedule.rate < 0.1


def test_a_fit_on_other_data_without_pretraining_starts_from_the_usual_weight():
    nf = fit(MODES[0].tiny(linear_share=None, windows_batch_size=512), shops(2, 3000, 0))
    weight, short = nf.models[0].ensemble_weight, shops(1, KNOWN, 1)
    nf.fit(short)
    usual = fit(model(), short).models[0].ensemble_weight
    assert weight < nf.models[0].ensemble_weight == pytest.approx(usual, abs=0.002)
