"""The figure of a `Report`, worded for a reader who is not a forecaster."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from nf_timexer.interpret.plots import as_text, shorten

ERROR, GREY = "scaled error", "0.55"
# Matplotlib's colours without its grey, which is the naive forecast's.
COLOURS = [f"C{number}" for number in (0, 1, 2, 3, 4, 5, 6, 8, 9)]
MOST_SERIES = 8


def draw(
    subject: str, period: int, overall: pd.DataFrame, by_step: pd.DataFrame, by_series: pd.DataFrame
) -> Figure:
    """The naive forecast is the last model of each table."""
    overall = overall.set_index("model")
    *models, naive = overall.index
    measure = ERROR if overall[ERROR].notna().all() else "MAE"
    # The best comes first.
    overall = overall.loc[[*overall[measure][models].sort_values(kind="stable").index, naive]]
    colours = {name: COLOURS[i % len(COLOURS)] for i, name in enumerate(models)} | {naive: GREY}
    unit = overall[measure][naive]
    coverages = [name for name in overall if name.endswith("% coverage")]
    several = len(by_series) > len(overall)

    height = 1.1 + 0.35 * len(overall)
    figure = plt.figure(figsize=(11, height + 4.55), layout="constrained")
    if "inline" in plt.get_backend():
        plt.close(figure)  # a notebook shows the returned figure, and would show an open one too
    grid = figure.add_gridspec(4, height_ratios=[0.85, height, 0.25, 3.45])
    head, above, below = (figure.add_subfigure(grid[row]) for row in (0, 1, 3))
    title = _verdict(overall[measure])
    head.text(0.01, 0.6, title, size=15, weight="bold", **as_text([title]))
    repeated = "value" if period == 1 else f"{period} steps"
    note = f"{subject}. The seasonal naive forecast repeats the last {repeated}."
    head.text(0.01, 0.25, note, size=11, color="0.35", **as_text([note]))

    panels = above.subplots(1, 2 + bool(coverages), sharey=True)
    shades = [colours[name] for name in overall.index]
    _bars(panels[0], overall[measure] / (unit or 1), shades, "{:.0%}" if unit else "{:.2g}")
    _label(
        panels[0], "How large are the errors?", "naive = 100%; shorter is better" if unit else ""
    )
    _names(panels[0], overall.index)
    _bars(panels[1], overall["bias"], shades, "{:+.1%}")
    reach = 1.6 * max([0.05, *overall["bias"].abs().dropna()])
    panels[1].set_xlim(-reach, reach)
    _label(panels[1], "Too low or too high?", "total forecast against total actual")
    if coverages:
        level = min(coverages, key=lambda name: abs(float(name.split("%")[0]) - 80))
        _coverage(panels[2], overall[level], shades, float(level.split("%")[0]))

    lower = below.subplots(1, 1 + several, squeeze=False)[0]
    _steps(lower[0], by_step, measure, unit, colours)
    if several:
        _series(lower[1], by_series, overall.index[0], naive, colours[overall.index[0]])
    for ax in (*panels, *lower):
        ax.spines[["top", "right"]].set_visible(False)
    return figure


def _verdict(errors: pd.Series) -> str:
    best, error, naive = shorten(errors.index[0]), errors.iloc[0], errors.iloc[-1]
    if not naive:
        return "The seasonal naive forecast made no errors"
    if abs(gain := 1 - error / naive) < 0.005:
        return f"{best} is as accurate as the seasonal naive forecast"
    size = "smaller" if gain > 0 else "larger"
    lead = f"{best} did best: its" if len(errors) > 2 and gain > 0 else f"{best}'s"
    return f"{lead} errors are {abs(gain):.0%} {size} than the seasonal naive forecast's"


def _label(ax: Axes, question: str, note: str) -> None:
    ax.set_title(question, loc="left", weight="bold", size=11, **as_text([question]))
    ax.set_xlabel(note, color="0.35")


def _names(ax: Axes, names: pd.Index) -> None:
    texts = [shorten(str(name)) for name in names]
    ax.set_yticks(range(len(texts)), texts, **as_text(texts))
    ax.invert_yaxis()


def _bars(ax: Axes, values: pd.Series, colours: list[str] | str, form: str) -> None:
    bars = ax.barh(range(len(values)), values.fillna(0), 0.65, color=colours)
    texts = ["none" if np.isnan(value) else form.format(value) for value in values]
    backing = {"facecolor": "white", "edgecolor": "none", "pad": 1}
    ax.bar_label(bars, texts, padding=4, bbox=backing)
    ax.axvline(0, color="0.3", linewidth=0.8)
    ax.set(xticks=[], xlim=(0, 1.2 * max([1, *values.dropna()])))
    ax.spines[["left", "bottom"]].set_visible(False)
    ax.tick_params(left=False)


def _coverage(ax: Axes, covered: pd.Series, colours: list[str], level: float) -> None:
    _bars(ax, covered, colours, "{:.0%}")
    ax.axvline(level / 100, color="0.2", linestyle=":")
    _label(ax, f"Does the {level:g}% range hold?", f"actual values inside it; dotted: {level:g}%")


def _steps(
    ax: Axes, by_step: pd.DataFrame, measure: str, unit: float, colours: dict[str, str]
) -> None:
    lines = []
    for name, colour in colours.items():
        rows = by_step[by_step["model"] == name]
        marker = "o" if len(rows) <= 48 else ""
        lines += ax.plot(rows["step"], rows[measure] / (unit or 1), c=colour, marker=marker, ms=3)
    _label(ax, "Do errors grow further ahead?", "steps ahead")
    ax.set_ylim(0, 1.25 * ax.get_ylim()[1])
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if unit:
        ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        ax.set_ylabel("error (naive's average = 100%)", color="0.35")
    # Labels are set afterwards, since a legend leaves out those that start with an underscore.
    legend = ax.legend(lines, ["-"] * len(lines), frameon=False, loc="upper left", ncols=4)
    for text, name in zip(legend.get_texts(), colours, strict=True):
        text.set(text=shorten(name), **as_text([name]))


def _series(ax: Axes, by_series: pd.DataFrame, best: str, naive: str, colour: str) -> None:
    errors = by_series.set_index(by_series.columns[0])
    own, simple = (errors["MAE"][errors["model"] == name] for name in (best, naive))
    worst = (own / simple.where(simple > 0)).sort_values(ascending=False).head(MOST_SERIES)
    _bars(ax, worst, colour, "{:.0%}")
    _names(ax, worst.index)
    ax.set_ylim(max(len(worst), 5) - 0.5, -0.5)
    ax.axvline(1, color="0.2", linestyle=":")
    _label(
        ax,
        f"Where is {shorten(best)} weakest?",
        f"naive = 100%; it beats that in {(own < simple).sum():,} of {len(own):,} series",
    )
