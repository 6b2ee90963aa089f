"""The next `h` steps of every series, as `predict` and its like ask for them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nf_timexer.config import checks
from nf_timexer.core import inputs
from nf_timexer.core.forecasting import Forecasts
from nf_timexer.core.lineup import Lineup
from nf_timexer.core.state import State
from nf_timexer.core.windows import Columns, Windows
from nf_timexer.frames.history import absent_steps, future_rows, own
from nf_timexer.frames.reading import Style
from nf_timexer.frames.slicing import ids_of, times_of


def horizon(lineup: Lineup, h: int | None) -> int:
    h = lineup.h if h is None else h
    checks.whole(lineup.h, h=h)
    lineup.check(h=h)
    return h


@dataclass(frozen=True)
class Outlook:
    forecasts: Forecasts
    style: Style

    @classmethod
    def read(
        cls,
        lineup: Lineup,
        state: State,
        freq: Any,
        frames: tuple[Any, Any, Any],
        h: int | None,
        options: Mapping[str, Any],
    ) -> "Outlook":
        """`frames` are `df`, `static_df` and `futr_df`."""
        (df, static_df, futr_df), h = frames, horizon(lineup, h)
        style = state.style if df is None else Style.of(df, state.style.keys)
        reader = inputs.reader_for(lineup, state, freq, style)
        table = inputs.read_history(reader, state, df, static_df)
        if df is not None:
            table = own(table)
            state = replace(state, scalers=state.scalers.for_other_series(table, table.lengths))
        table = reader.with_horizon(table, reader.plan(table, futr_df), h)
        forecasts = Forecasts(state, table, Windows.at_end(table, h), options)
        forecasts.warn_of_little_history(lineup)
        return cls(forecasts, style)

    def frame(self, columns: Columns, paths: int | None = None) -> Any:
        """A row for each series and step. With `paths`, the columns have those on a first axis."""
        table, windows = self.forecasts.table, self.forecasts.windows
        series, rows = windows.series.repeat(windows.h), windows.horizons(table).ravel()
        numbers = {} if paths is None else {"sample_id": np.arange(paths).repeat(len(rows))}
        return self.style.frame(
            {
                self.style.keys.id: ids_of(table).take(np.tile(series, paths or 1)),
                self.style.keys.time: times_of(table).take(np.tile(rows, paths or 1)),
                **numbers,
                **{name: values.ravel() for name, values in columns.items()},
            }
        )


def missing_future(
    lineup: Lineup, state: State, freq: Any, df: Any, futr_df: Any, h: int | None
) -> Any:
    """The ids and times of the next `h` steps, less those that `futr_df` has."""
    h = lineup.h if h is None else h
    checks.whole(h=h)
    style = state.style if df is None else Style.of(df, state.style.keys)
    reader = inputs.reader_for(lineup, state, freq, style)
    reader = replace(reader, future=(), historic=(), static=())
    table = inputs.read_history(reader, state, df, None)
    absent = np.ones((len(table), h), bool)
    if (plan := reader.plan(table, futr_df)) is not None:
        absent = absent_steps(table, *reader.placed(table, plan), h)
    rows = future_rows(table, absent)
    return style.frame({style.keys.id: rows.ids[rows.series], style.keys.time: rows.times})
