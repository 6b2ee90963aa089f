"""A model that a search has given companions does all that a single one does."""

import numpy as np
import pytest
import pytorch_lightning as pl
from neuralforecast import NeuralForecast

from nf_timexer import contributions
from tests.helpers import COVARIATES, MODES, assert_same, differs, fit, shops, values

DF, STATIC, FUTURE = shops()
WEIGHTS = [0.5, 0.25, 0.25]


def members(mode):
    settings = [{}, {"input_size": 8}, {"history_size": 20, "random_seed": 2}]
    return [mode.tiny(linear_share=None, **COVARIATES, **each) for each in settings]


def averaged(mode):
    first, *others = members(mode)
    first.companions = list(zip(WEIGHTS[1:], others, strict=True))
    return fit(first, DF, static_df=STATIC)


def test_forecasts_intervals_and_contributions_are_the_members_average(one_of_each):
    def results(nf):
        parts = contributions(nf, futr_df=FUTURE)["contribution"].to_numpy()
        return np.r_[values(nf.predict(futr_df=FUTURE, level=[80])).ravel(), parts]

    each = [results(fit(model, DF, static_df=STATIC)) for model in members(one_of_each)]
    assert_same(results(averaged(one_of_each)), np.average(each, 0, WEIGHTS))


def test_it_is_saved_whole_and_every_member_trains_on(one_of_each, tmp_path):
    nf = averaged(one_of_each)
    nf.save(str(tmp_path / "nf"))
    loaded = NeuralForecast.load(str(tmp_path / "nf"))
    before = nf.predict(futr_df=FUTURE, level=[80])
    assert loaded.predict(futr_df=FUTURE, level=[80]).equals(before)
    for each in (nf, loaded):
        each.fit(DF, STATIC)
    assert_same(loaded.predict(futr_df=FUTURE), nf.predict(futr_df=FUTURE))
    assert differs(nf.predict(futr_df=FUTURE, level=[80]), before)
    assert [len(model.train_trajectories) for _, model in nf.models[0].members] == [8] * 3


def test_a_backtest_starts_every_member_afresh():
    nf = averaged(MODES[0])
    fresh = NeuralForecast([nf.models[0].untrained()], 1)
    assert [weight for weight, _ in fresh.models[0].members] == WEIGHTS
    assert nf.cross_validation(DF, STATIC).equals(fresh.cross_validation(DF, STATIC))


def test_a_failed_fit_changes_no_member():
    nf = averaged(MODES[0])
    model, before = nf.models[0], nf.predict(futr_df=FUTURE)
    model.early_stop_patience_steps = 1
    with pytest.raises(ValueError, match="needs validation"):
        model.fit(nf.state.history)
    assert nf.predict(futr_df=FUTURE).equals(before)


def test_a_fit_that_stops_in_its_last_member_undoes_the_others():
    nf = averaged(MODES[0])
    model, before = nf.models[0], nf.predict(futr_df=FUTURE)

    def stop(trainer, module):
        if module is model:
            raise RuntimeError("stopped")

    model.trainer_kwargs["callbacks"] = [pl.callbacks.LambdaCallback(on_train_end=stop)]
    with pytest.raises(RuntimeError, match="stopped"):
        model.fit(nf.state.history)
    assert nf.predict(futr_df=FUTURE).equals(before)
    assert [len(each.train_trajectories) for _, each in model.members] == [4] * 3
