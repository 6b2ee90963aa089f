"""Takes a forecast apart, by switching off one cause after another."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
import torch

from nf_timexer.data import windows
from nf_timexer.data.layout import Layout
from nf_timexer.data.panel import Panel
from nf_timexer.data.table import Cutoffs, Table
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
        usual = np.nan if name in layout.categories else _usual(panel, name, values, ahead)
        # A future covariate keeps its history, from which each series' response to it is learnt.
        np.copyto(values, usual, where=ahead if name in layout.futr_columns else ~np.isnan(values))
        yield name, (rest := point())
    for name, values in zip(layout.static, panel.static.T, strict=True):
        values[:] = np.nan
        yield name, (rest := point())
    for number, name in _holidays_among(panel, np.flatnonzero(ahead)):
        panel.remove_holiday(number, ahead)
        yield own_name(name, layout), (rest := point())
    rest = point() if rest is None else rest
    # A `history_size` has both solved at the cutoff itself.
    config = replace(predictor.config, history_size=layout.history or None)
    seasonal, plain = (
        Regressions()
        .of(panel, predictor.plan, config, cutoffs, h, seasons)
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


def _holidays_among(panel: Panel, rows: np.ndarray) -> list[tuple[int, str]]:
    """The number and the name of each that falls on or beside these rows."""
    if not (holidays := panel.layout.calendar.holidays):
        return []
    counts, numbers = np.split(panel.holidays(rows, np.zeros(len(rows), bool)), 2)
    names = ["other holidays", *holidays.names]
    return [(x, names[x]) for x in np.unique(numbers[counts > 0]).astype(int).tolist()]


def _usual(panel: Panel, name: str, values: np.ndarray, ahead: np.ndarray) -> np.ndarray:
    """For each row, its series' recent value. A flag has the value that it had most of the time."""
    series, past = panel.per_row(np.arange(len(panel))), pd.Series(np.where(ahead, np.nan, values))
    groups = past.groupby(series)
    middle = groups.quantile(0.5, interpolation="lower").to_numpy()
    firsts = panel.ends - np.add.reduceat(ahead, panel.starts, dtype=np.int64)
    recent = panel.recent_values(name, Cutoffs(np.arange(len(panel))[:, None], firsts[:, None]))
    is_flag = (np.bincount(series, past.isin([0, 1])) == groups.count()) | np.isnan(recent[:, 0])
    return np.where(is_flag, middle, recent[:, 0])[series]
