"""The defaults that depend on the horizon, the seasons and the size of the data."""

import math

from nf_timexer.regression.seasons import Season

EPOCHS = 5
USUAL_STEPS, USUAL_WINDOWS = 1000, 50_000
LOOKBACK_DROPOUT = 0.5
# A further fit takes these fractions of the steps and the rate, until the rows have grown so far.
FURTHER_STEPS, FURTHER_RATE, GROWTH_BEFORE_FULL_FIT = 0.12, 0.2, 1.5
# The fewest steps, where the regression can make up for a network, and where it cannot.
LEAST_STEPS, LEAST_STEPS_ALONE = 100, 300
# In fewer epochs, a network learns little of it by heart.
EPOCHS_ON_LITTLE_DATA = 6
# The check holds out this share of the rows for this share of the steps.
HOLDOUT_ROWS, HOLDOUT_STEPS = 0.2, 0.6
# The prior parts of the two forms of the per-step head, in what the regression leaves.
HEAD_SHARES = (0.25, 0.25)


def input_size(h: int, seasons: tuple[Season, ...] = ()) -> int:
    """A week of hours, eight weeks of days, a year of weeks or three of months; at least 2 h.

    Without seasons it is seven horizons, and at least 28 steps.
    """
    periods = {season.kind: season.period for season in seasons}
    if "week" in periods:
        steps = periods["week"]
    elif "main" in periods:
        steps = periods["main"] * (8 if periods["main"] in (5, 7) else 3)
    else:
        steps = periods.get("year", max(7 * h, 28))
    return max(min(round(steps), 512), 2 * h, 16)


def patch_len(lookback: int, seasons: tuple[Season, ...] = ()) -> int:
    """About eight patches, of whole cycles of the shortest season if there are six or more."""
    cycle = round(seasons[0].period) if seasons else 1
    cycle = cycle if lookback >= 6 * cycle else 1
    return max(cycle * max(lookback // (8 * cycle), 1), min(4, lookback))


def ensemble_weight(rows: int, longest: int, drawn: int) -> float:
    """The regression's prior weight. It falls from 1 to 0.28 as the network has more to learn.

    More series help the network less than longer ones, since they share their dates. Rows do not
    help at all unless the fit draws them.
    """
    size = min(math.sqrt(rows * longest), drawn / EPOCHS)
    return 1 - 0.72 * size / (size + 2000)


def rate_after_pretraining(rows: int, pretrained_rows: int) -> float:
    """A few new rows must not undo what many taught, so the rate follows their part of all rows."""
    return max(rows / (rows + pretrained_rows), 0.02) if pretrained_rows else 1.0


def training_windows(series: int) -> int:
    """Windows a step, for windows of this many series."""
    return max(1, min(64, 256 // series), min(4, 1024 // series))


def inference_windows(series: int) -> int:
    return max(1, 256 // series)


def max_steps(windows: float, batch_size: int, least: int) -> int:
    """Five epochs, up to a limit that doubles when the windows grow eightfold."""
    most = USUAL_STEPS * max(windows / USUAL_WINDOWS, 1) ** (1 / 3)
    return max(round(min(EPOCHS * windows / batch_size, most)), least)


def lookback_dropout(epochs: float) -> float:
    """Hiding steps of the look-back keeps a network from learning its rows by heart."""
    return LOOKBACK_DROPOUT if epochs > 4 else 0.0


def holdout_steps(steps: int, stops_early: bool) -> int:
    """At most 1,000 if far fewer than `steps` may run."""
    count = round(HOLDOUT_STEPS * steps)
    return min(count, 1000) if stops_early else count


def holdout_rows(length: int, h: int) -> int:
    """Of a series of this length. More than 256 horizons would tell the check nothing new."""
    return max(min(int(HOLDOUT_ROWS * length), 256 * h), 1)


def category_width(rule: str | int, categories: int) -> int:
    """The width of a category's vector under NeuralForecast's names for the rules."""
    if not isinstance(rule, str):
        return rule
    widths = {"fastai": 1.6 * categories**0.56, "sqrt": categories**0.5, "half": categories / 2}
    return min(max(math.ceil(widths[rule]), 1), 50)
