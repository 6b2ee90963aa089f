"""The advice on a model's arguments, followed to the letter."""

import holidays
import numpy as np
import pandas as pd
import pytest
import torch
from neuralforecast.losses.pytorch import MAE, DistributionLoss, MQLoss
from pytorch_lightning.callbacks import StochasticWeightAveraging
from torch.optim.lr_scheduler import StepLR

from nf_timexer.config import limits
from tests.advice.helpers import DF, END, assert_right, holding, refused, tiny, trained, warned
from tests.core.helpers import JOINT, dated, of
from tests.helpers import BLENDED, MODES, H, fit, frame

PATCHED = {"mode": MODES[2]}
X = {"hist_exog_list": ["x"]}
POISSON = {"loss": DistributionLoss("Poisson")}


def cases(*rows):
    return pytest.mark.parametrize(("wrong", "advice", "mended"), rows, ids=[r[1] for r in rows])


def assert_works(arguments):
    nf = trained(tiny(**arguments))
    assert_right(nf.predict(futr_df=nf.make_future_dataframe().assign(x=1)))


@cases(
    ({"hist_exog_list": "x"}, "Write ['x']", X),
    ({"hist_exog_list": ["xx"]}, "Did you mean 'x'", X),
    ({"n_head": 1}, "Did you mean 'n_heads'", {"n_heads": 1}),
    (X | {"futr_exog_list": ["x"]}, "List it once", {"futr_exog_list": ["x"]}),
    ({"hist_exog_list": ["x", "available_mask"]}, "Take it out of the exog lists", X),
    ({"futr_exog_list": ["y"]}, "Remove it from the list", {"futr_exog_list": []}),
    ({"cat_exog_list": ["x"]}, "Add it to hist_exog_list", X | {"cat_exog_list": ["x"]}),
    ({"loss": MAE}, "such as MAE()", {"loss": MAE()}),
    ({"holidays": "Bayern"}, "such as 'DE-BY'", {"holidays": "DE-BY"}),
    (POISSON | {"linear_share": 0.5}, "Leave it out, or", POISSON | {"linear_share": None}),
    (
        POISSON | {"linear_share": 0.5},
        "Normal or StudentT",
        {"loss": DistributionLoss("StudentT"), "linear_share": 0.5},
    ),
    ({"mode": JOINT, "n_series": 3}, "correct n_series", {"mode": JOINT, "n_series": 2}),
    ({"mode": JOINT, "n_series": 5000}, "Use TimeXer or PatchTSTx without n_series", {}),
    (PATCHED | {"patch_len": 4, "stride": 5}, "at most patch_len=4", PATCHED | {"stride": 4}),
    ({"hidden_size": 2**20}, "Lower hidden_size=1048576", {"hidden_size": 16}),
    ({"windows_batch_size": 10**9}, "Lower windows_batch_size", {"windows_batch_size": 16}),
    ({"strategy": "fsdp"}, "Use 'auto'", {"strategy": "auto"}),
    ({"overfit_batches": 1}, "Leave it out", {}),
    ({"callbacks": [StochasticWeightAveraging(0.1)]}, "already. Leave it out", {"callbacks": []}),
    (
        PATCHED | {"batch_normalization": True, "sync_batchnorm": True},
        "set batch_normalization=False",
        PATCHED | {"batch_normalization": False, "sync_batchnorm": True},
    ),
    (
        {"input_size": 40, "training_data_availability_threshold": 1.0},
        "training_data_availability_threshold",
        {"input_size": 40, "training_data_availability_threshold": 0.5},
    ),
    ({"learning_rate": 1e30, "max_steps": 2}, "Lower learning_rate", {"max_steps": 2}),
    ({"learning_rate": 1e30}, "fit again with a lower learning_rate", {"learning_rate": 1e-4}),
)
def test_refused_arguments(wrong, advice, mended):
    with refused(advice):
        assert_works(wrong)
    assert_works(mended)


@pytest.mark.parametrize("mended", [{"patch_len": 4}, {"input_size": 4}], ids=str)
def test_too_many_patches(monkeypatch, mended):
    monkeypatch.setattr(limits, "MAX_PATCHES", 10)
    with refused("Raise patch_len, and stride if you set it, or lower input_size"):
        tiny(patch_len=1)
    assert_works({"patch_len": 1} | mended)


STEPS = {"lr_scheduler": StepLR, "lr_scheduler_kwargs": {"step_size": 1}}


@cases(
    ({"optimizer_kwargs": {"lr": 0.01}}, "Set the model's learning_rate", {"learning_rate": 0.01}),
    ({"lr_scheduler_kwargs": {"step_size": 1}}, "Pass the lr_scheduler", STEPS),
    (STEPS | {"num_lr_decays": 1}, "Leave out either it or lr_scheduler", {"num_lr_decays": 1}),
    (
        STEPS | {"lr_scheduler_kwargs": {"step_size": 1, "optimizer": torch.optim.SGD}},
        "Set the model's optimizer",
        STEPS | {"optimizer": torch.optim.SGD},
    ),
)
def test_ignored_arguments(wrong, advice, mended):
    with warned(advice):
        trained(tiny(**wrong))
    assert_works(mended)


def test_a_joint_model_may_leave_out_the_number_of_series():
    with refused("Pass all the series that the model is for, correct n_series, or leave it out"):
        trained(tiny(MODES[4], n_series=2), df=of(DF, 0))
    assert_right(trained(tiny(MODES[4]), df=of(DF, 0)).predict(), ["s00000"])


def test_holidays_need_dates():
    with refused("Convert them, or leave holidays out"):
        fit(tiny(holidays="DE"), DF.assign(ds=DF["ds"].dt.day))
    assert_works({"holidays": "DE"})


def test_early_stopping_gets_validation_rows():
    model = tiny(early_stop_patience_steps=1)
    with refused("Set val_size"):
        trained(model)
    with refused(f"at least h={H}"):
        trained(model, val_size=H - 1)
    nf = trained(model, val_size=H)
    assert_right(nf.predict())
    assert nf.models[0].valid_trajectories


@pytest.mark.parametrize("val_size", [0, 2 * H])
def test_validation_rows_without_weight(val_size):
    df = DF.assign(sample_weight=1.0 * (DF.index % 30 < 30 - H))
    with refused("Raise val_size, or set it to 0"):
        trained(df=df, val_size=H)
    assert_right(trained(df=df, val_size=val_size).predict())


def test_counts_that_scaling_made_negative():
    with refused("leave out local_scaler_type"):
        holding(tiny(**POISSON), local_scaler_type="standard").fit(DF)
    assert_works(POISSON)


def test_a_bernoulli_target_is_converted():
    model = tiny(loss=DistributionLoss("Bernoulli"))
    with refused("Convert the target"):
        trained(model)
    chance = trained(model, df=DF.assign(y=1 * (DF["x"] > 1))).predict()["TimeXer"]
    assert len(chance) == 2 * H and chance.between(0, 1).all()


def test_a_point_loss_is_replaced_to_simulate():
    with refused("or train with MQLoss"):
        trained(tiny(loss=MAE())).simulate()
    paths = trained(tiny(loss=MQLoss())).simulate(n_paths=1, seed=0)
    assert_right(paths.drop(columns="sample_id"))


def test_negative_values_that_are_no_refunds():
    y = np.where(np.arange(120) == 50, -1, 100 - 0.8 * np.arange(120))

    def lowest(**arguments):
        nf = trained(BLENDED[0].regression(**arguments), df=dated(frame(y)))
        return nf.predict(h=30)["TimeXer"].min()

    with warned("Pass allow_negative=True"):
        assert lowest() >= 0
    assert lowest(allow_negative=True) < 0


@pytest.mark.parametrize("marked", [False, True], ids=["as NaN", "with a covariate"])
def test_values_that_look_like_codes(marked):
    odd = DF.index == 10
    df = DF.assign(y=DF["y"].mask(odd, -9999), x=1.0 * odd)
    with warned("Make them NaN if they are codes. If they are real, add a future covariate"):
        trained(tiny(BLENDED[0]), df=df).predict()
    model = tiny(BLENDED[0], futr_exog_list=["x"] * marked)
    nf = trained(model, df=df if marked else df.assign(y=df["y"].mask(odd)))
    assert_right(nf.predict(futr_df=nf.make_future_dataframe().assign(x=0)))


def test_years_whose_holidays_are_not_known():
    shift = pd.Timestamp(holidays.LK().end_year + 1, 1, 1) - DF["ds"].min()
    df = DF.assign(ds=DF["ds"] + shift, x=DF["ds"].dt.day == 1)
    with warned("mark the holidays in a future covariate instead"):
        trained(tiny(holidays="LK"), df=df)
    nf = trained(tiny(futr_exog_list=["x"]), df=df)
    assert_right(nf.predict(futr_df=nf.make_future_dataframe().assign(x=False)), after=END + shift)
