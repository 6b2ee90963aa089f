"""Each paper's network is a special case of ours: with its weights, we give its outputs."""

import neuralforecast.models as builtin
import pytest
import torch
from torch import nn

from nf_timexer import Gateformer, PatchTSTx, TimeXer
from tests.plain_gateformer import PlainGateformer

H, L, WIDTH = 5, 24, 16
SIZES = {"hidden_size": WIDTH, "n_heads": 4, "patch_len": 8}


def windows(series, covariates=0):
    torch.manual_seed(0)
    exog = torch.randn(6, covariates, L, series)
    exog = (
        (exog - exog.mean(2, keepdim=True)) / exog.std(2, correction=0, keepdim=True)
        if covariates
        else None
    )
    target = 50 + 10 * torch.randn(6, L, series)
    return {
        "insample_y": target,
        "insample_mask": torch.ones_like(target),
        "hist_exog": exog,
        "futr_exog": None,
        "stat_exog": None,
    }


def shaken(model):
    """Fresh norms and biases are all alike, which would hide a mix-up."""
    for name, value in model.state_dict().items():
        if value.is_floating_point() and value.ndim == 1 and not name.startswith("loss"):
            value += 0.2 * torch.rand_like(value)
    return model.eval()


def blank(model):
    for parameter in model.network.parameters():
        parameter.data.zero_()
    return model.eval()


def copy(ours, *theirs):
    """Fill one of our layers from one of theirs, or from several that ours stacks."""
    for name, value in ours.state_dict().items():
        parts = [layer.state_dict().get(name) for layer in theirs]
        if parts[0] is not None and value.ndim:
            value.copy_(torch.cat(parts).view_as(value))


def copy_block(block, projections, output, feed_forward, norms):
    copy(block.attend.sublayer.project, *projections)
    copy(block.attend.sublayer.output, output)
    copy(block.attend.norm, norms[0])
    copy(block.feed_forward.sublayer[0], feed_forward[0])
    copy(block.feed_forward.sublayer[-1], feed_forward[-1])
    copy(block.feed_forward.norm, norms[1])


def copy_head(ours, theirs):
    """The built-ins flatten width before tokens."""
    copy(ours, theirs)
    ours.weight.data = theirs.weight.view(H, WIDTH, -1).mT.flatten(1)


@pytest.mark.parametrize(
    ("series", "covariates", "use_norm"), [(1, 2, True), (3, 0, True), (3, 0, False)]
)
def test_timexer_is_the_built_in(series, covariates, use_norm):
    settings = {
        **SIZES,
        "d_ff": 20,
        "use_norm": use_norm,
        "hist_exog_list": list("ab"[:covariates]),
    }
    theirs, ours = (
        shaken(builtin.TimeXer(H, L, series, **settings)),
        blank(TimeXer(H, L, series, **settings)),
    )
    network = ours.network
    copy(network.patches.values, theirs.en_embedding.value_embedding)
    network.global_token.data = theirs.en_embedding.glb_token[0]
    variate = theirs.ex_embedding.value_embedding
    copy(network.variate, variate)
    if covariates:
        network.covariates.temporal.variate.weight.data = variate.weight
        network.covariates.identity.data += variate.bias
    for block, layer in zip(network.blocks, theirs.encoder.layers, strict=True):
        own, cross = layer.self_attention, layer.cross_attention
        projections = own.query_projection, own.key_projection, own.value_projection
        copy_block(
            block,
            projections,
            own.out_projection,
            (layer.conv1, layer.conv2),
            (layer.norm1, layer.norm3),
        )
        copy(block.consult.sublayer.query, cross.query_projection)
        copy(block.consult.sublayer.key_value, cross.key_projection, cross.value_projection)
        copy(block.consult.sublayer.output, cross.out_projection)
        copy(block.consult.norm, layer.norm2)
    copy(network.norm, theirs.encoder.norm)
    copy_head(network.head, theirs.head.linear)
    batch = windows(series, covariates)
    torch.testing.assert_close(ours(batch), theirs(batch), atol=1e-3, rtol=1e-5)


@pytest.mark.parametrize(
    "options",
    [
        {"stride": 4, "res_attention": True, "revin_subtract_last": True, "activation": "gelu"},
        {
            "stride": 8,
            "res_attention": False,
            "revin_subtract_last": False,
            "activation": "relu",
            "revin_affine": True,
        },
    ],
)
def test_patchtstx_is_the_built_in(options):
    settings = {**SIZES, "encoder_layers": 3, "linear_hidden_size": 20, **options}
    theirs = shaken(builtin.PatchTST(H, L, **settings))
    ours = blank(PatchTSTx(H, L, batch_normalization=True, **settings))
    network, backbone = ours.network, theirs.model.backbone
    copy(network.patches.values, backbone.W_P)
    network.patches.positions.data.copy_(backbone.W_pos)
    if network.affine is not None:
        revin = theirs.model.revin_layer
        network.affine.data = torch.cat([revin.affine_weight, revin.affine_bias])
    for block, layer in zip(network.encoder.blocks, backbone.encoder.layers, strict=True):
        own = layer.self_attn
        copy_block(
            block,
            (own.W_Q, own.W_K, own.W_V),
            own.to_out[0],
            layer.ff,
            (layer.norm_attn[1], layer.norm_ffn[1]),
        )
    copy_head(network.head, theirs.model.head.linear)
    batch = windows(1)
    torch.testing.assert_close(ours(batch), theirs(batch), atol=1e-3, rtol=1e-5)


def test_gateformer_is_its_plain_description():
    plain = shaken(
        PlainGateformer(
            H, L, patch_len=8, width=WIDTH, heads=4, feed_forward=20, layers=2, dropout=0.1
        )
    )
    ours = blank(Gateformer(H, L, d_ff=20, **SIZES))
    network, across = ours.network, ours.network.across_series
    for own, other in [
        (network.whole_window, plain.whole),
        (network.patches.values, plain.patch),
        (network.summary, plain.summary),
        (network.head, plain.head),
    ]:
        copy(own, other)
    for gate, first, second in [
        (network.gate, plain.w1, plain.w2),
        (across.gate, plain.w3, plain.w4),
    ]:
        gate.linear.weight.data = torch.cat([first.weight, second.weight], 1)
        gate.linear.bias.data = first.bias + second.bias
    for encoder, other in [
        (network.encoder, plain.over_patches),
        (across.encoder, plain.over_series),
    ]:
        copy(encoder.norm, other.norm)
        for block, layer in zip(encoder.blocks, other.layers, strict=True):
            stacked = nn.ParameterDict(
                {"weight": layer.self_attn.in_proj_weight, "bias": layer.self_attn.in_proj_bias}
            )
            copy_block(
                block,
                [stacked],
                layer.self_attn.out_proj,
                (layer.linear1, layer.linear2),
                (layer.norm1, layer.norm2),
            )
    batch = windows(5)
    torch.testing.assert_close(ours(batch), plain(batch["insample_y"]), atol=1e-3, rtol=1e-5)
