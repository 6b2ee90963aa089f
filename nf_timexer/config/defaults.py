"""The defaults that depend on the horizon or on the size of the data."""

import math

# With fewer passes over the data, a linear path gains no more than a holdout costs the network.
PASSES_ON_LITTLE_DATA = 6
# A very short fit learns nothing by heart, and needs no holdout.
LEAST_STEPS_FOR_HOLDOUT = 100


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


def holdout_steps(steps: int, stops_early: bool) -> int:
    """The first 40% of the steps, and at most 1,000 if far fewer than `steps` may run."""
    count = round(0.4 * steps) if steps >= LEAST_STEPS_FOR_HOLDOUT else 0
    return min(count, 1000) if stops_early else count


def category_width(rule: str | int, categories: int) -> int:
    """The width of a category's vector under NeuralForecast's names for the rules."""
    if not isinstance(rule, str):
        return rule
    widths = {"fastai": 1.6 * categories**0.56, "sqrt": categories**0.5, "half": categories / 2}
    return min(max(math.ceil(widths[rule]), 1), 50)
