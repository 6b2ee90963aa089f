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
    """PatchTST (arXiv 2211.14730), with covariates. `pretrain` trains it by hiding patches.

    The patches of a series, with the covariates that coincide with them, go through an encoder that
    all series share.

    Args:
        h: The horizon.
        input_size: The network's look-back. By default a few seasons, and at least 2 h.
        n_series: Give the number of series to add Gateformer's gated attention between them.
        patch_len: Steps in a patch. By default about an eighth of the look-back.
        stride: Steps from one patch to the next. By default `patch_len`, so that none overlap.
        hidden_size: The width of a token.
        n_heads: Attention heads. They must divide `hidden_size`.
        encoder_layers: Encoder layers.
        linear_hidden_size: The width of the feed-forward blocks. By default twice `hidden_size`.
        dropout: Dropout in the embedding and the encoder's blocks.
        attn_dropout: Dropout of attention weights.
        head_dropout: Dropout before the head.
        activation: "relu" or "gelu".
        res_attention: Add each layer's attention scores to the next one's.
        batch_normalization: BatchNorm in the encoder, as in the paper. If False, LayerNorm.
        learn_pos_embed: Learn the positions. If False, they stay sinusoidal.
        revin: Scale the target by each window. If False, by the training rows.
        revin_affine: Learn a weight and a bias for that scaling.
        revin_subtract_last: Centre a window on its last observed value, not on its mean.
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
