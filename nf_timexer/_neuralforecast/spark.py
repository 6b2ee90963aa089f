"""A fit on Spark, where each rank reads one partition of the series."""

import os
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
import torch
from neuralforecast.common._base_model import DistributedConfig, _local_rendezvous_addr
from neuralforecast.tsdataset import TimeSeriesDataset, _FilesDataset
from torch import Tensor

from nf_timexer._neuralforecast.datasets import as_table
from nf_timexer.config.requirements import checked_summary
from nf_timexer.config.settings import Config
from nf_timexer.data.summary import Split, Summary
from nf_timexer.data.table import Table
from nf_timexer.training.devices import first_device
from nf_timexer.training.fit import Fit
from nf_timexer.training.module import TrainingModule


def is_partitioned(dataset: Any) -> bool:
    return isinstance(dataset, _FilesDataset)


def refuse_joint(name: str) -> None:
    raise ValueError(
        f"{name} is a joint model, and Spark splits the series between workers. Use TimeXer or "
        "PatchTSTx without n_series, or pass a pandas or polars frame."
    )


def read_partition(files: _FilesDataset, index: int) -> Table:
    df, static_df = pd.read_parquet(files.files[index]), None
    if files.static_cols is not None:
        static_df = df[[files.id_col, *files.static_cols]].drop_duplicates(files.id_col)
        df = df.drop(columns=files.static_cols)
    names = files.id_col, files.time_col, files.target_col
    return as_table(TimeSeriesDataset.from_df(df, static_df, *names)[0])


def summarise(files: _FilesDataset, config: Config, split: Split) -> Summary:
    """The workers read the partitions, which the driver may have no room for."""
    from pyspark.sql import SparkSession

    count = len(files.files)
    indices = SparkSession.active().sparkContext.parallelize(range(count), count)
    parts = indices.map(partial(_summary_or_error, files, config, split)).collect()
    for part in parts:
        if isinstance(part, ValueError):
            raise part
    return Summary.pooled(parts)


def _summary_or_error(files: _FilesDataset, config: Config, split: Split, index: int) -> Any:
    try:
        return checked_summary(read_partition(files, index), config, split)
    except ValueError as error:
        return error  # Spark would bury it in a Java trace


def run(
    fit: Fit, module: TrainingModule, files: _FilesDataset, cluster: DistributedConfig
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
        state, metrics = TorchDistributor(processes, local, on_gpus).run(_work, fit, module, files)
    module.load_state_dict(state)
    return metrics


def _work(fit: Fit, module: TrainingModule, files: _FilesDataset) -> Any:
    metrics = fit.run(module, [read_partition(files, int(os.environ["RANK"]))])
    torch.distributed.destroy_process_group()
    return module.state_dict(), metrics
