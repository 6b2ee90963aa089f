"""Forecasts held-out rows of several series from the same dates, to see their errors together."""

import numpy as np

from nf_timexer import runtime
from nf_timexer.data.table import Cutoffs
from nf_timexer.inference.backtest import Backtest
from nf_timexer.inference.forecast import Forecast
from nf_timexer.outputs.dependence import Dependence
from nf_timexer.outputs.paths import LEVELS, MASSES, SCORES
from nf_timexer.training.check import Check
from nf_timexer.training.correlations import HeldOutErrors

# The windows that are forecast: so many for each step of the fit, and no fewer than the least,
# unless they would have more than the most steps in all.
WINDOWS_A_STEP, LEAST_WINDOWS, MOST_POINTS = 0.5, 192, 2**16
# They are spread over at least this many cutoffs, which together have this many steps.
LEAST_CUTOFFS, LEAST_POINTS = 8, 96
LEAST_SERIES, MOST_SERIES, MOST_STEPS = 8, 256, 64
LARGEST_SCORE, TINY = 4, 1e-30


def error_dependence(check: Check) -> Dependence | None:
    """None if the held-out rows are too few to tell."""
    backtest, dates = _windows_at_common_dates(check)
    if not backtest:
        return None
    with runtime.evaluation_mode(check.predictor):
        forecast = check.predictor.forecast(check.panel, backtest.cutoffs, None, check.regressions)
    table, series = check.panel.table, np.unique(backtest.cutoffs.series)
    steps = _spread(np.arange(forecast.h), MOST_STEPS)
    found = np.zeros((3, len(series), dates.max() + 1, len(steps)))
    places = series.searchsorted(backtest.cutoffs.series), dates[:, None]
    found[:, *places] = _scores(forecast, backtest, steps)
    usable = _spread(np.flatnonzero(found[1].sum((1, 2)) > 2), MOST_SERIES)
    if not len(usable):
        return None
    series, (scores, information, units) = series[usable], found[:, usable]
    # Errors that were too large for their intervals stay so, and a total allows for them.
    variances = np.square(scores).sum((1, 2)) / information.sum((1, 2))
    scores /= np.sqrt(variances.clip(TINY, 1))[:, None, None]
    rows, sizes = min(check.rows, scores[0].size), units.sum((1, 2)) / (units > 0).sum((1, 2))
    errors = HeldOutErrors(scores, information, sizes, steps, rows, rows / forecast.h)
    ids = [] if table.ids is None else table.ids[series].astype(str).tolist()
    return errors.dependence(ids, {name: x[series] for name, x in table.static.items()})


def _windows_at_common_dates(check: Check) -> tuple[Backtest, np.ndarray]:
    """Of a sample of the series, with the number of each window's date."""
    panel, own, schedule = check.panel, check.backtest, check.predictor.plan.schedule
    if panel.layout.joint or len(panel) == 1:
        return own, np.arange(len(own))
    h, (series, rows) = panel.layout.h, (x[:, 0] for x in own.cutoffs)
    # The held-out rows are those that the check scores, counted back from each series' end.
    distances = panel.ends[series] - rows
    scored = (distances[:, None] - np.arange(h))[own.weight[:, 0].numpy() > 0]
    budget = max(int(WINDOWS_A_STEP * (schedule.steps if schedule else 0)), LEAST_WINDOWS)
    budget = min(budget, max(MOST_POINTS // h, 2 * LEAST_SERIES))
    choices = np.arange(distances.max(), distances.min() - 1, -1)
    least = min(max(LEAST_CUTOFFS, LEAST_POINTS // h), len(choices))
    by_size = np.argsort(panel.spreads(int(distances.max())), kind="stable")
    series = np.sort(_spread(by_size, int(np.clip(budget // least, LEAST_SERIES, MOST_SERIES))))

    times = panel.table.times
    ends = panel.ends[series] if times is None else times[panel.ends[series] - 1]
    typical = series[np.argsort(ends)[len(series) // 2]]
    chosen = _spread(choices, budget // len(series))
    rows = panel.ends[series, None] - chosen
    if times is not None:
        dates = times[(panel.ends[typical] - chosen).clip(panel.starts[typical])]
        spans = zip(panel.starts[series], panel.ends[series], strict=True)
        rows = np.stack([start + times[start:end].get_indexer(dates) for start, end in spans])
    usable = np.isin(panel.ends[series, None] - rows, choices) & (rows > panel.starts[series, None])
    if not usable.any():
        return own, np.arange(len(own))
    which, dates = usable.nonzero()
    cutoffs = Cutoffs(series[which, None], rows[usable][:, None])
    backtest = Backtest(panel, cutoffs, int(scored.min()) - 1)
    return backtest, dates[np.isin(cutoffs.rows[:, 0], backtest.cutoffs.rows)]


def _spread(values: np.ndarray, count: int) -> np.ndarray:
    """Up to `count` of them, evenly spaced."""
    return values[np.linspace(0, len(values) - 1, min(count, len(values))).round().astype(int)]


def _scores(forecast: Forecast, backtest: Backtest, steps: np.ndarray) -> np.ndarray:
    """`3 B N steps`: each error as a normal score, its expected variance, and its unit.

    The variance is below 1 for a distribution that is far from normal, and 0 for a closed shop.
    """
    actual, seen = backtest.actual.numpy()[..., steps], backtest.weight.numpy()[..., steps] > 0
    if forecast.readout.gives_quantiles:
        quantiles = forecast.quantiles(LEVELS)[:, :, steps]
        median = quantiles[..., len(LEVELS) // 2].astype(float)
        offsets = quantiles - median[..., None]
        mean, square = offsets @ MASSES, np.einsum("...q,...q,q", offsets, offsets, MASSES)
        errors, units = actual - median - mean, np.sqrt((square - mean**2).clip(0))
        slopes = offsets @ (SCORES * MASSES) / units.clip(TINY)
    else:
        errors, series = (actual - forecast.point[..., steps]) * seen, backtest.cutoffs.series
        counts, sums = (np.bincount(series.ravel(), x.sum(-1).ravel()) for x in (seen, errors**2))
        units = np.sqrt(sums / counts.clip(1))[series, None].clip(TINY)
        units = units * np.sqrt(((errors / units) ** 2).sum((0, 1)) / seen.sum((0, 1)).clip(1))
        slopes = errors != 0
    scores = (errors / units.clip(TINY)).clip(-LARGEST_SCORE, LARGEST_SCORE)
    return np.stack([slopes * scores, slopes**2, units]) * seen
