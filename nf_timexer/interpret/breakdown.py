"""`contributions` and its result."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from utilsforecast.compat import pl_DataFrame

from nf_timexer.core.forecasting import check_levels
from nf_timexer.core.levels import Levels
from nf_timexer.core.model_list import ModelList
from nf_timexer.core.request import ForecastRequest
from nf_timexer.frames.slicing import ids_of, times_of
from nf_timexer.inference.components import own_name, point_forecasts_without
from nf_timexer.interpret.choice import chosen_model

# A plot shows this many horizons of history.
HORIZONS_SHOWN = 3


@dataclass(frozen=True)
class Breakdown:
    """The forecast of every series, and its parts."""

    model: str
    request: ForecastRequest
    parts: dict[str, np.ndarray]  # each `series h`, with the baseline first
    covariates: list[str]
    bounds: np.ndarray  # `series h quantiles`


class Explained:
    """The methods that a frame of contributions has in both pandas and polars."""

    breakdown: Breakdown

    def ranking(self) -> Any:
        """Rank the covariates by how much they move the forecast, over all series and steps.

        The baseline, the calendar and the built-in holidays are not ranked.

        Returns:
            A frame with a row for each covariate, largest first. `component` is its name,
                `contribution` is its mean absolute contribution in the target's unit, and `share`
                is that as a fraction of the total over all covariates.
        """
        breakdown = self.breakdown
        sizes = np.array([np.abs(breakdown.parts[name]).mean() for name in breakdown.covariates])
        order = np.argsort(-sizes, kind="stable")
        columns = {
            "component": pd.Index(breakdown.covariates).take(order),
            "contribution": sizes[order],
            "share": sizes[order] / (sizes.sum() or 1),
        }
        return replace(breakdown.request.schema, id_type=None).frame(columns)

    def plot(self, unique_id: Any = None) -> Figure:
        """Draw one series' history, forecast and interval, above bars of its contributions.

        The eight largest components are drawn one by one, and the rest as their sum.

        Args:
            unique_id: The id of the series to draw. By default it is the first.

        Returns:
            The Matplotlib figure. A notebook shows it, and its `savefig` writes it to a file.
        """
        from nf_timexer.interpret import plots  # pyplot is slow to import

        breakdown, table = self.breakdown, self.breakdown.request.forecasts.table
        ids = ids_of(table)
        if unique_id is not None and unique_id not in ids:
            raise ValueError(
                f"{unique_id!r} is not among the series. Pass one of their ids, such as "
                f"{ids[:5].tolist()}."
            )
        series = 0 if unique_id is None else ids.get_loc(unique_id)
        parts = pd.DataFrame({name: values[series] for name, values in breakdown.parts.items()})
        start, stop = table.indptr[series : series + 2]
        rows = slice(max(start, stop - (1 + HORIZONS_SHOWN) * len(parts)), stop)
        target = pd.Series(
            table.columns[table.target][rows], times_of(table)[rows], name=table.target
        )
        parts.index = target.index[-len(parts) :]
        return plots.components(
            f"{breakdown.model}: {ids[series]}", target, parts, breakdown.bounds[series]
        )


class Contributions(Explained, pd.DataFrame):
    """The pandas frame that `contributions` returns, with a row for each id, time and component.

    Its columns are the id, the time, `component` and `contribution`. It also has the methods `plot`
    and `ranking`. Call them on the frame as it was returned, because a slice of it is an ordinary
    frame.
    """

    _metadata: ClassVar[list[str]] = ["breakdown"]


class PolarsContributions(Explained, pl_DataFrame):
    """The polars frame that `contributions` returns. It has the same columns and methods."""


def contributions(
    nf: Any,
    df: Any = None,
    static_df: Any = None,
    futr_df: Any = None,
    *,
    level: Sequence[float] | None = None,
    quantiles: Sequence[float] | None = None,
    h: int | None = None,
    same_dates: bool = False,
    model: str | None = None,
) -> Any:
    """Split a forecast into a baseline and the effects of the calendar and each covariate.

    The contributions are in the target's unit, and at each time they add up to the point forecast.
    They come from switching off one cause after another and forecasting again, in this order:

    - A future or historic covariate is set to its usual value. That is its median over the last
      28 rows, so an ordinary price contributes nothing. A flag of 0 and 1 is set to its more
      frequent value, and a categorical covariate to unknown.
    - A static covariate is set to unknown.
    - Each holiday in or beside the horizon, under its own name, becomes an ordinary day.
    - `calendar` is the daily, weekly and yearly pattern that the regression finds.
    - `baseline` is the level and trend that remain.

    Where two effects multiply, as a discount and a holiday may, the one that is switched off first
    gets their joint part. A contribution shows what the model has learnt from the history, which
    need not be cause and effect. Ids without any history are left out, with a warning.

    Args:
        nf: A fitted or loaded `NeuralForecast` that holds a model of this package.
        df: The history to forecast from. By default it is the data that `nf` stores.
        static_df: The static covariates of new series, or changed values for known ones.
        futr_df: The future covariates over the horizon, as in `nf.predict`.
        level: The coverage in percent of the intervals that `plot` draws. By default it is 80, if
            the model gives intervals.
        quantiles: The quantiles that bound the plotted intervals, in place of `level`.
        h: A horizon longer than the one the model was trained for, as in `nf.predict`.
        same_dates: Whether to forecast all series from the end of the one that ends last.
        model: The name of the model to explain, which is that of its forecast column. It is needed
            only if `nf` holds several models of this package.

    Returns:
        A pandas or polars frame, like the data, with the id, the time, the `component` and its
            `contribution`. Its `plot` method draws one series, and its `ranking` method orders the
            covariates by their effect.
    """
    entry, forecaster = chosen_model(nf, model)
    models, state, levels = ModelList([entry.model]), nf.state, Levels.read(level, quantiles)
    check_levels(models, levels, state.conformal is not None)
    if not levels and entry.gives_quantiles:
        levels = Levels.read([80], None)
    request = ForecastRequest.read(nf, (df, static_df, futr_df), h, same_dates, with_new_ids=False)
    forecasts, layout = request.forecasts, forecaster.plan.layout
    table, windows = forecasts.table, forecasts.windows

    stages: Any = 0
    for weight, each in forecaster.members:
        predictor = each.ready_predictor(forecasts.scaled)
        names, own = zip(
            *point_forecasts_without(predictor, forecasts.scaled, windows.h), strict=True
        )
        stages = stages + weight * np.stack(own)
    in_own_unit = [forecasts.state.scalers.unscale(table, x, windows.series) for x in stages]
    whole = forecasts.with_quantiles(entry, levels.quantiles) if levels else forecasts.of(entry)
    changes = -np.diff([whole[..., 0], *in_own_unit], axis=0, append=0)
    names, covariates = (*names, own_name("baseline", layout)), layout.temporal + layout.static
    order = [*reversed(names[len(covariates) :]), *covariates]
    parts = {name: changes[names.index(name)].astype(whole.dtype) for name in order}

    rows = windows.horizons(table).repeat(len(parts))
    frame = request.schema.frame(
        {
            request.schema.keys.id: ids_of(table).take(
                windows.series.repeat(windows.h * len(parts))
            ),
            request.schema.keys.time: times_of(table).take(rows),
            "component": pd.Index(order).take(np.arange(len(rows)) % len(parts)),
            "contribution": np.stack(list(parts.values()), -1).ravel(),
        }
    )
    result = (PolarsContributions if request.schema.polars else Contributions)(frame)
    bounds = whole[..., 1 : 1 + len(levels.quantiles)]
    result.breakdown = Breakdown(entry.name, request, parts, covariates, bounds)
    return result
