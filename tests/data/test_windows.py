"""Our sampler against NeuralForecast's, and the private parts of NeuralForecast that we lean on."""

import inspect

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from neuralforecast.common._base_model import BaseModel, _resolve_cat_emb_dim
from neuralforecast.tsdataset import TimeSeriesDataset

from nf_timexer import TimeXer
from nf_timexer._neuralforecast.datasets import as_table
from nf_timexer.config.defaults import category_width
from nf_timexer.data import windows as sampling
from nf_timexer.data.panel import Panel
from tests.helpers import (
    H,
    Mode,
    frame,
    host_batch,
)


def ragged(lengths, seed):
    longest = max(lengths)
    y = 1.0 + np.arange(len(lengths) * longest).reshape(-1, longest)
    df = frame(y, x=-y, available_mask=1 * (np.random.default_rng(seed).random(y.shape) > 0.3))
    return TimeSeriesDataset.from_df(df[df["ds"] >= longest - np.repeat(lengths, longest)])[0]


def hosts_windows(model, dataset, step):
    windows, _, _, eligible, _, _ = model._create_windows(host_batch(dataset), step)
    return windows.flatten(end_dim=-4)[eligible]


def assert_equals_hosts(rows, windows):
    """NeuralForecast's are `B time column N`, with zeros under a mask where ours have NaN."""
    observed = windows[:, :, 2].mT > 0
    for ours, column in [(rows.target, 0), (rows.covariates[:, :, 0], 1)]:
        np.testing.assert_array_equal(ours, windows[:, :, column].mT.where(observed, torch.nan))


@given(
    lengths=st.lists(st.integers(1, 30), min_size=1, max_size=3).map(lambda x: [*x, 30]),
    joint=st.booleans(),
    padded=st.booleans(),
    step=st.integers(1, 3),
    held_out=st.integers(0, 6),
    threshold=st.sampled_from([0.0, 0.3, [0.5, 0.0]]),
    seed=st.integers(0, 9),
)
def test_training_windows_are_the_hosts(lengths, joint, padded, step, held_out, threshold, seed):
    dataset = ragged(lengths, seed)
    model = Mode(TimeXer, joint).tiny(
        len(lengths),
        input_size=7,
        futr_exog_list=["x"],
        start_padding_enabled=padded,
        step_size=step,
        training_data_availability_threshold=threshold,
    )
    model.val_size = held_out
    panel = Panel(as_table(dataset), model.plan.layout)
    ours = sampling.training_windows(
        panel, sampling.WindowRules(held_out, step, padded, *model.config.training.availability)
    )
    if not len(ours):
        with pytest.raises(Exception, match="No windows"):
            hosts_windows(model, dataset, "train")
        return
    windows = hosts_windows(model, dataset, "train")
    assert_equals_hosts(panel.gather(sampling.locate(panel, ours), held_out), windows)


@pytest.mark.parametrize("step", [1, 3])
def test_backtest_windows_are_the_hosts(mode, step):
    dataset, model = ragged([3, 12, 30], seed=0), mode.tiny(futr_exog_list=["x"])
    model.test_size, model.predict_step_size = 16, step
    panel = Panel(as_table(dataset), model.plan.layout)
    cutoffs = sampling.rolling(panel.table, np.arange(16, H - 1, -step), mode.joint)
    assert_equals_hosts(panel.gather(cutoffs), hosts_windows(model, dataset, "predict"))


@given(st.integers(1, 50), st.integers(1, 70))
def test_every_window_is_drawn_once_before_any_is_drawn_again(count, size):
    batches = sampling.shuffled(np.arange(count), size, np.random.default_rng(0))
    drawn = np.concatenate([next(batches) for _ in range(count)])
    assert (np.sort(drawn.reshape(size, count)) == np.arange(count)).all()


@pytest.mark.parametrize(
    ("function", "parameters"),
    [
        (BaseModel.fit, "dataset val_size test_size random_seed distributed_config"),
        (
            BaseModel.predict,
            "dataset test_size step_size random_seed quantiles h explainer_config "
            "data_module_kwargs",
        ),
        (BaseModel.simulate, "dataset n_paths random_seed quantiles method data_module_kwargs"),
    ],
)
def test_the_hosts_hooks_are_as_we_expect(function, parameters):
    assert list(inspect.signature(function).parameters)[1:] == parameters.split()


@pytest.mark.parametrize("rule", ["fastai", "sqrt", "half", 3])
def test_categories_are_as_wide_as_the_hosts(rule):
    for count in (1, 2, 7, 100, 5000):
        assert category_width(rule, count) == _resolve_cat_emb_dim(rule, count)


def test_every_training_argument_of_the_host_is_ours_too(one_of_each):
    recurrent_only = {"self", "n_samples", "h_train", "inference_input_size"}
    hosts = inspect.signature(BaseModel.__init__).parameters.keys() - recurrent_only
    assert hosts <= inspect.signature(one_of_each.model).parameters.keys()
