"""A mistake is refused as early as it can be known, with its cause."""

import inspect
import pydoc

import numpy as np
import pytest
from neuralforecast.losses.pytorch import MAE, MQLoss

from tests.helpers import (
    COVARIATES,
    fit,
    shops,
    waves,
)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"h": 0}, "h must be at least 1, got 0"),
        ({"h": 2.5}, "h must be a whole number, got 2.5"),
        ({"hiden_size": 8}, "no argument 'hiden_size'.*Did you mean 'hidden_size'"),
        ({"max_epochs": 3}, "no argument 'max_epochs'"),
        ({"hist_exog_list": "temp"}, r"hist_exog_list must be a list.*\['temp'\]"),
        ({"hist_exog_list": ["x"], "futr_exog_list": ["x"]}, "'x' is listed 2 times"),
        ({"cat_exog_list": ["x"]}, "cat_exog_list has 'x'. Add it"),
        ({"cat_emb_dim": 0}, "cat_emb_dim must be at least 1"),
        ({"input_size": 0}, "input_size must be at least 1"),
        ({"patch_len": 0}, "patch_len must be at least 1"),
        ({"hidden_size": 16, "n_heads": 3}, "hidden_size=16 must be a multiple of n_heads=3"),
        ({"dropout": 1.5}, "dropout must be at least 0 and below 1, got 1.5"),
        ({"learning_rate": -1}, "learning_rate must be a number above 0"),
        ({"scaler_type": "standart"}, "scaler_type must be one of.*'standart'"),
        ({"precision": "bf16-true"}, "precision must be one of"),
        ({"loss": MAE}, "loss must be an instance"),
        ({"loss": MAE(np.ones(3))}, "horizon_weight has 3 entries"),
        ({"loss": MQLoss(), "valid_loss": MAE()}, "valid_loss"),
        ({"alias": "a/b"}, "alias.*without slashes"),
        ({"input_size": 10**9}, "input_size must be at most"),
        ({"input_size": 50_000, "patch_len": 1}, "patches.*Raise patch_len"),
        ({"hidden_size": 2**20}, "parameters.*Lower hidden_size"),
        ({"h": 100_000, "input_size": 4000, "patch_len": 1, "hidden_size": 512}, "parameters"),
    ],
)
def test_a_bad_argument_is_named_at_construction(mode, arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        mode.tiny(**arguments)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"hist_exog_list": ["visit"]}, "hist_exog_list has 'visit'.*Did you mean 'visits'"),
        ({"stat_exog_list": ["area"]}, "static_df was not passed"),
        ({"futr_exog_list": ["y"]}, "futr_exog_list has the target 'y'"),
        ({"windows_batch_size": 10**9}, "Lower windows_batch_size"),
        ({"training_data_availability_threshold": 1.0, "input_size": 100}, "No window can train"),
    ],
)
def test_a_mismatch_with_the_data_is_named_before_training(mode, arguments, message):
    with pytest.raises(ValueError, match=message):
        fit(mode.tiny(**arguments), shops()[0].drop(columns="weekday"))


@pytest.mark.parametrize(("part", "column"), [(0, "y"), (0, "visits"), (1, "area"), (2, "price")])
def test_an_infinity_is_named(mode, part, column):
    frames = shops()
    nf = fit(mode.tiny(**COVARIATES), frames[0], static_df=frames[1])
    frames[part].loc[frames[part].index[-1], column] = np.inf
    with pytest.raises(ValueError, match=f"'{column}' holds .*infinite"):
        nf.predict(*frames)


def test_validation_rows_without_a_target_are_named(mode):
    with pytest.raises(ValueError, match="val_size=8"):
        fit(mode.tiny(), waves().assign(available_mask=lambda d: 1 * (d["ds"] < 72)), val_size=8)


def test_a_misspelt_predict_argument_is_named(mode):
    with pytest.raises(TypeError, match="Did you mean 'level'"):
        fit(mode.tiny(), waves()).predict(levels=[80])


def test_help_and_completion_show_every_argument(one_of_each):
    names = inspect.signature(one_of_each.model).parameters
    assert {"h", "patch_len", "futr_exog_list", "max_steps", "exog_input_size"} <= names.keys()
    assert [name for name in names if f"{name}:" not in one_of_each.model.__doc__] == []
    assert "exog_input_size" in pydoc.render_doc(one_of_each.model)[:3000]
