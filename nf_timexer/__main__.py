"""The demo: a backtest on the bundled bike rentals, beside NHITS and TiDE."""

import argparse
import time
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from neuralforecast import NeuralForecast
from neuralforecast.models import NHITS, TiDE
from utilsforecast.losses import mae, rmse

from nf_timexer import Gateformer, PatchTSTx, TimeXer, datasets
from nf_timexer.runtime import quiet
from nf_timexer.training.progress import StepBar

DAYS, DAYS_PLOTTED = 56, 7


def contenders(steps: int) -> list[Any]:
    task: dict[str, Any] = {
        "h": 24,
        "input_size": 168,
        "futr_exog_list": datasets.BIKE_CALENDAR,
        "hist_exog_list": datasets.BIKE_WEATHER,
        "max_steps": steps,
        "val_check_steps": steps,
    }

    def peer(model: type, **size: Any) -> Any:
        # Sized to fit the demo's time; docs/results.md has them at full length and larger.
        tidy = {"logger": False, "enable_model_summary": False, "callbacks": [StepBar()]}
        return model(**task, **size, **tidy, scaler_type="standard", windows_batch_size=64)

    return [
        TimeXer(**task),
        PatchTSTx(**task),
        Gateformer(**task),
        peer(NHITS),
        peer(TiDE, hidden_size=128, layernorm=False),
    ]


def backtest(df: pd.DataFrame, steps: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The forecasts of observed hours, and a table of errors and times."""
    results, seconds = df.loc[df["available_mask"] == 1, ["unique_id", "ds", "y"]], {}
    with quiet():
        for model in contenders(steps):
            start = time.perf_counter()
            forecasts = NeuralForecast([model], "h").cross_validation(
                df, n_windows=DAYS, step_size=24
            )
            seconds[repr(model)] = time.perf_counter() - start
            results = results.merge(forecasts[["ds", repr(model)]])
    names = list(seconds)
    errors = {
        "MAE": mae(results, names)[names].iloc[0],
        "RMSE": rmse(results, names)[names].iloc[0],
    }
    return results, pd.DataFrame({**errors, "seconds": seconds})


def plot(results: pd.DataFrame, table: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(11, 3.6), layout="constrained")
    week, bars = figure.subplots(1, 2, width_ratios=[4, 1])
    colours = [f"C{i}" for i in range(len(table))]
    shown = results.head(24 * DAYS_PLOTTED)
    week.fill_between(shown["ds"], shown["y"], color="0.85", label="rentals")
    for name, colour in zip(table.index, colours, strict=True):
        week.plot(shown["ds"], shown[name], color=colour, linewidth=1, label=name)
    week.set(
        title="Day-ahead forecasts of hourly bike rentals, first week of the backtest",
        ylim=(0, 1.25 * shown["y"].max()),
    )
    week.legend(ncols=len(table) + 1, loc="upper center", frameon=False)
    bars.bar_label(
        bars.barh(table.index, table["MAE"], color=colours),
        fmt="%.1f",
        label_type="center",
        color="white",
    )
    bars.set(title=f"MAE over {DAYS} days")
    bars.invert_yaxis()
    return figure


def main() -> None:
    parser = argparse.ArgumentParser("python -m nf_timexer", description=__doc__)
    parser.add_argument("--steps", type=int, default=600, help="training steps for each model")
    parser.add_argument("--plot", type=Path, default="nf_timexer_demo.png", help="the file to draw")
    options = parser.parse_args()
    if options.steps < 1 or not options.plot.parent.is_dir():
        parser.error("--steps must be at least 1, and the folder of --plot must exist")

    print(
        f"Backtesting the last {DAYS} days of hourly bike rentals in 2011, a day at a time.",
        flush=True,
    )
    results, table = backtest(datasets.load_bikes(), options.steps)
    print(f"\n{table.round(1)}\n")
    plot(results, table).savefig(options.plot, dpi=110)
    print(f"Saved {options.plot}")


if __name__ == "__main__":
    main()
