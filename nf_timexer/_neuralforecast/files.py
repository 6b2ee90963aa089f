"""Parquet directories as tables, a few series at a time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.dataset
from neuralforecast.tsdataset import LocalFilesTimeSeriesDataset, TimeSeriesDataset

from nf_timexer._neuralforecast.datasets import as_table
from nf_timexer.config.settings import Config
from nf_timexer.data.table import MASK, MISSING_SUFFIX, WEIGHT, Table

# Directories are read in groups of about this many values (128 MB).
VALUES_IN_MEMORY = 2**25


class ParquetTables(Sequence[Table]):
    """Each table is read when it is asked for, and is not kept."""

    def __init__(self, files: LocalFilesTimeSeriesDataset, config: Config, seed: int) -> None:
        _check_listed_order(files, config)
        self.files, self.covariates = files, config.covariates.temporal
        self.groups = [np.arange(len(files))]
        values = len(files) * files.max_size * len(files.temporal_cols)
        if values > VALUES_IN_MEMORY and not config.joint:
            # Shuffled, so that each group is a fair sample of the series.
            order = np.random.default_rng(seed).permutation(len(files))
            self.groups = np.array_split(order, min(-(-values // VALUES_IN_MEMORY), len(order)))

    def __len__(self) -> int:
        return len(self.groups)

    def __getitem__(self, index: Any) -> Any:
        files, group = self.files, self.groups[index]
        flags = [name + MISSING_SUFFIX for name in self.covariates]
        wanted = [files.target_col, *self.covariates, *flags, MASK, WEIGHT]
        frames = []
        for series in group:
            table = pyarrow.dataset.dataset(files.files_ds[series], format="parquet")
            present = [name for name in dict.fromkeys(wanted) if name in table.schema.names]
            frame = table.to_table([files.time_col, *present]).sort_by(files.time_col).to_pandas()
            frames.append(frame.assign(available_mask=frame.get(MASK, 1.0)))
        rows = pd.concat(frames).drop(columns=files.time_col)
        dataset = TimeSeriesDataset(
            temporal=rows.to_numpy(np.float32, copy=True),
            temporal_cols=rows.columns,
            indptr=np.cumsum([0, *map(len, frames)]),
            y_idx=0,
            static=None if files.static is None else files.static[group],
            static_cols=files.static_cols,
        )
        return as_table(dataset)


def _check_listed_order(files: LocalFilesTimeSeriesDataset, config: Config) -> None:
    """The host sorts `static_df` and later frames by id, but takes directories as listed."""
    if not config.covariates.stat and not config.joint:
        return
    if files.static is not None and len(files.static) != len(files):
        raise ValueError(
            f"static_df has {len(files.static)} rows but there are {len(files)} directories. "
            "Pass exactly one row for each."
        )
    numbers = pd.to_numeric(files.indices, errors="coerce")
    if not (numbers if numbers.notna().all() else files.indices).is_monotonic_increasing:
        raise ValueError(
            f"The directories are listed as {files.indices.tolist()[:5]}..., and series are "
            "matched by position. List them sorted by id, in numeric order if the ids are numbers."
        )
