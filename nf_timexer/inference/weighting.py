"""How a member's weight moves from window to window and from step to step.

It follows how sure the member is of this step, and how well it forecast the latest rows.
"""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from nf_timexer.inference.blend import DECILES, REGRESSION, Blend
from nf_timexer.regression.history import mean

# The latest errors are looked up once a member differs from the regression by this share of the
# narrower interval. Below it the weights hardly matter, and the lookup costs another forecast.
DISAGREEMENT = 0.4
# A member with less than this weight must differ by so much more.
FULL_WEIGHT = 0.25
# An error is taken to be at least this share of the interval, since a few rows can be lucky.
LEAST_ERROR = 0.2
# A look-back is quiet if the long history varies this many times as much.
QUIET = 4

# Given `B N` flags, the members' mean absolute errors in at least those windows: `M B N`.
LatestErrors = Callable[[Tensor], Tensor]


def member_odds(blend: Blend, lookback: Tensor, latest_errors: LatestErrors) -> Tensor:
    """`M B N h`: the factor on each member's weight. `lookback` is the network's, `B N L`."""
    assert blend.regression
    points, widths = blend.members([0.5])[..., 0].double(), _widths(blend)
    # A network that has seen no change at all has no scale, which is not certainty.
    surer = (widths[REGRESSION] / widths + 1e-5).where(widths > 0, 1)
    odds = surer / (1 + (blend.regression.rarity - 1).relu() ** 2)
    odds[REGRESSION] = 1

    own = slice(blend.own_h)  # a longer horizon leaves the first steps alone
    widths, say = widths[..., own].mean(-1), replace(blend, odds=odds).weights() / FULL_WEIGHT
    gaps = ((points - points[REGRESSION]).abs() * say.clamp(max=1))[..., own].mean(-1)
    narrower = widths.minimum(widths[REGRESSION])
    heeded = (gaps / (DISAGREEMENT * narrower) - 1).nan_to_num(0).clamp(0, 1)
    if not heeded.any():
        return odds
    errors, least = latest_errors(heeded.any(0)), LEAST_ERROR * (widths + widths[REGRESSION]) / 2
    worse = ((errors + least) / (errors[REGRESSION] + least)).nan_to_num(1).clamp(1e-3, 1e3)
    quietness = _quietness(blend, lookback).unsqueeze(-1)
    # Neither a network's sureness nor its latest errors say anything of a step far from that spell.
    apart = (points[REGRESSION] - mean(lookback)).abs() / mean((lookback - mean(lookback)).abs())
    unseen = quietness * (apart / QUIET**2).nan_to_num(1).clamp(min=1).minimum(quietness)
    return odds / (worse.unsqueeze(-1) ** 2 * unseen).pow(heeded.unsqueeze(-1))


def _quietness(blend: Blend, lookback: Tensor) -> Tensor:
    """`B N`. A network takes its scale from the latest rows, so after a quiet spell, such as a
    summer without heating, it has not seen how large the series can be. The regression has.
    """
    assert blend.regression
    ratio = blend.regression.deviation / mean((lookback - mean(lookback)).abs())
    return (ratio[..., 0] / QUIET).nan_to_num(1).clamp(1, 100)


def _widths(blend: Blend) -> Tensor:
    """`M B N h`: of each member's 80% interval."""
    others = blend.others(DECILES).diff()[..., 0]
    if blend.readout.gives_quantiles:
        network = blend.network_columns(DECILES)[..., 1:3].double().diff()[..., 0]
    else:  # it is taken to be as sure as the regression is on average
        network = others[0, ..., : blend.own_h].mean(-1, keepdim=True).expand_as(others[0])
    return torch.cat([network[None], others])
