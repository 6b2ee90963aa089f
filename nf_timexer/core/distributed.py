"""Fits and forecasts on data that is not in memory: parquet directories, and Spark frames."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import partial, reduce
from operator import or_
from typing import Any

import numpy as np
import torch
from neuralforecast.compat import SparkDataFrame
from neuralforecast.tsdataset import BaseTimeSeriesDataset

from nf_timexer._neuralforecast import spark
from nf_timexer._neuralforecast.files import ParquetTables
from nf_timexer.core.built_ins import BuiltIn, as_dataset
from nf_timexer.core.inputs import reader_for
from nf_timexer.core.model_list import ModelList, training_labels
from nf_timexer.core.named_models import Vocabularies, inner
from nf_timexer.core.state import State
from nf_timexer.core.storage import Storage
from nf_timexer.frames.history import Reader


def is_spark(df: Any) -> bool:
    return isinstance(df, SparkDataFrame)


def refuse_options(state: State, **options: Any) -> None:
    scalers = state.scalers
    options |= {
        "local_scaler_type": scalers.temporal_type,
        "local_static_scaler_type": scalers.static_type,
    }
    if given := [name for name, value in options.items() if value is not None]:
        raise ValueError(
            f"{given[0]} needs data that fits in memory, so leave it out for parquet files and "
            "Spark. The models of nf_timexer scale the data and give intervals by themselves, and "
            "val_size holds out validation rows."
        )


def fit(
    models: ModelList,
    state: State,
    reader: Reader,
    frames: tuple[Any, Any],
    val_size: int,
    cluster: Any,
) -> State:
    """`frames` are `df`, which is a Spark frame or a list of directories, and `static_df`."""
    if is_spark(frames[0]):
        state = _fit_on_spark(models, state, reader, frames, val_size, cluster)
    else:
        state = _fit_on_files(models, state, ParquetTables(frames[0], reader, frames[1]), val_size)
    seen_rows = reduce(or_, (entry.seen_rows for entry in models), state.seen_rows)
    return replace(
        state,
        ranges={},
        fitted=True,
        history=None,
        tested=None,
        seen_rows=seen_rows,
        conformal=None,
    )


def _fit_on_files(models: ModelList, state: State, tables: ParquetTables, val_size: int) -> State:
    # Only built-in models need the labels and lengths before they train.
    seen = [
        (training_labels(t, val_size), t.lengths.max())
        for t in (tables if models.built_ins else [])
    ]
    vocabularies = models.vocabularies(state.vocabularies, [labels for labels, _ in seen])
    longest = int(max((length for _, length in seen), default=0))
    for entry in models:
        if isinstance(entry, BuiltIn):
            entry.model = entry.model.fit(Streamed(tables, vocabularies, longest), val_size)
        else:
            inner(entry.model).fit(tables, val_size)
    return replace(state, vocabularies=vocabularies, ids=tables.ids, partitions=())


class Streamed(BaseTimeSeriesDataset):
    """The directories as built-in models read them: a series at a time, padded on the left."""

    def __init__(self, tables: ParquetTables, vocabularies: Vocabularies, longest: int) -> None:
        self.tables, self.vocabularies, self.n_groups = tables, vocabularies, tables.n_groups
        first = as_dataset(tables.read(np.array([0])), vocabularies)
        super().__init__(first.temporal_cols, longest, tables.min_size, 0, None, first.static_cols)

    def __getitem__(self, series: int) -> dict[str, Any]:
        item = as_dataset(self.tables.read(np.array([series])), self.vocabularies)[0]
        padding = self.max_size - item["temporal"].shape[1]
        return item | {"temporal": torch.nn.functional.pad(item["temporal"], (padding, 0))}


def _fit_on_spark(
    models: ModelList,
    state: State,
    reader: Reader,
    frames: tuple[Any, Any],
    val_size: int,
    cluster: Any,
) -> State:
    if cluster is None:
        raise ValueError(
            "A fit on a Spark frame needs distributed_config. Pass "
            "neuralforecast.DistributedConfig(partitions_path, num_nodes, devices)."
        )
    for entry in models:
        if entry.joint:
            spark.refuse_joint(entry.name)
    partitions = spark.Partitions.write(spark.needed_columns(reader, *frames), reader, cluster)
    vocabularies, filled = state.vocabularies, None
    if models.built_ins:
        labels = partitions.on_workers(partial(training_labels, val_size=val_size))
        vocabularies = models.vocabularies(vocabularies, labels)
        filled = partitions.for_built_ins(partial(as_dataset, vocabularies=vocabularies))
    for entry in models:
        if isinstance(entry, BuiltIn):
            entry.model = entry.model.fit(filled, val_size, distributed_config=cluster)
        else:
            entry.model.fit(partitions, val_size, distributed_config=cluster)
    return replace(state, vocabularies=vocabularies, ids=None, partitions=partitions.files)


def runs_on_spark(state: State, df: Any) -> bool:
    return is_spark(df) or (df is None and bool(state.partitions))


def forecast(
    nf: Storage, call: Callable[..., Any], frames: tuple[Any, ...], engine: Any, same_dates: bool
) -> Any:
    """`call` is a method such as `predict`. Each worker calls it on pandas frames of its series."""
    (df, static_df, futr_df), state = frames, nf.state
    reader = reader_for(ModelList(nf.models), state, nf.freq, state.schema, static_df)
    if reader.joint:
        spark.refuse_joint("One of the models")
    if same_dates:
        raise ValueError(
            "same_dates does not work on Spark. Instead, give each series that ends early a last "
            "row at the common end, with a missing target."
        )
    if df is None:
        if engine is None:
            raise ValueError(
                "The models were fitted on Spark. Pass the Spark session as engine to forecast "
                "that data, or pass df."
            )
        df = engine.read.parquet(*state.partitions)
    light = copy(nf)
    light.state = replace(state, history=None)
    df = spark.needed_columns(reader, df, static_df)
    return spark.by_series(partial(call, light), df, futr_df, reader)
