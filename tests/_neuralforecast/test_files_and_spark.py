"""Data that is not in memory."""

import shutil

import numpy as np
import pytest
import torch

from nf_timexer._neuralforecast import files
from tests.helpers import (
    SERIES,
    assert_ranks_agree,
    assert_same,
    fit,
    run_python,
    shops,
)

pytestmark = pytest.mark.xdist_group("engines")


def write_directories(df, folder):
    df.to_parquet(folder, partition_cols=["unique_id"])
    return sorted(map(str, folder.iterdir()))


NUMERIC = {"futr_exog_list": ["price"], "hist_exog_list": ["visits"], "stat_exog_list": ["area"]}


def numeric_shops(series=SERIES):
    return [x.drop(columns=["weekday", "kind"], errors="ignore") for x in shops(series)]


def test_parquet_directories_train_like_a_frame(mode, tmp_path):
    df, static, future = numeric_shops()
    df = df[df["ds"] >= np.repeat([0, 10, 50], 80)].assign(
        price_missing=lambda d: 1 * (d["ds"] % 5 == 0)
    )
    directories = write_directories(df, tmp_path)
    on_disk, in_memory = (
        fit(mode.tiny(**NUMERIC), x, static_df=static, val_size=8) for x in (directories, df)
    )
    assert_same(on_disk.predict(df, static, future), in_memory.predict(futr_df=future), 0)
    backwards = fit(mode.tiny(**NUMERIC), directories[::-1], static_df=static, val_size=8)
    assert_same(backwards.predict(df, static, future), in_memory.predict(futr_df=future), 0)


def test_data_larger_than_memory_is_read_a_few_series_at_a_time(per_series, tmp_path, monkeypatch):
    df, static, _ = numeric_shops(12)
    read, original = [], files.ParquetTables.__getitem__

    def counted(self, index):
        read.append(len(table := original(self, index)))
        return table

    monkeypatch.setattr(files, "VALUES_IN_MEMORY", 800)
    monkeypatch.setattr(files.ParquetTables, "__getitem__", counted)
    nf = fit(
        per_series.small(max_steps=80, **NUMERIC),
        write_directories(df, tmp_path),
        static_df=static,
        val_size=8,
    )
    whole = fit(per_series.tiny(**NUMERIC), df, static_df=static, val_size=8)
    assert max(read) == 3 and nf.models[0].metrics["ptl/val_loss"] < 0.25
    torch.testing.assert_close(nf.models[0].statistics, whole.models[0].statistics)


SPARK = """
import os, pandas as pd
os.environ.update(PYSPARK_PYTHON=sys.executable, PYTHONPATH=sys.path[0])
from neuralforecast.common._base_model import DistributedConfig
from pyspark.sql import SparkSession
from dataclasses import replace
from neuralforecast.losses.pytorch import MQLoss
from tests.helpers import *

local_only = {"spark.driver.host": "127.0.0.1", "spark.ui.enabled": "false"}
spark = SparkSession.builder.master("local[2]").config(map=local_only).getOrCreate()
df = waves(4, 100, levels=[0, 10, 20, 30]).assign(x=lambda d: d["y"].round())
where = dict(distributed_config=DistributedConfig("partitions", num_nodes=1, devices=2))
try:
    fit(Gateformer(H), spark.createDataFrame(df), **where)
except ValueError as error:
    print("REFUSED", error)
# On this few rows the fit also calibrates its intervals, and each rank on its own series.
settings = dict(hist_exog_list=["x"], loss=MQLoss(level=[80]), linear_share=0)
local = fit(MODES[0].small(max_steps=60, **settings), df)
tuned = TimeXer.from_pretrained(
    local.models[0], max_steps=100, learning_rate=1e-7, callbacks=[Record(os.getcwd() + "/spark")]
)
tuned.predictor.plan = replace(tuned.plan, statistics=((0, 0), (0, 0)))
nf = fit(tuned, spark.createDataFrame(df), val_size=8, **where)
assert len(nf.models[0].train_trajectories) == 100
forecast = nf.predict(engine=spark).toPandas().sort_values(["unique_id", "ds"])
assert_same(forecast["TimeXer-median"].to_numpy(), local.predict()["TimeXer-median"], 0.05)
assert_same(nf.models[0].statistics[0].numpy(), df.loc[df["ds"] < 92, ["y", "x"]].mean().to_numpy())
assert nf.models[0].seen_rows == local.models[0].seen_rows

# Raw dated frames, with text and gaps, are repaired on the workers.
from tests.core.helpers import LISTS, dated_shops, fitted
frames = list(dated_shops())
frames[0] = frames[0].drop(index=[37, 70])
nf = fitted(MODES[0].tiny(**LISTS), *frames[:2])
forecast = nf.predict(*map(spark.createDataFrame, frames))
assert forecast.count() == 3 * H
assert_same(forecast.toPandas().sort_values(["unique_id", "ds"]), nf.predict(*frames))
from unittest.mock import patch
from tests.core.helpers import built_in
both = [MODES[0].tiny(**LISTS), built_in(**LISTS)]
with patch.object(TimeXer, "fit"), patch.object(type(both[1]), "fit") as peer_fit:
    fitted(both, *map(spark.createDataFrame, frames[:2]), **where)
filled = pd.concat(map(pd.read_parquet, peer_fit.call_args.args[0].files)).astype(float)
assert filled.notna().all(axis=None) and (len(filled), filled["available_mask"].sum()) == (120, 118)
try:
    twice = pd.concat([frames[0], frames[0][:1]])
    nf.fit(*map(spark.createDataFrame, [twice, frames[1]]), **where)
except ValueError as error:
    print("REFUSED", error)

# Spark writes instants in UTC and shows them in the session's zone. Models read the latter.
for zone, freq in [("Asia/Tokyo", "D"), ("America/New_York", "h")]:  # the clocks go back there
    spark.conf.set("spark.sql.session.timeZone", zone)
    df = dated(waves(2, 30), freq, "2024-11-02", zone)
    rows, nf = spark.createDataFrame(df), fitted(MODES[0].tiny(), df, freq=freq)
    with patch.object(TimeXer, "fit") as our_fit:
        fitted(MODES[0].tiny(), rows, freq=freq, **where)
    times = our_fit.call_args.args[0].read(0).times
    assert list(map(str, times)) == list(map(str, df["ds"][:30]))
    got = nf.predict(rows).selectExpr("unique_id", "unix_seconds(ds) ds", "TimeXer").toPandas()
    got, expected = got.sort_values(["unique_id", "ds"]), nf.predict()
    assert got["ds"].tolist() == [time.timestamp() for time in expected["ds"]]
    assert_same(got["TimeXer"].to_numpy(), expected["TimeXer"].to_numpy())
print("DONE")
"""


@pytest.mark.skipif(not shutil.which("java"), reason="Spark needs Java")
def test_spark_trains_from_the_given_weights_and_refuses_joint_models(tmp_path):
    printed = run_python(SPARK, tmp_path, forked=False)
    assert_ranks_agree(tmp_path / "spark")
    assert "REFUSED Gateformer is a joint model" in printed and "DONE" in printed
    assert "REFUSED Duplicate times: 's00000' at 2021-01-01" in printed
