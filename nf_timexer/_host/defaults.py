"""The defaults that depend on the horizon or on the size of the data."""

import math

# With fewer passes over the data, a linear path gains no more than sparing rows costs the network.
PASSES_ON_LITTLE_DATA = 6


def input_size(h: int) -> int:
    """Seven horizons (a week for a day ahead), held between 28 and 512 steps, and at least 2 h."""
    return max(min(7 * h, 512), 2 * h, 28)


def patch_len(h: int, lookback: int) -> int:
    """The horizon, held between 4 and 24 steps and so that the look-back has 4 to 32 patches."""
    return max(min(max(h, 4), 24, math.ceil(lookback / 4)), math.ceil(lookback / 32))


def training_windows(series: int) -> int:
    """Windows a step, for windows of this many series."""
    return max(1, min(64, 256 // series), min(4, 1024 // series))


def inference_windows(series: int) -> int:
    return max(1, 256 // series)


def max_steps(windows: float, batch_size: int) -> int:
    """Four passes, held between 1,000 and 2,500 steps; on little data, 25 passes or 300 steps."""
    steps_a_pass = windows / batch_size
    return round(min(max(4 * steps_a_pass, 1000), 2500, max(25 * steps_a_pass, 300)))


def lookback_dropout(passes: float) -> float:
    """The share of the passes that come after the fourth, in tenths and at most 0.8."""
    return min(round(1 - 4 / max(passes, 4), 1), 0.8)
