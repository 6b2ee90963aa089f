"""`TimeXer`."""

from functools import partial
from typing import Any

from nf_timexer.config import checks
from nf_timexer.config.settings import Architecture, encoder_size
from nf_timexer.models.forecaster import Forecaster
from nf_timexer.networks.timexer import TimeXerNetwork


class TimeXer(Forecaster):
    """TimeXer (arXiv 2402.19072), with future, static and categorical covariates as well.

    The target's patches attend to each other and to a global token, which attends to one token for
    each covariate. Covariates are also added to the patches that they coincide with.

    Args:
        h: The horizon, which is the number of steps to forecast.
        input_size: How many past steps the network reads. By default it follows the frequency,
            and is at least twice `h`.
        n_series: Give the number of series to forecast them jointly. By default each is on its own.
        patch_len: The number of steps in a patch. By default it is about an eighth of
            `input_size`.
        hidden_size: The size of the vector that stands for a patch.
        n_heads: The number of attention heads, which must divide `hidden_size`.
        e_layers: The number of encoder layers.
        d_ff: The width of the feed-forward blocks. By default it is twice
            `hidden_size`.
        dropout: The dropout rate in the embeddings, the attention and the feed-forward blocks.
        use_norm: Whether to scale the target by each window's mean and standard deviation. If
            False, it is scaled by those of the training rows.
    """

    def __init__(
        self,
        h: int,
        input_size: int | None = None,
        n_series: int | None = None,
        *,
        patch_len: int | None = None,
        hidden_size: int = 64,
        n_heads: int = 4,
        e_layers: int = 2,
        d_ff: int | None = None,
        dropout: float = 0.0,
        use_norm: bool = True,
        **shared: Any,
    ) -> None:
        size = encoder_size(hidden_size, n_heads, dropout, e_layers=e_layers, d_ff=d_ff)
        checks.flags(use_norm=use_norm)
        network = partial(TimeXerNetwork, series=n_series or 1)
        architecture = Architecture(network, size, "mean" if use_norm else None, patch_len)
        super().__init__(architecture, h, input_size, n_series, **shared)
