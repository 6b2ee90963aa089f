"""How a member's weight moves from window to window and from step to step.

It follows how sure the member is of this step, and how well it forecast the latest rows.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from nf_timexer.inference.blend import Blend
from nf_timexer.regression.history import mean

GAUGE = [0.1, 0.9]
# The latest errors are looked up once the members differ by this share of the narrower interval.
# Below it the weights hardly matter, and the lookup costs another forecast.
DISAGREEMENT = 0.4
# An error is taken to be at least this share of the interval, since a few rows can be lucky.
LEAST_ERROR = 0.2
# A look-back is quiet if the long history varies this many times as much.
QUIET = 4

# Given `B N` flags, the members' mean absolute errors in at least those windows: `2 B N`.
LatestErrors = Callable[[Tensor], Tensor]


def regression_odds(blend: Blend, lookback: Tensor, latest_errors: LatestErrors) -> Tensor:
    """`B N h`: the factor on the regression's odds. `lookback` is the network's, `B N L`."""
    (network, network_width), (regression, regression_width) = gauged(blend)
    own = slice(blend.own_h)  # a longer horizon leaves the first steps alone
    widths = torch.stack([network_width, regression_width])[..., own].mean(-1)
    # A network that has seen no change at all has no scale, which is not certainty.
    surer = network_width / (regression_width + 1e-5 * network_width)
    surer = surer.where(network_width > 0, 1)

    gap = (network - regression)[..., own].abs().mean(-1)
    heeded = (gap / (DISAGREEMENT * widths.amin(0)) - 1).nan_to_num(0).clamp(0, 1)
    if not heeded.any():
        return surer
    errors = latest_errors(heeded > 0) + LEAST_ERROR * widths.mean(0)
    better = (errors[0] / errors[1]).nan_to_num(1).clamp(1e-3, 1e3)
    return surer * (better**2 * _quietness(blend, lookback)).pow(heeded).unsqueeze(-1)


def _quietness(blend: Blend, lookback: Tensor) -> Tensor:
    """`B N`. The network takes its scale from its look-back, so after a quiet spell, such as a
    summer without heating, it has not seen how large the series can be. The regression has.
    """
    assert blend.regression
    ratio = blend.regression.deviation / mean((lookback - mean(lookback)).abs())
    return (ratio[..., 0] / QUIET).nan_to_num(1).clamp(1, 100)


def gauged(blend: Blend) -> list[tuple[Tensor, Tensor]]:
    """The point forecast and the width of the 80% interval, of the network and the regression."""
    assert blend.regression
    network, regression = blend.network_columns(GAUGE).double(), blend.regression_columns(GAUGE)
    regression_width = blend.regression.quantiles(torch.tensor(GAUGE)).diff()[..., 0]
    if blend.readout.gives_quantiles:
        network_width = network[..., 2] - network[..., 1]
    else:  # it is taken to be as sure as the regression is on average
        own = regression_width[..., : blend.own_h]
        network_width = own.mean(-1, keepdim=True).expand_as(regression_width)
    return [(network[..., 0], network_width), (regression[..., 0], regression_width)]
