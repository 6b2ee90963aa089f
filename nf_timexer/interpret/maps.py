"""`attention_maps` and its result."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from utilsforecast.compat import pl

from nf_timexer.config import checks
from nf_timexer.core.backtesting import rows_after
from nf_timexer.core.outlook import Outlook
from nf_timexer.data.table import Table
from nf_timexer.frames.columns import plain
from nf_timexer.frames.frequency import advance
from nf_timexer.frames.slicing import ids_of, times_of
from nf_timexer.interpret import tables
from nf_timexer.interpret.choice import chosen_model
from nf_timexer.interpret.recording import record
from nf_timexer.layers.encoder import EncoderSize

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_ROWS = 50_000_000


@dataclass(frozen=True, repr=False)
class AttentionMaps:
    """Tidy frames, in the library of the data. One that the model has nothing for is empty.

    Attention shows where a model looked, not what moved its forecast: `contributions` does that.

    Attributes:
        model: The model's name.
        covariates: `unique_id, layer, head, covariate, weight`: TimeXer's global token over its
            variate tokens, of which the target's own is one.
        patches: `unique_id, layer, head, query, key, query_start, key_start, weight`. Patches are
            named by their first step, counted from the forecast's first; the times are those of
            the latest cutoff.
        series: `unique_id, layer, head, source, weight`: a joint model's attention between series.
        gates: `unique_id, gate, weight`. The "embedding" gate is the share of the whole-window path
            against the patches; the "variate" gate is that of a series' own vector against what it
            took from the others.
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
        """The frames that are not empty, by name."""
        names = ("covariates", "patches", "series", "gates")
        return {name: getattr(self, name) for name in names if len(getattr(self, name))}

    def plot(self) -> "Figure":
        """One panel for each frame that is not empty."""
        return _plots().overview(self.model, self.frames())

    def plot_covariates(
        self, ax: "Axes | None" = None, *, layer: int | None = None, head: int | None = None
    ) -> "Figure":
        """The covariates with the most attention. What is not picked is averaged over, ids too."""
        return self._plot("covariates", ax, layer=layer, head=head)

    def plot_patches(
        self, ax: "Axes | None" = None, *, layer: int | None = None, head: int | None = None
    ) -> "Figure":
        """Attention from patch to patch. What is not picked is averaged over, ids too."""
        return self._plot("patches", ax, layer=layer, head=head)

    def plot_series(
        self, ax: "Axes | None" = None, *, layer: int | None = None, head: int | None = None
    ) -> "Figure":
        """Attention from series to series. What is not picked is averaged over."""
        return self._plot("series", ax, layer=layer, head=head)

    def plot_gates(self, ax: "Axes | None" = None) -> "Figure":
        """The gates of each series."""
        return self._plot("gates", ax)

    def _plot(self, name: str, ax: "Axes | None", **picked: int | None) -> "Figure":
        if name not in (frames := self.frames()):
            raise ValueError(f"{self.model} has no map of {name}, only of {list(frames)}.")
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
) -> AttentionMaps:
    """The attention and gates behind a forecast.

    Args:
        nf: A fitted or loaded `NeuralForecast`.
        df: As in `nf.predict`.
        static_df: As in `nf.predict`.
        futr_df: As in `nf.predict`.
        model: The name of the model's forecast column, if `nf` has several models of this package.
        ids: The series to report. All by default.
        cutoffs: The forecasts to average over: a list of last observed times, or a number for the
            forecast that `predict` makes and those before it, `h` steps apart.
    """
    member, forecaster = chosen_model(nf, model)
    outlook = Outlook.read(nf, (df, static_df, futr_df), with_new_ids=False)
    table, h = outlook.forecasts.scaled, forecaster.h
    all_ids = plain(ids_of(table)).rename(nf.id_col)
    chosen = all_ids.get_indexer(all_ids if ids is None else checks.column_list("ids", ids))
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
        member.name, *(map(pl.from_pandas, frames) if outlook.style.polars else frames)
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
                f"{table.named(needed[outside])}."
            )
    return back
