"""The data sets, their splits, and scoring on every window."""

import zipfile
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from neuralforecast import NeuralForecast
from neuralforecast.tsdataset import TimeSeriesDataset
from numpy.lib.stride_tricks import sliding_window_view
from pandas.api.types import is_datetime64_any_dtype

import nf_timexer
from benchmarks.harness import timed
from nf_timexer import datasets, prepare_frame
from nf_timexer.core.inputs import reader_for
from nf_timexer.core.model_list import ModelList
from nf_timexer.frames.history import own

SMALL_FILES = {"Illness": "national_illness.csv", "Exchange": "exchange_rate.csv"}


@dataclass(frozen=True)
class Task:
    """Series that end together, and what every model is told of them.

    Times are row numbers. Models get their `dates`, if the data set has any.
    """

    df: pd.DataFrame
    train: int
    validation: int
    arguments: dict = field(default_factory=dict)
    static: pd.DataFrame | None = None
    dates: pd.DatetimeIndex | None = None

    @property
    def length(self):
        return self.df["ds"].max() + 1

    @property
    def series(self):
        return self.df["unique_id"].nunique()

    def until(self, end):
        return self.df[self.df["ds"] < end]

    def standardised(self):
        """With each series' columns scaled by their training rows."""
        columns = self.df.columns.drop(["unique_id", "ds"])
        groups, ids = self.until(self.train).groupby("unique_id")[columns], self.df["unique_id"]
        mean, deviation = (x.loc[ids].to_numpy() for x in (groups.mean(), groups.std(ddof=0)))
        return replace(self, df=self.df.assign(**((self.df[columns] - mean) / deviation)))

    def fit(self, model, end=None, val_size=0):
        """The fitted `NeuralForecast`, and the seconds that it took."""
        nf = NeuralForecast([model], freq=1 if self.dates is None else self.dates.freq)
        df = self._dated(self.until(end or self.train))
        return nf, timed(lambda: nf.fit(df, self.static, val_size))

    def forecasts(self, nf, part, quantiles=None):
        """Forecasts (`series, origin, step, column`) and their targets, NaN if masked."""
        start, end = (
            (self.train, self.train + self.validation)
            if part == "validation"
            else (self.train + self.validation, self.length)
        )
        df, model = self.until(end), nf.models[0]
        # Straight from the model: a backtest's frame would have 150 million rows for Weather.
        model.set_test_size(end - start)
        forecasts = model.predict(self._as_read_by(nf, self._dated(df)), quantiles=quantiles)
        df = df[df["ds"] >= start].sort_values(["unique_id", "ds"])
        y = df["y"].where(df.get("available_mask", 1) * np.ones(len(df)) > 0).to_numpy(np.float32)
        actual = sliding_window_view(y.reshape(self.series, end - start), model.h, axis=1)
        assert len(forecasts) == self.series * (end - start - model.h + 1) * model.h
        return forecasts.reshape(*actual.shape, -1), actual

    def _dated(self, df):
        return df if self.dates is None else df.assign(ds=self.dates[df["ds"]])

    def _as_read_by(self, nf, df):
        if isinstance(nf, nf_timexer.NeuralForecast):
            reader = reader_for(ModelList(nf.models), nf.state, nf.freq, nf.state.schema)
            return own(reader.history(df, self.static))
        static = None if self.static is None else nf._encode_categoricals(self.static)
        return TimeSeriesDataset.from_df(nf._encode_categoricals(df), static)[0]

    def errors(self, nf, part):
        forecasts, actual = self.forecasts(nf, part)
        error = forecasts[..., 0] - actual
        return {
            f"{part}_mse": np.nanmean(error**2, dtype=float),
            f"{part}_mae": np.nanmean(np.abs(error), dtype=float),
            f"{part}_windows": actual.shape[1],
        }


def split(df, **rest):
    """70/10/20, with the training and test sizes rounded down."""
    if is_datetime64_any_dtype(df.get("ds")):
        rest["dates"] = pd.DatetimeIndex(np.unique(df["ds"]), freq="infer")
    df = df.assign(ds=df.groupby("unique_id").cumcount())
    length = df["ds"].max() + 1
    train = int(0.7 * length)
    return Task(df, train, length - train - int(0.2 * length), **rest)


def epf(data, market, covariates="futr"):
    df = datasets.load_epf(market, data and data / "epf")
    lists = {f"{covariates}_exog_list": list(df.columns[3:])} if covariates else {}
    return split(df, arguments={"h": 24, "input_size": 168, **lists}).standardised()


def unrelated(data):
    """Two years of each market's prices. Each starts on a Monday, a year later than the last."""
    year, parts = 52 * 168, []
    for index, market in enumerate(datasets.EPF_MARKETS):
        df = datasets.load_epf(market, data and data / "epf")[["unique_id", "ds", "y"]]
        monday = index * year + int(np.argmax(df["ds"].dt.day_of_week.diff() < 0))
        part = df[monday : monday + 2 * year - 168]
        parts.append(part.assign(ds=pd.date_range("2013-01-07", periods=len(part), freq="h")))
    return split(pd.concat(parts, ignore_index=True)).standardised()


def long_horizon(data, name):
    if name == "Weather":
        with zipfile.ZipFile(data / "weather.zip") as archive:
            wide = pd.read_csv(archive.open("weather/weather.csv"), encoding_errors="replace")
    elif name in SMALL_FILES:
        wide = pd.read_csv(data / SMALL_FILES[name])
    elif data and (data / f"ett/{name}.parquet").exists():
        wide = pd.read_parquet(data / f"ett/{name}.parquet")
    else:
        wide = datasets.load_ett(name, data and data / "ett").pivot(
            index="ds", columns="unique_id", values="y"
        )
        wide = wide.reset_index()
    dates = pd.to_datetime(wide.iloc[:, 0])
    # Weather lacks a few rows and repeats one, and the papers number them regardless.
    dates = pd.date_range(dates[0], periods=len(dates), freq=dates[1] - dates[0])
    wide = (
        wide.select_dtypes("number")
        .reset_index(drop=True)
        .rename_axis(index="ds", columns=None)
        .reset_index()
    )
    df = wide.melt("ds", var_name="unique_id", value_name="y")
    if not name.startswith("ETT"):
        return split(df, dates=dates).standardised()
    month = 30 * 24 * (4 if "m" in name else 1)
    return Task(df[df["ds"] < 20 * month], 12 * month, 4 * month, dates=dates).standardised()


def _hourly(df, future, historic, **arguments):
    df = prepare_frame(
        df[["ds", "y", *historic, *future]], "h", categorical=arguments.get("cat_exog_list", [])
    )
    df["hour"] = df["ds"].dt.hour
    lists = {"futr_exog_list": ["hour", *future], "hist_exog_list": historic}
    return split(df, arguments={"h": 24, "input_size": 168, **lists, **arguments})


def bikes(data):
    df = pd.read_csv(data / "bike_hour.csv", parse_dates=["dteday"])
    df = df.assign(ds=df["dteday"] + pd.to_timedelta(df["hr"], "h"), y=df["cnt"])
    return _hourly(
        df, ["weekday", "holiday", "workingday"], ["temp", "hum", "windspeed", "weathersit"]
    )


def beijing(data):
    df = pd.read_csv(data / "beijing_pm25.csv")
    df = df.assign(ds=pd.to_datetime(df[["year", "month", "day", "hour"]]), y=df["pm2.5"])
    weather = ["DEWP", "TEMP", "PRES", "Iws", "Is", "Ir", "cbwd"]
    return _hourly(
        df, ["month"], weather, cat_exog_list=["cbwd"], categorical_cardinalities={"cbwd": 4}
    )


def beverages(data):
    df = pd.read_parquet(data / "stallion.parquet")
    df = df.assign(
        unique_id=df["agency"].astype(str) + df["sku"].astype(str),
        ds=df["date"],
        y=df["volume"],
        month=df["date"].dt.month,
    )
    future = [
        "month",
        "price_regular",
        "discount_in_percent",
        "easter_day",
        "christmas",
        "beer_capital",
        "music_fest",
    ]
    historic = ["industry_volume", "soda_volume", "avg_max_temp"]
    static = df.groupby("unique_id")[
        ["avg_population_2017", "avg_yearly_household_income_2017"]
    ].first()
    lists = {"futr_exog_list": future, "hist_exog_list": historic, "stat_exog_list": list(static)}
    # The peers do not scale static covariates.
    static = ((static - static.mean()) / static.std()).reset_index()
    df = prepare_frame(df[["unique_id", "ds", "y", *future, *historic]], "MS", static_df=static)
    return split(df, arguments={"h": 6, "input_size": 24, **lists}, static=static)


FIELDS = {"bikes": bikes, "Beijing": beijing, "beverages": beverages}
