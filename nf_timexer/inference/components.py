"""Takes a forecast apart, by switching off one cause after another."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import torch

from nf_timexer.data import windows
from nf_timexer.data.layout import Layout
from nf_timexer.data.panel import Panel
from nf_timexer.data.table import Table
from nf_timexer.inference.predictor import Predictor
from nf_timexer.inference.regressions import Regressions


def point_forecasts_without(
    predictor: Predictor, table: Table, h: int
) -> Iterator[tuple[str, np.ndarray]]:
    """Each cause's name, and the point forecast (`series h`) once it and those before it are off.

    The forecast is of each series' last `h` rows. What the last cause leaves is the baseline.
    """
    layout = predictor.plan.layout
    panel, cutoffs = Panel(table, layout), windows.rolling(table, np.array([h]), layout.joint)
    ahead = ~table.training_rows(h)

    def point() -> np.ndarray:
        return predictor.forecast(panel, cutoffs, h).point.reshape(-1, h)

    rest = None
    for name, values in zip(layout.temporal, panel.values[1:], strict=False):
        usual = np.nan if name in layout.categories else _usual(panel, values, ahead)
        # A future covariate keeps its history, from which each series' response to it is learnt.
        np.copyto(values, usual, where=ahead if name in layout.futr_columns else ~np.isnan(values))
        yield name, (rest := point())
    for name, values in zip(layout.static, panel.static.T, strict=True):
        values[:] = np.nan
        yield name, (rest := point())
    if layout.calendar.holidays:
        panel.steps_without_holidays = h
        yield own_name("holidays", layout), (rest := point())
    rest = point() if rest is None else rest
    plan, allow_negative = predictor.plan, predictor.config.allow_negative
    seasonal, plain = (
        Regressions()
        .of(panel, plan, allow_negative, cutoffs, h, seasons)
        .quantiles(torch.tensor([0.5]))
        for seasons in (True, False)
    )
    yield (
        own_name("calendar", layout),
        (rest - (seasonal - plain).view(-1, h).numpy()).astype(rest.dtype),
    )


def own_name(name: str, layout: Layout) -> str:
    """Of a component that is no covariate, told apart from any that is."""
    return f"{name} (built in)" if name in layout.temporal + layout.static else name


def _usual(panel: Panel, values: np.ndarray, ahead: np.ndarray) -> np.ndarray:
    """For each row, its series' value in at least half of the past, or else the past's mean."""
    series = panel.per_row(np.arange(len(panel)))
    past = pd.Series(np.where(ahead, np.nan, values))
    groups = past.groupby(series)
    middle = groups.quantile(0.5, interpolation="lower").to_numpy()
    prevails = 2 * np.bincount(series, past == middle[series]) >= groups.count().to_numpy()
    return np.where(prevails, middle, groups.mean())[series]
