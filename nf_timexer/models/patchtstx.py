"""`PatchTSTx`."""

from dataclasses import replace
from functools import partial
from typing import Any

from nf_timexer.config import checks
from nf_timexer.config.settings import Architecture, encoder_size
from nf_timexer.data.normalisation import Centre
from nf_timexer.layers.encoder import ACTIVATIONS
from nf_timexer.models.forecaster import Forecaster
from nf_timexer.networks.patchtst import PatchTSTNetwork


class PatchTSTx(Forecaster):
    """PatchTST (arXiv 2211.14730), with covariates. `pretrain` trains it on related series.

    The patches of a series, with the covariates that coincide with them, go through an encoder that
    all series share.

    Args:
        h: The horizon, which is the number of steps to forecast.
        input_size: How many past steps the network reads. By default it follows the frequency,
            and is at least twice `h`.
        n_series: Give the number of series to add Gateformer's gated attention between them.
        patch_len: The number of steps in a patch. By default it is about an eighth of
            `input_size`.
        stride: The number of steps from one patch to the next. By default it is `patch_len`, so
            that patches do not overlap.
        hidden_size: The size of the vector that stands for a patch.
        n_heads: The number of attention heads, which must divide `hidden_size`.
        encoder_layers: The number of encoder layers.
        linear_hidden_size: The width of the feed-forward blocks. By default it is twice
            `hidden_size`.
        dropout: The dropout rate in the embedding and the encoder's blocks.
        attn_dropout: The dropout rate of the attention weights.
        head_dropout: The dropout rate before the last layer.
        activation: The activation function, which is "relu" or "gelu".
        res_attention: Whether to add each layer's attention scores to the next one's.
        batch_normalization: Whether to use BatchNorm, as in the paper, in place of LayerNorm.
        learn_pos_embed: Whether to learn the patches' positions. If False, they are sinusoidal.
        revin: Whether to scale the target by each window's mean and standard deviation. If
            False, it is scaled by those of the training rows.
        revin_affine: Whether to learn a weight and a bias for that scaling.
        revin_subtract_last: Whether to centre a window on its last value in place of its mean.
    """

    def __init__(
        self,
        h: int,
        input_size: int | None = None,
        n_series: int | None = None,
        *,
        patch_len: int | None = None,
        stride: int | None = None,
        hidden_size: int = 64,
        n_heads: int = 4,
        encoder_layers: int = 2,
        linear_hidden_size: int | None = None,
        dropout: float = 0.0,
        attn_dropout: float = 0.0,
        head_dropout: float = 0.0,
        activation: str = "relu",
        res_attention: bool = False,
        batch_normalization: bool = False,
        learn_pos_embed: bool = True,
        revin: bool = True,
        revin_affine: bool = False,
        revin_subtract_last: bool = False,
        **shared: Any,
    ) -> None:
        size = encoder_size(
            hidden_size,
            n_heads,
            dropout,
            encoder_layers=encoder_layers,
            linear_hidden_size=linear_hidden_size,
        )
        checks.fraction(attn_dropout=attn_dropout, head_dropout=head_dropout)
        checks.one_of(ACTIVATIONS, activation=activation)
        checks.flags(
            res_attention=res_attention,
            batch_normalization=batch_normalization,
            learn_pos_embed=learn_pos_embed,
            revin=revin,
            revin_affine=revin_affine,
            revin_subtract_last=revin_subtract_last,
        )
        size = replace(
            size,
            attention_dropout=attn_dropout,
            activation=activation,
            batch_norm=batch_normalization,
            residual_attention=res_attention,
        )
        network = partial(
            PatchTSTNetwork,
            stride=stride,
            joint=n_series is not None,
            learn_positions=learn_pos_embed,
            affine=revin_affine,
            head_dropout=head_dropout,
        )
        centre: Centre = "last" if revin_subtract_last else "mean"
        architecture = Architecture(network, size, centre if revin else None, patch_len, stride)
        super().__init__(architecture, h, input_size, n_series, **shared)
