"""`attention_maps` and its result."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from utilsforecast.compat import pl

from nf_timexer.config import checks
from nf_timexer.core.backtesting import rows_after
from nf_timexer.core.request import ForecastRequest
from nf_timexer.data.table import Table
from nf_timexer.frames.columns import plain
from nf_timexer.frames.frequency import advance
from nf_timexer.frames.slicing import ids_of, times_of
from nf_timexer.interpret import tables
from nf_timexer.interpret.choice import chosen_model
from nf_timexer.interpret.recording import record
from nf_timexer.layers.encoder import EncoderSize

MAX_ROWS = 50_000_000


@dataclass(frozen=True, repr=False)
class AttentionMaps:
    """The attention weights and gates that `attention_maps` returns, with plots of them.

    The frames are pandas or polars, like the data, and one that does not apply to the model is
    empty. Attention shows where the network looked, which is not always what moved the forecast.
    Use `contributions` to rank covariates.

    Attributes:
        model: The name of the model.
        covariates: For TimeXer, how much its global token attends to each covariate, with the
            target counted as one. The columns are the id, `layer`, `head`, `covariate` and
            `weight`, and the weights sum to 1 over `covariate`.
        patches: How much each patch (`query`) attends to each other patch (`key`). The columns are
            the id, `layer`, `head`, `query`, `key`, `query_start`, `key_start` and `weight`, and
            the weights sum to 1 over `key`. A patch is named by its first step, so `-24` starts 24
            steps before the forecast; `global` is TimeXer's global token. The start times are those
            of the latest cutoff.
        series: For a joint model, how much each series attends to each `source` series. The columns
            are the id, `layer`, `head`, `source` and `weight`, and the weights sum to 1 over
            `source`.
        gates: For Gateformer and joint PatchTSTx, how each gate mixes its two inputs. The columns
            are the id, `gate` and `weight`. The `embedding` gate is the weight of the whole-window
            embedding against that of the patches. The `variate` gate is the weight of a series' own
            embedding against what it took from the other series.
    """

    model: str
    covariates: Any
    patches: Any
    series: Any
    gates: Any

    def __repr__(self) -> str:
        sizes = ", ".join(f"{name}: {len(frame):,} rows" for name, frame in self.frames().items())
        return f"AttentionMaps({self.model}; {sizes})"

    def frames(self) -> dict[str, Any]:
        """Collect the frames that apply to this model.

        Returns:
            A dict of those frames among `covariates`, `patches`, `series` and `gates` that are not
                empty, by name.
        """
        names = ("covariates", "patches", "series", "gates")
        return {name: getattr(self, name) for name in names if len(getattr(self, name))}

    def plot(self) -> Figure:
        """Draw a panel for each frame that is not empty, averaged over layers and heads.

        Returns:
            The Matplotlib figure.
        """
        return _plots().overview(self.model, self.frames())

    def plot_covariates(
        self, ax: Axes | None = None, *, layer: int | None = None, head: int | None = None
    ) -> Figure:
        """Draw bars for the 20 covariates with the most attention, averaged over the series.

        Args:
            ax: The Matplotlib axes to draw on. By default a new figure is made.
            layer: The layer to show, counted from 0. By default the layers are averaged.
            head: The attention head to show, counted from 0. By default the heads are averaged.

        Returns:
            The Matplotlib figure.
        """
        return self._plot("covariates", ax, layer=layer, head=head)

    def plot_patches(
        self, ax: Axes | None = None, *, layer: int | None = None, head: int | None = None
    ) -> Figure:
        """Draw a heat map of the attention between patches, averaged over the series.

        Args:
            ax: The Matplotlib axes to draw on. By default a new figure is made.
            layer: The layer to show, counted from 0. By default the layers are averaged.
            head: The attention head to show, counted from 0. By default the heads are averaged.

        Returns:
            The Matplotlib figure.
        """
        return self._plot("patches", ax, layer=layer, head=head)

    def plot_series(
        self, ax: Axes | None = None, *, layer: int | None = None, head: int | None = None
    ) -> Figure:
        """Draw a heat map of the attention between the series of a joint model.

        Args:
            ax: The Matplotlib axes to draw on. By default a new figure is made.
            layer: The layer to show, counted from 0. By default the layers are averaged.
            head: The attention head to show, counted from 0. By default the heads are averaged.

        Returns:
            The Matplotlib figure.
        """
        return self._plot("series", ax, layer=layer, head=head)

    def plot_gates(self, ax: Axes | None = None) -> Figure:
        """Draw the weight of each gate for each series.

        Args:
            ax: The Matplotlib axes to draw on. By default a new figure is made.

        Returns:
            The Matplotlib figure.
        """
        return self._plot("gates", ax)

    def _plot(self, name: str, ax: Axes | None, **picked: int | None) -> Figure:
        if name not in (frames := self.frames()):
            raise ValueError(
                f"{self.model} has no map of {name}. Plot one of those that it has: {list(frames)}."
            )
        return _plots().single(
            name, frames[name], ax, {k: v for k, v in picked.items() if v is not None}
        )


def _plots() -> Any:
    from nf_timexer.interpret import plots  # pyplot is slow to import

    return plots


def attention_maps(
    nf: Any,
    df: Any = None,
    static_df: Any = None,
    futr_df: Any = None,
    *,
    model: str | None = None,
    ids: Sequence[Any] | None = None,
    cutoffs: int | Sequence[Any] = 1,
    same_dates: bool = False,
) -> AttentionMaps:
    """Record where a model's network looks when it forecasts.

    Args:
        nf: A fitted or loaded `NeuralForecast` that holds a model of this package.
        df: The history to forecast from. By default it is the data that `nf` stores.
        static_df: The static covariates of new series, or changed values for known ones.
        futr_df: The future covariates over the horizon, as in `nf.predict`.
        model: The name of the model to explain, which is that of its forecast column. It is needed
            only if `nf` holds several models of this package.
        ids: The ids of the series to report. By default all are reported.
        cutoffs: The forecasts to average over. A number takes that many, from the one that
            `nf.predict` makes backwards, `h` steps apart. A list gives the last observed time of
            each.
        same_dates: Whether to forecast all series from the end of the one that ends last.

    Returns:
        An `AttentionMaps`, which holds the weights as frames and can plot them.

    Raises:
        ValueError: An id or a cutoff is not in the data, or the frames would have more than 50
            million rows.
    """
    entry, forecaster = chosen_model(nf, model)
    request = ForecastRequest.read(
        nf, (df, static_df, futr_df), None, same_dates, with_new_ids=False
    )
    table, h = request.forecasts.scaled, forecaster.h
    all_ids = plain(ids_of(table)).rename(nf.id_col)
    chosen = all_ids.get_indexer(all_ids if ids is None else checks.list_of("ids", "ids", ids))
    if not len(chosen) or (chosen < 0).any():
        raise ValueError(
            f"ids={ids!r} must name series of the data, such as {all_ids[:5].tolist()}."
        )
    network: Any = forecaster.network
    _check_size(
        network.size, network.grid.count + 1, len(chosen), len(all_ids) * forecaster.MULTIVARIATE
    )
    needed = np.arange(len(all_ids)) if forecaster.MULTIVARIATE else chosen
    back = np.zeros((1, len(all_ids)), int)
    if isinstance(cutoffs, int):
        checks.whole(1, int(table.lengths[needed].min() - 1) // h, cutoffs=cutoffs)
        back = back + h * np.arange(cutoffs)[:, None]
    else:
        back = _steps_back(table, cutoffs, needed, h)
    found = record(forecaster.ready_predictor(table), table, table.indptr[1:] - h - back, chosen)

    firsts, latest = times_of(table)[table.indptr[1:][chosen] - h], back.min(0)[chosen]

    def times_at(offset: int) -> pd.Series:
        return pd.Series(advance(firsts, table.step, np.arange(len(chosen)), offset - latest))

    frames = tables.label(
        found, forecaster.plan.layout, network.grid, table.target, all_ids, chosen, times_at
    )
    return AttentionMaps(
        entry.name, *(map(pl.from_pandas, frames) if request.schema.polars else frames)
    )


def _check_size(size: EncoderSize, tokens: int, chosen: int, joint_series: int) -> None:
    rows = chosen * size.layers * size.heads * (tokens**2 + joint_series)
    if rows > MAX_ROWS:
        raise ValueError(
            f"The maps of {chosen:,} series would have {rows:,} rows. Pick fewer with ids=[...]."
        )


def _steps_back(table: Table, cutoffs: Sequence[Any], needed: np.ndarray, h: int) -> np.ndarray:
    """How many rows lie after each cutoff (rows of the result) in each series (columns)."""
    rows = rows_after(table, cutoffs).T
    back = table.lengths - h - rows
    for cutoff, outside in enumerate(((rows < 1) | (back < 0))[:, needed]):
        if outside.any():
            raise ValueError(
                f"cutoffs has {sorted(set(cutoffs))[cutoff]!r}, which is not a time of "
                f"{table.named(needed[outside])}. Choose a time within their history."
            )
    return back
