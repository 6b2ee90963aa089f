"""Ids and times come back as they were given, from a saved object too."""

import datetime
import decimal
import uuid

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from neuralforecast import NeuralForecast

from nf_timexer import prepare_frame
from tests.core.helpers import PER_SERIES, dated, fitted
from tests.helpers import H, waves

DF = dated(waves(2, 24))
UUIDS = [uuid.UUID(int=1), uuid.UUID(int=2)]
DECIMALS = [decimal.Decimal("1.0"), decimal.Decimal("2.5")]
DATES = [datetime.date(2020, 1, 1), datetime.date(2020, 1, 2)]


def quick(df, **arguments):
    return fitted(PER_SERIES.tiny(max_steps=1), df, **arguments)


def arrow(values, kind):
    return pd.Series(pd.arrays.ArrowExtensionArray(pa.array(values, kind)))


IDS = {
    "uuid": pd.Series(UUIDS),
    "decimal": pd.Series(DECIMALS),
    "date": pd.Series(DATES),
    "codes": pd.Series(["007", "7"]),
    "case": pd.Series(["Ab3x", "aB3x"]),
    "category": pd.Series(pd.Categorical(["b", "a"], ["b", "unused", "a"])),
    "arrow-dictionary": arrow(["a", "b"], pa.dictionary(pa.int8(), pa.string())),
    "arrow-uuid": arrow([x.bytes for x in UUIDS], pa.uuid()),
    "arrow-date": arrow(DATES, pa.date32()),
    "polars-enum": pl.Series(["b", "a"], dtype=pl.Enum(["b", "unused", "a"])),
    "polars-decimal": pl.Series(DECIMALS, dtype=pl.Decimal(9, 1)),
    "polars-date": pl.Series(DATES),
    "polars-uuid": pl.Series(UUIDS, dtype=pl.Object),
}


@pytest.mark.parametrize("ids", IDS.values(), ids=IDS)
def test_ids_keep_their_type(ids, tmp_path):
    rows = 24 * [0] + 24 * [1]
    if isinstance(ids, pl.Series):
        df = pl.from_pandas(DF).with_columns(unique_id=ids[rows])
    else:
        df = DF.assign(unique_id=ids.take(rows).array)
    nf = quick(df)
    nf.save(tmp_path)
    loaded = NeuralForecast.load(tmp_path)
    loaded.update(df[-1:])
    for got in (nf.predict()["unique_id"], loaded.predict()["unique_id"]):
        assert got.dtype == ids.dtype and got[::H].to_list() == ids.to_list()


@pytest.mark.parametrize("name", ["arrow-uuid", "arrow-date"])
def test_prepare_frame_matches_static_rows_to_arrow_ids(name):
    df = DF.assign(unique_id=IDS[name].repeat(24).array)
    static = pd.DataFrame({"unique_id": IDS[name], "area": 1.0})
    assert prepare_frame(df, "D", static_df=static)["unique_id"].dtype == IDS[name].dtype


def test_a_polars_month_may_fall_on_the_30th(tmp_path):
    days = pd.DatetimeIndex(
        [pd.Timestamp("2021-03-30") + pd.DateOffset(months=i) for i in range(28)]
    )
    quick(pl.from_pandas(DF[:24].assign(ds=days[:24]).drop(index=5)), freq="1mo").save(tmp_path)
    assert NeuralForecast.load(tmp_path).predict()["ds"].to_list() == list(days[24:])


@pytest.mark.parametrize("freq", ["h", "D"])
def test_arrow_timestamps_keep_their_zone(freq):
    df = dated(waves(1, 24 + H), freq, "2024-03-31", "Europe/Berlin")
    kind = pd.ArrowDtype(pa.timestamp("us", "Europe/Berlin"))
    times = quick(df[:24].astype({"ds": kind}), freq=freq).predict()["ds"]
    assert str(times.dt.tz) == "Europe/Berlin" and times.tolist() == df["ds"][24:].tolist()


def test_a_covariate_of_codes_stays_text():
    df = DF.assign(shop=["007", "7", "12"] * 16, price=["0", "0.5", "10"] * 16)
    nf = fitted(PER_SERIES.tiny(max_steps=1, hist_exog_list=["shop", "price"]), df)
    assert nf.state.history.categories == {"shop": ("007", "12", "7")}
    assert prepare_frame(df, "D")["shop"].tolist() == df["shop"].tolist()
