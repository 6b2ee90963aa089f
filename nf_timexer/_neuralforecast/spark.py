"""Spark, where each rank of a fit and each task of a forecast reads some whole series."""

import os
import pickle
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import fsspec
import numpy as np
import pandas as pd
import torch
from neuralforecast.common._base_model import DistributedConfig, _local_rendezvous_addr
from neuralforecast.compat import SparkDataFrame
from neuralforecast.core import _list_distributed_parquet_files
from neuralforecast.tsdataset import TimeSeriesDataset, _FilesDataset
from torch import Tensor

from nf_timexer.config.requirements import checked_summary
from nf_timexer.config.settings import Config
from nf_timexer.data.summary import Split, Summary
from nf_timexer.data.table import Table
from nf_timexer.frames.history import Reader, own
from nf_timexer.training.devices import first_device
from nf_timexer.training.fit import Fit
from nf_timexer.training.module import TrainingModule

IS_FUTURE = "nf_timexer_is_future"


@dataclass(frozen=True)
class Partitions:
    """A parquet file of whole series for each rank."""

    files: tuple[str, ...]
    reader: Reader
    min_size: int
    zone: str | None = None  # the session's, if the times are instants, which Spark writes in UTC

    @classmethod
    def write(cls, df: Any, reader: Reader, cluster: DistributedConfig) -> Partitions:
        id_col, path = reader.keys.id, cluster.partitions_path
        ranges = df.repartitionByRange(cluster.num_nodes * cluster.devices, id_col)
        ranges.write.parquet(path, mode="overwrite")
        files = _list_distributed_parquet_files(fsspec.url_to_fs(path)[0], path)
        if urlsplit(path).netloc:  # NeuralForecast leaves out the host and the credentials
            files = [f"{path.rstrip('/')}/{file.rsplit('/', 1)[-1]}" for file in files]
        shortest = df.groupBy(id_col).count().agg({"count": "min"}).first()[0]
        return cls(tuple(sorted(files)), reader, shortest, _zone_of(df, reader.keys.time))

    def read(self, index: int) -> Table:
        rows = _in_zone(pd.read_parquet(self.files[index]), self.reader.keys.time, self.zone)
        return own(self.reader.history(rows, None))

    def on_workers(self, work: Callable[[Table], Any]) -> list[Any]:
        """What `work` gives for each partition. The driver may have no room to read them."""
        return _on_workers(lambda index: work(self.read(index)), len(self.files))

    def for_built_ins(self, convert: Callable[[Table], TimeSeriesDataset]) -> _FilesDataset:
        """The repaired partitions, written again with numbers for ids, times and labels."""
        id_col, time_col, target = self.reader.keys
        # With a leading underscore, Spark takes them for no part of its own output.
        files = [
            f"{file.rsplit('/', 1)[0]}/_filled-{i}.parquet" for i, file in enumerate(self.files)
        ]

        def write(index: int) -> list[str]:
            dataset = convert(self.read(index))
            series = np.arange(len(dataset)).repeat(np.diff(dataset.indptr))
            rows = pd.DataFrame(dataset.temporal.numpy(), columns=dataset.temporal_cols)
            if dataset.static is not None:
                rows[dataset.static_cols] = dataset.static.numpy()[series]
            rows.assign(**{id_col: series, time_col: rows.index}).to_parquet(files[index])
            return list(dataset.temporal_cols)

        temporal, static = _on_workers(write, len(files))[0], list(self.reader.static) or None
        return _FilesDataset(files, temporal, id_col, time_col, target, self.min_size, static)


def _zone_of(df: Any, time_col: str) -> str | None:
    """The zone in which Spark shows a column of instants. Dates and local times have none."""
    is_instant = dict(df.dtypes).get(time_col) == "timestamp"
    return df.sparkSession.conf.get("spark.sql.session.timeZone") if is_instant else None


def _in_zone(rows: pd.DataFrame, time_col: str, zone: str | None) -> pd.DataFrame:
    """From times in UTC, or microseconds."""
    if zone is None:
        return rows
    times = pd.to_datetime(rows[time_col], unit="us", utc=True)
    return rows.assign(**{time_col: times.dt.tz_convert(zone).dt.as_unit("us")})


def _on_workers(work: Callable[[int], Any], count: int) -> list[Any]:
    from pyspark.sql import SparkSession

    def attempt(index: int) -> Any:
        try:
            return work(index)
        except ValueError as error:
            return error  # Spark would bury it in a Java trace

    results = (
        SparkSession.active().sparkContext.parallelize(range(count), count).map(attempt).collect()
    )
    for result in results:
        if isinstance(result, ValueError):
            raise result
    return results


def is_partitioned(dataset: Any) -> bool:
    return isinstance(dataset, Partitions)


def needed_columns(reader: Reader, df: Any, static_df: Any) -> Any:
    """One Spark frame with all that the models read. Static values are repeated in every row."""
    id_col = reader.keys.id
    if static_df is not None and reader.static:
        _check_is_spark("static_df", static_df)
        static = [name for name in reader.static if name in static_df.columns]
        if lacking := df.select(id_col).distinct().join(static_df, id_col, "anti").take(10):
            raise ValueError(f"static_df has no row for {[row[0] for row in lacking]}. Add them.")
        df = df.drop(*static).join(static_df.select(id_col, *static).distinct(), id_col)
    return df.select(*reader.columns_among(df.columns))


def _check_is_spark(name: str, frame: Any) -> None:
    if not isinstance(frame, SparkDataFrame):
        raise TypeError(f"{name} must be a Spark frame, as df is; got {type(frame).__name__}.")


def by_series(call: Callable[..., pd.DataFrame], df: Any, futr_df: Any, reader: Reader) -> Any:
    """The Spark frame of what `call(df, futr_df=...)` gives for pandas frames of whole series."""
    from pyspark.sql import functions, types

    keys, columns = reader.keys, df.columns
    zone, time_type = _zone_of(df, keys.time), df.schema[keys.time].dataType

    def exact(frame: Any) -> Any:
        """Spark gives pandas the local clock, on which one hour of the year comes twice."""
        if zone is None or keys.time not in frame.columns:
            return frame
        return frame.withColumn(
            keys.time, functions.unix_micros(frame[keys.time].cast("timestamp"))
        )

    df = exact(df)
    rows = df.withColumn(IS_FUTURE, functions.lit(False))
    if futr_df is not None:
        _check_is_spark("futr_df", futr_df)
        futr_df = exact(futr_df.select(*reader.columns_among(futr_df.columns)))
        futr_df = futr_df.join(df.select(keys.id).distinct(), keys.id, "semi")
        rows = rows.unionByName(futr_df.withColumn(IS_FUTURE, functions.lit(True)), True)

    def run(rows: pd.DataFrame) -> pd.DataFrame:
        rows, later = _in_zone(rows, keys.time, zone), rows[IS_FUTURE]
        return call(rows.loc[~later, columns], futr_df=rows[later] if later.any() else None)

    # One series on the driver gives the columns, and shows a mistake without a Java trace.
    first = functions.col(keys.id) == df.select(keys.id).first()[0]
    history, future = (
        x and _in_zone(x.where(first).toPandas(), keys.time, zone) for x in (df, futr_df)
    )
    schema = df.sparkSession.createDataFrame(call(history, futr_df=future)).schema
    if isinstance(time_type, types.TimestampNTZType):
        schema[keys.time].dataType = time_type
    group = functions.pmod(functions.hash(keys.id), max(df.rdd.getNumPartitions(), 1))
    result = rows.groupBy(group).applyInPandas(run, schema)
    if isinstance(time_type, types.DateType):
        result = result.withColumn(keys.time, result[keys.time].cast("date"))
    return result


def refuse_joint(name: str) -> None:
    raise ValueError(
        f"{name} is a joint model, and Spark splits the series between workers. Use TimeXer or "
        "PatchTSTx without n_series, or pass a pandas or polars frame."
    )


def summarise(files: Partitions, config: Config, split: Split) -> Summary:
    return Summary.pooled(files.on_workers(partial(checked_summary, config=config, split=split)))


def run(
    fit: Fit, module: TrainingModule, files: Partitions, cluster: DistributedConfig
) -> dict[str, Tensor]:
    """Train `module` as `Fit.run` does."""
    from pyspark.ml.torch.distributor import TorchDistributor

    processes, local = cluster.num_nodes * cluster.devices, cluster.num_nodes == 1
    if len(files.files) != processes:
        raise ValueError(
            f"Spark made {len(files.files)} partitions of the series for {processes} devices. "
            "Lower num_nodes or devices."
        )
    # On a cluster Spark starts one task for each device, and Lightning takes each for a node.
    layout = {"devices": processes} if local else {"devices": 1, "num_nodes": processes}
    fit = replace(fit, arguments={**fit.arguments, **layout, "strategy": "ddp"}, partitioned=True)
    on_gpus = (
        first_device(fit.arguments).type == "cuda" or fit.arguments.get("accelerator") == "gpu"
    )
    with _local_rendezvous_addr() if local else nullcontext():
        result = TorchDistributor(processes, local, on_gpus).run(_work, fit, module, files)
    state, metrics = pickle.loads(result)
    module.load_state_dict(state)
    return metrics


def _work(fit: Fit, module: TrainingModule, files: Partitions) -> bytes:
    metrics = fit.run(module, [files.read(int(os.environ["RANK"]))])
    # Spark has every rank write its result to one file at once, so all must give the same bytes.
    result = [pickle.dumps((module.state_dict(), metrics))]
    torch.distributed.broadcast_object_list(result)
    torch.distributed.destroy_process_group()
    return result[0]
