"""Plots of attention maps and of contributions."""

import math
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib import font_manager, ft2font
from matplotlib.axes import Axes
from matplotlib.dates import ConciseDateFormatter
from matplotlib.figure import Figure

from nf_timexer.config import checks

MOST_BARS = 20
MOST_TICKS = 24
LONGEST_LABEL = 28
MOST_COMPONENTS = 8
PANEL_INCHES = (5.6, 4.6)


def overview(title: str, frames: dict[str, Any]) -> Figure:
    figure, axes = _new_figure(len(frames))
    for ax, (name, frame) in zip(axes, frames.items(), strict=True):
        single(name, frame, ax, {})
    figure.suptitle(title, **as_text([title]))
    return figure


def single(name: str, frame: Any, ax: Axes | None, picked: dict[str, int]) -> Figure:
    frame = frame if isinstance(frame, pd.DataFrame) else frame.to_pandas()
    for column, value in picked.items():
        checks.one_of(frame[column].unique().tolist(), **{column: value})
        frame = frame[frame[column] == value]
    ax = ax or _new_figure(1)[1][0]
    title = DRAW[name](frame, ax)
    ax.set_title(", ".join([title, *(f"{column} {value}" for column, value in picked.items())]))
    figure = ax.get_figure(root=True)
    assert figure is not None
    return figure


def components(title: str, target: pd.Series, parts: pd.DataFrame, bounds: np.ndarray) -> Figure:
    """`parts` has the baseline first, and `bounds` are quantiles in rising order."""
    figure, (above, below) = _new_figure(2, stacked=True)
    target, parts = (
        x.tz_localize(None) if getattr(x.index, "tz", None) else x for x in (target, parts)
    )
    above.plot(target, color="0.3", linewidth=1, label="history")
    for pair in range(bounds.shape[1] // 2):
        low, high, label = bounds[:, pair], bounds[:, -1 - pair], None if pair else "interval"
        above.fill_between(parts.index, low, high, color="C0", alpha=0.2, linewidth=0, label=label)
    above.plot(parts.sum(axis=1), ".-", color="C0", label="forecast")
    above.plot(parts.iloc[:, 0], "--", color="0.5", label="baseline")
    above.set_title(title, **as_text([title]))
    above.set_ylabel(str(target.name), **as_text([str(target.name)]))
    above.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    _stacked_bars(parts.iloc[:, 1:], below)
    below.set_ylabel("added to the baseline")
    if isinstance(parts.index, pd.DatetimeIndex):
        for axis in (above.xaxis, below.xaxis):
            axis.set_major_formatter(ConciseDateFormatter(axis.get_major_locator()))
    return figure


def _stacked_bars(parts: pd.DataFrame, ax: Axes) -> None:
    largest = parts.abs().mean().nlargest(MOST_COMPONENTS).index
    shown = parts[largest]
    if len(largest) < parts.shape[1]:
        shown = shown.assign(**{"(others)": parts.drop(columns=largest).sum(axis=1)})
    width = 0.8 * (parts.index[1] - parts.index[0]) if len(parts) > 1 else 0.8
    rises, falls = (shown.clip(*limits).cumsum(axis=1) for limits in [(0, None), (None, 0)])
    bars = [
        ax.bar(
            shown.index, values, width, bottom=rises[name].where(values > 0, falls[name]) - values
        )
        for name, values in shown.items()
    ]
    ax.axhline(0, color="0.3", linewidth=0.8)
    ax.use_sticky_edges = False  # or the lowest bar would touch the frame
    # Labels are set afterwards, since a legend leaves out those that start with an underscore.
    legend = ax.legend(
        bars, ["-"] * len(bars), frameon=False, loc="upper left", bbox_to_anchor=(1, 1)
    )
    for text, name in zip(legend.get_texts(), map(str, shown), strict=True):
        text.set(text=shorten(name), **as_text([name]))


def _new_figure(panels: int, stacked: bool = False) -> tuple[Figure, Any]:
    width, height = PANEL_INCHES
    grid, size = ((panels, 1), (10, 6)) if stacked else ((1, panels), (width * panels, height))
    figure, axes = plt.subplots(*grid, figsize=size, squeeze=False, layout="constrained")
    if "inline" in plt.get_backend():
        plt.close(figure)  # a notebook shows the returned figure, and would show an open one too
    return figure, axes.ravel()


def _covariates(frame: pd.DataFrame, ax: Axes) -> str:
    weights = frame.groupby("covariate")["weight"].mean().sort_values(ascending=False)
    shown = weights.head(MOST_BARS)
    ax.barh(range(len(shown)), shown)
    ax.axvline(1 / len(weights), color="0.3", linestyle=":")
    _ticks(ax.set_yticks, shown.index)
    ax.invert_yaxis()
    ax.set_xlabel("attention (dotted: equal attention)")
    return (
        "Covariates"
        if len(shown) == len(weights)
        else f"Top {len(shown)} of {len(weights)} covariates"
    )


def _patches(frame: pd.DataFrame, ax: Axes) -> str:
    _heat_map(frame, "query", "key", ax)
    ax.set(
        xlabel="attended patch (its start, in steps from the forecast)", ylabel="attending patch"
    )
    return "Patches"


def _series(frame: pd.DataFrame, ax: Axes) -> str:
    _heat_map(frame, frame.columns[0], "source", ax)
    ax.set(xlabel="attended series", ylabel="attending series")
    return "Series"


def _gates(frame: pd.DataFrame, ax: Axes) -> str:
    meanings = {
        "embedding": "whole window, against patches",
        "variate": "own series, against the others",
    }
    for gate, rows in frame.groupby("gate"):
        ax.plot(
            rows["weight"],
            range(len(rows)),
            "o",
            markersize=6 if len(rows) <= MOST_TICKS else 2,
            label=meanings[gate],
        )
    _ticks(ax.set_yticks, frame.iloc[:, 0].unique())
    ax.axvline(0.5, color="0.3", linestyle=":")
    ax.invert_yaxis()
    ax.set(xlim=(0, 1), xlabel="weight")
    ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.13), frameon=False)
    return "Gates"


def _heat_map(frame: pd.DataFrame, rows: str, columns: str, ax: Axes) -> None:
    table = frame.groupby([rows, columns])["weight"].mean().unstack()
    table = table.loc[frame[rows].unique(), frame[columns].unique()]
    image = ax.imshow(table, aspect="auto", vmin=0, interpolation="nearest")
    _ticks(ax.set_yticks, table.index)
    _ticks(ax.set_xticks, table.columns, rotation=90)
    ax.figure.colorbar(image, ax=ax, label="attention")


def _ticks(set_ticks: Any, labels: Any, **style: Any) -> None:
    # Counted from the end, where the global token is.
    positions = range(len(labels) - 1, -1, -math.ceil(len(labels) / MOST_TICKS))[::-1]
    texts = [shorten(str(labels[position])) for position in positions]
    set_ticks(positions, texts, **as_text(texts), **style)


def shorten(text: str) -> str:
    half = LONGEST_LABEL // 2
    return text if len(text) <= LONGEST_LABEL else f"{text[: half - 1]}…{text[-half:]}"


def as_text(texts: list[str]) -> dict[str, Any]:
    """Settings that draw users' names as written: no maths, and fonts for their script."""
    families = list(plt.rcParams["font.family"])
    default = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
    lacking = {
        ord(letter) for letter in "".join(texts) if letter.isprintable()
    } - default.get_charmap().keys()
    for font in font_manager.fontManager.ttflist:
        if not lacking:
            break
        if font.style != "normal" or "Last Resort" in font.name:
            continue
        if covered := lacking & ft2font.FT2Font(font.fname).get_charmap().keys():
            families.append(font.name)
            lacking -= covered
    return {"parse_math": False, "usetex": False, "fontfamily": families}


DRAW = {"covariates": _covariates, "patches": _patches, "series": _series, "gates": _gates}
