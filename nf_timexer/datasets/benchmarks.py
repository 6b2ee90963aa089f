"""The EPF and ETT benchmarks, downloaded once or read from a folder."""

from os import PathLike
from pathlib import Path

import pandas as pd
import pooch

from nf_timexer.config import checks

EPF_URL = "https://raw.githubusercontent.com/thuml/TimeXer/76011909357972bd55a27adba2e1be994d81b327/dataset/EPF/"
ETT_URL = "https://raw.githubusercontent.com/zhouhaoyi/ETDataset/1d16c8f4f943005d613b5bc962e9eeb06058cf07/ETT-small/"
SHA256 = {
    "NP": "cbba6af8cf505d6d1fcadf87e86b6651abdae4a1adf616ee4956f6c1cd039fb8",
    "PJM": "58cc0ad32e22e61d9e183b0dc8201747f8c2ef822e469832c5beea8d88251cc0",
    "BE": "93ca5ab6614adef1e93e561d5fd6868588c035ea68a676c9423462113303e8ab",
    "FR": "ac400691243cc3aac32a4680d5f428f720da61385277813083b9fe61e642bd0c",
    "DE": "8cdf1e3f52a9c3530bb36432d5f956a287f951cff696f20478e5be069505388c",
    "ETTh1": "f18de3ad269cef59bb07b5438d79bb3042d3be49bdeecf01c1cd6d29695ee066",
    "ETTh2": "a3dc2c597b9218c7ce1cd55eb77b283fd459a1d09d753063f944967dd6b9218b",
    "ETTm1": "6ce1759b1a18e3328421d5d75fadcb316c449fcd7cec32820c8dafda71986c9e",
    "ETTm2": "db973ca252c6410a30d0469b13d696cf919648d0f3fd588c60f03fdbdbadd1fd",
}
# The two day-ahead forecasts of each market, in the order of its file.
EPF_COVARIATES = {
    "NP": ["load", "wind"],
    "PJM": ["load", "zonal_load"],
    "BE": ["generation", "load"],
    "FR": ["generation", "load"],
    "DE": ["wind", "load"],
}
EPF_MARKETS = tuple(EPF_COVARIATES)
"""The markets of `load_epf`: NP (Nord Pool), PJM (in the US), BE, FR and DE."""
ETT_NAMES = ("ETTh1", "ETTh2", "ETTm1", "ETTm2")
"""The data sets of `load_ett`: two transformers, hourly (`h`) or every 15 minutes (`m`)."""


def load_epf(market: str = "NP", directory: str | PathLike[str] | None = None) -> pd.DataFrame:
    """Load six years of one electricity market's hourly day-ahead prices.

    The data is from Lago et al. 2021, as packaged by TimeXer's authors.

    Args:
        market: The market, which is `"NP"`, `"PJM"`, `"BE"`, `"FR"` or `"DE"`.
        directory: A folder that already holds the file, such as `NP.csv`. By default the file is
            downloaded once to your cache folder and checked against its checksum.

    Returns:
        A pandas frame with `unique_id`, `ds`, the price `y` and two covariates. These are forecasts
            published the day before, so they can be future covariates. One is `load`, and the other
            is `wind` (NP, DE), `generation` (BE, FR) or `zonal_load` (PJM).
    """
    checks.one_of(EPF_MARKETS, market=market)
    df = _read(market, EPF_URL, directory).set_axis(["ds", *EPF_COVARIATES[market], "y"], axis=1)
    return df.assign(unique_id=market)[["unique_id", "ds", "y", *EPF_COVARIATES[market]]]


def load_ett(
    name: str = "ETTh1", directory: str | PathLike[str] | None = None, *, target: str | None = None
) -> pd.DataFrame:
    """Load two years of an electricity transformer's oil temperature `OT` and six loads.

    The data is from Zhou et al. 2021, under CC BY-ND 4.0.

    Args:
        name: The data set. `"ETTh1"` and `"ETTh2"` are hourly, and `"ETTm1"` and `"ETTm2"` have a
            row every 15 minutes.
        directory: A folder that already holds the file, such as `ETTh1.csv`. By default the file is
            downloaded once to your cache folder and checked against its checksum.
        target: The name of one column, such as `"OT"`, to get it as a single series with the other
            six as covariates. By default each of the seven columns is a series.

    Returns:
        A pandas frame with `unique_id`, `ds` and `y`, and with the six covariates if you gave
            `target`.
    """
    checks.one_of(ETT_NAMES, name=name)
    df = _read(name, ETT_URL, directory).rename(columns={"date": "ds"})
    if target is None:
        return df.melt("ds", var_name="unique_id", value_name="y")[["unique_id", "ds", "y"]]
    checks.one_of(df.columns[1:], target=target)
    covariates = df.columns.drop(["ds", target])
    return df.assign(unique_id=target, y=df[target])[["unique_id", "ds", "y", *covariates]]


def _read(name: str, url: str, directory: str | PathLike[str] | None) -> pd.DataFrame:
    file = f"{name}.csv"
    if directory is None:
        path = pooch.retrieve(url + file, SHA256[name], file, pooch.os_cache("nf_timexer"))
    else:
        path = Path(directory, file).expanduser()
    return pd.read_csv(path, parse_dates=["date"])
