"""Takes a forecast apart, by switching off one cause after another."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import torch

from nf_timexer.data import windows
from nf_timexer.data.panel import Panel
from nf_timexer.data.table import Table
from nf_timexer.inference.ensemble import regression_quantiles
from nf_timexer.inference.forecasts import forecast_panel
from nf_timexer.inference.predictor import Predictor


def peeled(predictor: Predictor, table: Table, h: int) -> Iterator[tuple[str, np.ndarray]]:
    """The point forecast (`series h`) of each series' last `h` rows, as each cause is switched off.

    Each comes with the name of the next cause to go, and the last one is the baseline.
    """
    layout = predictor.plan.layout
    panel, cutoffs = Panel(table, layout), windows.rolling(table, np.array([h]), layout.joint)
    ahead = ~table.training_rows(h)

    def named(name: str) -> str:
        return f"{name} (built in)" if name in layout.temporal + layout.static else name

    def point() -> np.ndarray:
        return forecast_panel(predictor, panel, cutoffs, [0.5], h)[..., 0].reshape(-1, h)

    for name, values in zip(layout.temporal, panel.values[1:], strict=False):
        yield name, point()
        usual = np.nan if name in layout.categories else _usual(panel, values, ahead)
        # A future covariate keeps its history, from which each series' response to it is learnt.
        np.copyto(values, usual, where=ahead if name in layout.futr_columns else ~np.isnan(values))
    for name, values in zip(layout.static, panel.static.T, strict=True):
        yield name, point()
        values[:] = np.nan
    if layout.calendar.holidays:
        yield named("holidays"), point()
        panel.steps_without_holidays = h
    yield named("calendar"), (ordinary := point())
    with torch.inference_mode():
        seasonal, plain = (
            regression_quantiles(predictor, panel, cutoffs, [0.5], h, seasons).view(-1, h).numpy()
            for seasons in (True, False)
        )
    yield named("baseline"), (ordinary - np.nan_to_num(seasonal - plain)).astype(ordinary.dtype)


def _usual(panel: Panel, values: np.ndarray, ahead: np.ndarray) -> np.ndarray:
    """For each row, its series' value in at least half of the past, or else the past's mean."""
    series = panel.per_row(np.arange(len(panel)))
    past = pd.Series(np.where(ahead, np.nan, values))
    groups = past.groupby(series)
    middle = groups.quantile(0.5, interpolation="lower").to_numpy()
    prevails = 2 * np.bincount(series, past == middle[series]) >= groups.count().to_numpy()
    return np.where(prevails, middle, groups.mean())[series]
