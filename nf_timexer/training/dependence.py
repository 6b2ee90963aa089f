"""Estimates how errors move together, on the held-out rows."""

import math

import numpy as np
from scipy.optimize import nnls
from scipy.special import ndtri
from scipy.stats import norm

from nf_timexer import runtime
from nf_timexer.data.table import Cutoffs
from nf_timexer.inference.backtest import Backtest
from nf_timexer.inference.forecast import Forecast
from nf_timexer.outputs.dependence import USUAL_STEPS, Dependence, clocks
from nf_timexer.training.check import Check

# The windows that are forecast: so many for each step of the fit, and no fewer than the least.
WINDOWS_A_STEP, LEAST_WINDOWS = 0.5, 192
# They are spread over at least this many cutoffs, which together have this many steps.
LEAST_CUTOFFS, LEAST_POINTS = 8, 96
LEAST_SERIES, MOST_SERIES, MOST_STEPS = 8, 256, 64
MOST_FACTORS, MOST_GROUPS, MOST_SHARED = 8, 3, 0.995
# Errors are ranked among this many quantiles, so that no outlier has a score beyond 2.2.
RANKS = 32
# The defaults count as much as this many held-out rows, or windows, of one series.
PRIOR_ROWS, PRIOR_WINDOWS = 5, 0.25


def error_dependence(check: Check) -> Dependence | None:
    """None if the held-out rows are too few to tell."""
    backtest, dates = _windows_at_common_dates(check)
    if not backtest:
        return None
    with runtime.evaluation_mode(check.predictor):
        forecast = check.predictor.forecast(check.panel, backtest.cutoffs, None, check.regressions)
    h, series = forecast.h, np.unique(backtest.cutoffs.series)
    steps = _spread(np.arange(h), MOST_STEPS)
    # Both are `series cutoffs steps`.
    scores, information = found = np.zeros((2, len(series), dates.max() + 1, len(steps)))
    found[:, series.searchsorted(backtest.cutoffs.series), dates[:, None]] = _normal_scores(
        forecast, backtest, steps
    )
    usable = _spread(np.flatnonzero(information.sum((1, 2)) > 2), MOST_SERIES)
    if not len(usable):
        return None
    series, scores, information = series[usable], scores[usable], information[usable]
    sizes = np.square(scores).sum((1, 2)) / information.sum((1, 2))
    scores = scores / np.sqrt(sizes.clip(1e-6))[:, None, None]

    rows, table = min(check.rows, scores[0].size), check.panel.table
    trust = 1 / (PRIOR_ROWS / rows + PRIOR_WINDOWS * h / rows)
    products, counts = (np.einsum("nds,ndt->st", x, x) for x in (scores, information))
    overall = _step_shares(products, counts, steps, USUAL_STEPS, trust * math.sqrt(len(series)))
    if len(series) == 1:
        return Dependence(_plain(overall), _plain(overall))

    static = {name: values[series] for name, values in table.static.items()}
    loadings, groups, correlation = _across_series(scores, information, static, rows)
    shared = _step_shares(
        np.einsum("nds,ndt->st", scores, np.tensordot(correlation, scores, 1)),
        np.einsum("nds,ndt->st", information, np.tensordot(correlation**2, information, 1)),
        steps,
        overall,
        trust,
    )
    share = np.square(loadings).sum(1).mean() + sum(groups.values())
    own = (overall - share * shared).clip(0)
    own = _step_shares(
        (products - share * counts * np.tensordot(shared, _kernels(steps), 1)) / (1 - share),
        counts,
        steps,
        overall,
        trust * len(series) * (1 - share) ** 2,
    )
    ids = [] if table.ids is None else table.ids[series].astype(str)
    return Dependence(
        _plain(shared),
        _plain(own),
        _plain(loadings.mean(0)),
        dict(zip(ids, map(_plain, loadings), strict=False)),
        tuple(zip(groups, _plain(np.array(list(groups.values()))), strict=True)),
    )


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
    which, dates = usable.nonzero()
    cutoffs = Cutoffs(series[which, None], rows[usable][:, None])
    backtest = Backtest(panel, cutoffs, int(scored.min()) - 1) if usable.any() else own
    if backtest is own:
        return own, np.arange(len(own))
    return backtest, dates[np.isin(cutoffs.rows[:, 0], backtest.cutoffs.rows)]


def _spread(values: np.ndarray, count: int) -> np.ndarray:
    """Up to `count` of them, evenly spaced."""
    return values[np.linspace(0, len(values) - 1, min(count, len(values))).round().astype(int)]


def _normal_scores(forecast: Forecast, backtest: Backtest, steps: np.ndarray) -> np.ndarray:
    """`2 B N steps`: each error's expected normal score, and the variance that this should have.

    The variance is below 1 where the least value has a mass, and 0 for a shop that is closed.
    """
    actual, seen = backtest.actual.numpy()[..., steps], backtest.weight.numpy()[..., steps] > 0
    if not forecast.readout.gives_quantiles:
        errors, series = (actual - forecast.point[..., steps]) * seen, backtest.cutoffs.series
        counts, sizes = (
            np.bincount(series.ravel(), x.sum(-1).ravel()) for x in (seen, abs(errors))
        )
        errors /= (sizes / counts.clip(1)).clip(1e-30)[series, None]
        errors /= (abs(errors).sum((0, 1)) / seen.sum((0, 1)).clip(1)).clip(1e-30)
        return np.stack([errors.clip(-2.7, 2.7), errors != 0])
    levels = (np.arange(RANKS) + 0.5) / RANKS
    quantiles = forecast.quantiles(levels.tolist())[:, :, steps]
    scores = ndtri(((quantiles < actual[..., None]).sum(-1) + 0.5) / (RANKS + 1))
    ties = (quantiles == quantiles[..., :1]).sum(-1)
    mass = (ties - 0.5) / RANKS
    edge, seen = ndtri(mass), seen & (ties < RANKS)
    scores = np.where(actual <= quantiles[..., 0], -norm.pdf(edge) / mass, scores)
    information = norm.pdf(edge) ** 2 / mass + 1 - mass + edge * norm.pdf(edge)
    return np.stack([scores, information]) * seen


def _kernels(steps: np.ndarray) -> np.ndarray:
    """`kinds steps steps`: the correlations of each kind of path."""
    times = clocks(steps)
    return np.exp(-abs(times[:, :, None] - times[:, None]))


def _step_shares(
    products: np.ndarray, counts: np.ndarray, steps: np.ndarray, prior: np.ndarray, trust: float
) -> np.ndarray:
    """The mixture whose correlations are nearest `products / counts`, with the weight `trust`."""
    pairs = (counts > 1e-9) & ~np.eye(len(steps), dtype=bool)
    if not pairs.any():
        return prior
    weights = np.sqrt(counts[pairs])
    variance = max(np.trace(products) / np.trace(counts), 1e-3)
    lasting = nnls((_kernels(steps)[1:, pairs] * weights).T, products[pairs] / weights / variance)[
        0
    ]
    shares = np.append(max(1 - lasting.sum(), 0), lasting)
    return (trust * shares / shares.sum() + prior) / (trust + 1)


def _across_series(
    scores: np.ndarray, information: np.ndarray, static: dict[str, np.ndarray], rows: int
) -> tuple[np.ndarray, dict[str, float], np.ndarray]:
    """The loadings, the groups' shares, and the correlations that they give, less the diagonal.

    Correlations are shrunk to what the groups explain, as far as the halves of the held-out rows
    disagree about them. So their mean stays as it was measured, and a large total depends on that.
    """
    count, half = len(scores), scores.shape[1] // 2

    def products(values: np.ndarray) -> np.ndarray:
        return np.tensordot(values, values, ([1, 2], [1, 2]))

    weights = products(information) * ~np.eye(count, dtype=bool)
    measured = (products(scores) / weights.clip(1)).clip(-1, 1) * (weights > 0)
    same = {name: values[:, None] == values for name, values in static.items()}
    level, groups = _group_shares(measured, weights, same, rows)
    grouped = sum((share * same[name] for name, share in groups.items()), np.zeros((count, count)))
    rest = (measured - level - grouped) * (weights > 0)

    overlap = max(scores[0].size / rows, 1)
    noise = (1 - measured**2) ** 2 * overlap / weights.clip(1)
    if half:
        early, late = (
            products(scores[:, part]) / products(information[:, part]).clip(1)
            for part in (slice(half), slice(half, None))
        )
        noise = np.maximum(noise, np.average((early - late) ** 2 / 4, weights=weights + 1e-12))
    kept = max(1 - (weights * noise).sum() / max((weights * rest**2).sum(), 1e-12), 0)
    loadings = _factors(level + kept * rest, MOST_SHARED - sum(groups.values()))
    return loadings, groups, (loadings @ loadings.T + grouped) * ~np.eye(count, dtype=bool)


def _group_shares(
    measured: np.ndarray, weights: np.ndarray, same: dict[str, np.ndarray], rows: int
) -> tuple[float, dict[str, float]]:
    """The correlation of any two series, and what each static covariate clearly adds to it."""
    pairs = np.triu(weights > 0)
    if not pairs.any():
        return Dependence().usual_loadings[0] ** 2, {}
    roots = np.sqrt(weights[pairs])
    names = [name for name, is_same in same.items() if 0 < is_same[pairs].mean() < 1]
    while True:
        design = np.stack([roots, *(roots * same[name][pairs] for name in names)], 1)
        level, *shares = nnls(design, roots * measured[pairs])[0]
        errors = [max(3 / math.sqrt(rows * same[name][pairs].sum()), 0.01) for name in names]
        ratios = np.divide(shares, errors)
        if len(names) <= MOST_GROUPS and (ratios > 1).all():
            excess = max((level + sum(shares)) / MOST_SHARED, 1)
            return level / excess, dict(zip(names, np.divide(shares, excess), strict=True))
        names.pop(int(ratios.argmin()))


def _factors(correlation: np.ndarray, most: float) -> np.ndarray:
    """`series factors`, by principal axis factoring. No series has more variance than `most`."""
    correlation = correlation.copy()
    np.fill_diagonal(correlation, 0)
    variances = abs(correlation).max(1)
    for _ in range(8):
        np.fill_diagonal(correlation, variances)
        values, vectors = (x[..., ::-1] for x in np.linalg.eigh(correlation))
        count = np.clip((values > 0.02 * values[0]).sum(), 1, MOST_FACTORS)
        loadings = vectors[:, :count] * np.sqrt(values[:count].clip(0))
        variances = np.square(loadings).sum(1).clip(1e-12)
        loadings *= np.sqrt((max(most, 0) / variances).clip(max=1))[:, None]
        variances = variances.clip(max=most)
    return loadings * np.where(loadings.sum(0) < 0, -1, 1)


def _plain(values: np.ndarray) -> tuple[float, ...]:
    return tuple(values.round(4).tolist())
