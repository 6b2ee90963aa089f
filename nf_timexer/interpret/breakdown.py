"""`contributions` and its result."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd
from utilsforecast.compat import pl_DataFrame

from nf_timexer.core.forecasting import check_levels
from nf_timexer.core.levels import Levels
from nf_timexer.core.lineup import Lineup
from nf_timexer.core.outlook import Outlook
from nf_timexer.frames.slicing import ids_of, times_of
from nf_timexer.inference.components import own_name, peeled
from nf_timexer.interpret.choice import chosen_model

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# A plot shows this many horizons of history.
HORIZONS_SHOWN = 3


@dataclass(frozen=True)
class Breakdown:
    """The forecast of every series, and its parts."""

    model: str
    outlook: Outlook
    parts: dict[str, np.ndarray]  # each `series h`, with the baseline first
    covariates: list[str]
    bounds: np.ndarray  # `series h quantiles`


class Explained:
    """What a frame of contributions offers besides its rows."""

    breakdown: Breakdown

    def ranking(self) -> Any:
        """The covariates by their mean absolute contribution over all series, largest first.

        `contribution` is in the target's unit. `share` is its part of the covariates' total.
        """
        breakdown = self.breakdown
        sizes = np.array([np.abs(breakdown.parts[name]).mean() for name in breakdown.covariates])
        order = np.argsort(-sizes, kind="stable")
        columns = {
            "component": pd.Index(breakdown.covariates).take(order),
            "contribution": sizes[order],
            "share": sizes[order] / (sizes.sum() or 1),
        }
        return replace(breakdown.outlook.style, id_type=None).frame(columns)

    def plot(self, unique_id: Any = None) -> "Figure":
        """One series' forecast and interval, above its components. By default the first series."""
        from nf_timexer.interpret import plots  # pyplot is slow to import

        breakdown, table = self.breakdown, self.breakdown.outlook.forecasts.table
        ids = ids_of(table)
        if unique_id is not None and unique_id not in ids:
            raise ValueError(f"{unique_id!r} is not among the series, such as {ids[:5].tolist()}.")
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
    """A pandas frame of id, time, `component` and `contribution`, with `plot` and `ranking`."""

    _metadata: ClassVar[list[str]] = ["breakdown"]


class PolarsContributions(Explained, pl_DataFrame):
    """The same for polars."""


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
    """What each cause adds to a forecast, in the target's unit. The components add up to it.

    A covariate's contribution is the change from its usual value: the one that it had at least
    half of the time, as a promotion flag has 0, or else its mean. `calendar` is the daily, weekly
    and yearly shape, and `baseline` is the level and trend that remain.

    Args:
        nf: A fitted or loaded `NeuralForecast`.
        df: As in `nf.predict`.
        static_df: As in `nf.predict`.
        futr_df: As in `nf.predict`.
        level: The intervals to plot. By default 80%, if the model gives intervals.
        quantiles: In place of `level`.
        h: As in `nf.predict`.
        same_dates: As in `nf.predict`.
        model: The name of the model's forecast column, if `nf` has several models of this package.

    Returns:
        A frame in the library of the data, with a row for each id, time and component. Its `plot`
        draws one series, and its `ranking` orders the covariates.
    """
    member, forecaster = chosen_model(nf, model)
    lineup, state, levels = Lineup([member.model]), nf.state, Levels.read(level, quantiles)
    check_levels(lineup, levels, state.conformal is not None)
    if not levels and member.gives_quantiles:
        levels = Levels.read([80], None)
    outlook = Outlook.read(nf, (df, static_df, futr_df), h, same_dates, with_new_ids=False)
    forecasts, layout = outlook.forecasts, forecaster.plan.layout
    table, windows = forecasts.table, forecasts.windows

    names, stages = zip(
        *peeled(forecaster.ready_predictor(forecasts.scaled), forecasts.scaled, windows.h),
        strict=True,
    )
    in_own_unit = [forecasts.state.scalers.unscale(table, x, windows.series) for x in stages]
    whole = forecasts.with_quantiles(member, levels.quantiles) if levels else forecasts.of(member)
    changes = -np.diff([whole[..., 0], *in_own_unit], axis=0, append=0)
    names, covariates = (*names, own_name("baseline", layout)), layout.temporal + layout.static
    order = [*reversed(names[len(covariates) :]), *covariates]
    parts = {name: changes[names.index(name)].astype(whole.dtype) for name in order}

    rows = windows.horizons(table).repeat(len(parts))
    frame = outlook.style.frame(
        {
            outlook.style.keys.id: ids_of(table).take(
                windows.series.repeat(windows.h * len(parts))
            ),
            outlook.style.keys.time: times_of(table).take(rows),
            "component": pd.Index(order).take(np.arange(len(rows)) % len(parts)),
            "contribution": np.stack(list(parts.values()), -1).ravel(),
        }
    )
    result = (PolarsContributions if outlook.style.polars else Contributions)(frame)
    bounds = whole[..., 1 : 1 + len(levels.quantiles)]
    result.breakdown = Breakdown(member.name, outlook, parts, covariates, bounds)
    return result
