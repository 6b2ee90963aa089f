"""Short series with long relatives: the cases in which pretraining should pay."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from benchmarks import fev_bench, tasks
from nf_timexer import datasets


@dataclass(frozen=True)
class Newcomers:
    """Each of `episodes` is a frame of new series, whose first `known` times may train.

    The `related` series stop where the first episode's training rows do.
    """

    related: pd.DataFrame
    episodes: list[pd.DataFrame]
    known: int
    freq: str
    arguments: dict


def _cut(df, is_new, starts, known, scored, freq, arguments):
    """`starts` count back from the end of the new series."""
    times = np.unique(df.loc[is_new, "ds"])
    spans = [times[-start:][: known + scored] for start in starts]
    episodes = [df[is_new & df["ds"].isin(span)] for span in spans]
    related = df[~is_new & (df["ds"] <= spans[0][known - 1])]
    return Newcomers(related, episodes, known, freq, arguments)


def stores(data, earlier):
    """Twenty Rossmann stores with four weeks of sales, and 200 others."""
    task = fev_bench.load_task(data, "rossmann_1D")
    task.load_full_dataset(num_proc=1)
    df = fev_bench.frames(task, task.get_window(task.num_windows - 1)).past
    df = df[df["unique_id"] < 220]
    starts = 168 * earlier + np.array([168, 112, 56])
    future = task.known_dynamic_columns
    arguments = {"h": 14, "futr_exog_list": future, "cat_exog_list": ["StateHoliday"]}
    return _cut(df, df["unique_id"] >= 200, starts, 28, 28, "D", arguments)


def market(name, data, earlier):
    """One electricity market with two weeks of prices, and the other four."""
    columns = ["unique_id", "ds", "y", "first", "second"]
    df = pd.concat(
        datasets.load_epf(market, data and data / "epf").set_axis(columns, axis=1)
        for market in datasets.EPF_MARKETS
    ).reset_index(drop=True)
    starts = 24 * (364 * earlier + np.arange(364, 0, -56))
    arguments = {"h": 24, "futr_exog_list": columns[3:]}
    return _cut(df, df["unique_id"] == name, starts, 14 * 24, 14 * 24, "h", arguments)


def agencies(data, earlier):
    """The beverages of every fifth agency, with a year of sales, and those of the others."""
    task = tasks.beverages(data)
    df = task.df.assign(ds=task.dates[task.df["ds"]])
    is_new = pd.factorize(df["unique_id"].str.partition("SKU")[0])[0] % 5 == 0
    # Prices and discounts are left out, since they are 0 in the months without sales.
    events = [
        name
        for name in task.arguments["futr_exog_list"]
        if not name.startswith(("price", "discount"))
    ]
    arguments = {
        "h": 6,
        "futr_exog_list": events,
        "hist_exog_list": task.arguments["hist_exog_list"],
    }
    return _cut(df, is_new, [24 + 12 * earlier], 12, 12, "MS", arguments)


CASES = {
    "new stores": stores,
    "new agencies": agencies,
    "new market, FR": partial(market, "FR"),
    "new market, NP": partial(market, "NP"),
}
