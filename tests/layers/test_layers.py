"""Properties of patching, masking, normalisation and the quick kernels."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F

from nf_timexer.data.normalisation import standardise, window_statistics
from nf_timexer.layers import attention, kernels
from nf_timexer.layers.patching import PatchGrid
from nf_timexer.training.masked_patches import hide_patches

centres = st.sampled_from(["mean", "median", "last"])
seeds = st.integers(0, 1000)


def gappy(seed, steps=20):
    rng = np.random.default_rng(seed)
    return torch.tensor(
        np.where(rng.random((3, steps)) < 0.3, np.nan, rng.normal(size=(3, steps)))
    ).float()


@given(
    st.integers(1, 40), st.integers(1, 12), st.integers(1, 12), st.integers(0, 20), st.booleans()
)
def test_patches_cover_every_step_and_one_ends_at_the_cutoff(
    lookback, length, stride, ahead, repeat_last
):
    grid = PatchGrid(lookback, length, min(stride, length), ahead, repeat_last)
    patches = grid.cut(torch.arange(1.0, lookback + ahead + 1))
    assert patches.shape == (grid.count, length)
    assert set(patches.flatten().tolist()) - {0} == set(range(1, lookback + ahead + 1))
    assert lookback in patches[:, -1] and patches[0].any()


@given(seeds, centres, st.sampled_from([1e-25, 1e-6, 1.0, 1e25]), st.floats(-50, 50))
def test_scaled_windows_do_not_depend_on_the_unit(seed, centre, factor, shift):
    values = gappy(seed)
    moved = (values + shift) * factor
    scaled, again = (standardise(x, *window_statistics(x, centre)) for x in (values, moved))
    torch.testing.assert_close(again, scaled, atol=1e-3, rtol=0)


@given(seeds, centres)
def test_statistics_are_those_of_the_observed_points(seed, centre):
    row = gappy(seed)[0]
    torch.testing.assert_close(
        window_statistics(row, centre), window_statistics(row[~row.isnan()], centre)
    )


@given(st.floats(-(2.0**100), 2.0**100, width=32), st.integers(1, 500), centres)
def test_a_constant_window_has_its_value_and_no_scale(value, steps, centre):
    loc, scale = window_statistics(torch.full((steps,), value), centre)
    assert loc == value and scale == 0


@given(seeds, st.integers(1, 8), st.floats(0.05, 0.95))
def test_hiding_takes_whole_patches_and_leaves_one(seed, length, ratio):
    observed = ~gappy(seed, 30).isnan()
    hidden = hide_patches(observed, length, ratio, torch.Generator().manual_seed(seed))
    grid = PatchGrid(30, length, length)
    taken, left = grid.cut(hidden).any(-1), grid.cut(observed & ~hidden).any(-1)
    assert not (hidden & ~observed).any() and not (taken & left).any()
    assert left.any(-1).all() and taken.any(-1).all()
    assert ((taken.sum(-1) - ratio * (taken | left).sum(-1)).abs() <= 1).all()


@pytest.fixture
def onednn(monkeypatch):
    """Also on a processor on which it would not be worth it."""
    monkeypatch.setattr(kernels, "has_onednn", torch.backends.mkldnn.is_available)


@pytest.mark.parametrize("sizes", [(40, 30, 64, 192), (40, 30, 192, 64), (2, 20, 512, 512)])
def test_the_quick_linear_is_torchs(sizes, onednn):
    torch.manual_seed(0)
    *batch, inputs, outputs = sizes
    tensors = [
        torch.randn(shape, requires_grad=True)
        for shape in [(*batch, inputs), (outputs, inputs), (outputs,)]
    ]
    upstream = torch.randn(*batch, outputs)
    ours, theirs = kernels.linear(*tensors), F.linear(*tensors)
    results = [[y, *torch.autograd.grad(y, tensors, upstream)] for y in (ours, theirs)]
    torch.testing.assert_close(*results, atol=1e-3, rtol=1e-4)


def test_the_quick_linear_has_torchs_gradients_at_every_order(onednn):
    torch.manual_seed(0)
    x, weight = (0.2 * torch.randn(2, 64, 600)).mT.requires_grad_(), torch.randn(64, 64) / 8
    tensors = [x, weight.requires_grad_(), torch.randn(64, requires_grad=True)]

    def derivatives(linear):
        value, found = linear(*tensors).sin().sum(), []
        for _ in range(3):
            found += torch.autograd.grad(value, tensors, create_graph=True)
            value = sum(gradient.square().mean() for gradient in found[-3:]).log()
        return [gradient / gradient.abs().max() for gradient in found]

    torch.testing.assert_close(*map(derivatives, (kernels.linear, F.linear)), atol=1e-3, rtol=0)


def test_a_torch_without_the_private_operator_still_multiplies(monkeypatch):
    monkeypatch.setattr(torch.ops, "mkldnn", object())
    monkeypatch.setattr(kernels, "has_onednn", kernels.has_onednn.__wrapped__)
    x, weight = torch.randn(600, 64), torch.randn(64, 64)
    assert kernels.linear(x, weight).equal(F.linear(x, weight))


@pytest.mark.parametrize("rate", [0.1, 0.5])
def test_dropout_drops_its_share_and_keeps_the_mean(rate):
    torch.manual_seed(0)
    dropped = kernels.Dropout(rate)(torch.ones(100_001, 3))
    assert (dropped == 0).float().mean(0).tolist() == pytest.approx([rate] * 3, abs=0.01)
    assert dropped.mean() == pytest.approx(1, abs=0.01)


def test_dropout_masks_are_unrelated_to_each_other_and_follow_the_seed():
    def mask(seed):
        torch.manual_seed(seed)
        return kernels.Dropout(0.5)(torch.ones(4000, 64))

    first, second = mask(0), mask(1)
    assert first.equal(mask(0))
    others = [second, first.roll(1, 0), first.roll(2, 0), first.roll(1, 1)]
    correlations = torch.stack([first, *others]).flatten(1).corrcoef()[0, 1:]
    assert correlations.abs().max() < 0.02


@pytest.mark.parametrize("width", [16, 64])
@pytest.mark.parametrize(("size", "serves"), [(1, True), (3, True), (100, False)])
def test_attention_for_forecasts_is_that_for_training(width, size, serves):
    torch.manual_seed(0)
    layer, tokens = attention.SelfAttention(width, 4), size * torch.randn(30, 2, 11, width)
    in_training = layer(tokens)
    with torch.no_grad():
        torch.testing.assert_close(layer(tokens), in_training, atol=1e-5 * size, rtol=1e-4)
        projected = layer.project(tokens).view(60, 11, 3, 4, -1)
        assert (kernels.attention_by_head(projected, layer.scale) is not None) == serves


def test_fused_attention_is_the_explicit_one(monkeypatch):
    layer, tokens = attention.SelfAttention(16, 4), torch.randn(2, 3, 9, 16)
    explicit = layer(tokens)
    monkeypatch.setattr(attention, "FUSED_FROM_TOKENS", 0)
    torch.testing.assert_close(layer(tokens), explicit)


def test_a_lone_variate_is_read_as_in_training():
    layer, queries, variates = attention.CrossAttention(16, 4), *torch.randn(2, 5, 1, 16)
    in_training = layer(queries, variates.unsqueeze(2))
    torch.testing.assert_close(layer.eval()(queries, variates.unsqueeze(2)), in_training)
