"""The host's data sets as panels: whole if in memory, a few series at a time if on disk."""

import numpy as np
import pandas as pd
import pyarrow.dataset
from neuralforecast.tsdataset import (
    BaseTimeSeriesDataset,
    LocalFilesTimeSeriesDataset,
    TimeSeriesDataset,
)

from nf_timexer._host.layout import MISSING_SUFFIX, Layout
from nf_timexer._host.panel import Panel

# Parquet directories are read in groups of about this many values (128 MB).
VALUES_IN_MEMORY = 2**25


class Source:
    """Numbered panels, of which one is in memory at a time."""

    def __init__(self, dataset: BaseTimeSeriesDataset, layout: Layout, seed: int) -> None:
        self.dataset, self.layout = dataset, layout
        self._loaded: dict[int, Panel] = {}
        self.groups = [np.arange(len(dataset))]
        if isinstance(dataset, LocalFilesTimeSeriesDataset):
            _check_listed_order(dataset, layout)
            values = len(dataset) * dataset.max_size * len(dataset.temporal_cols)
            if values > VALUES_IN_MEMORY and not layout.joint:
                # Shuffled, so that each group is a fair sample of the series.
                order = np.random.default_rng(seed).permutation(len(dataset))
                self.groups = np.array_split(order, min(-(-values // VALUES_IN_MEMORY), len(order)))

    def __len__(self) -> int:
        return len(self.groups)

    def __getitem__(self, index: int) -> Panel:
        if index not in self._loaded:
            group = self.groups[index]
            self._loaded.clear()
            on_disk = isinstance(self.dataset, LocalFilesTimeSeriesDataset)
            self._loaded[index] = Panel(self._read(group) if on_disk else self.dataset, self.layout)
        return self._loaded[index]

    def _read(self, group: np.ndarray) -> TimeSeriesDataset:
        files = self.dataset
        flags = [name + MISSING_SUFFIX for name in self.layout.temporal]
        wanted = [
            files.target_col,
            *self.layout.temporal,
            *flags,
            "available_mask",
            "sample_weight",
        ]
        frames = []
        for index in group:
            table = pyarrow.dataset.dataset(files.files_ds[index], format="parquet")
            present = [name for name in dict.fromkeys(wanted) if name in table.schema.names]
            frame = table.to_table([files.time_col, *present]).sort_by(files.time_col).to_pandas()
            frames.append(frame.assign(available_mask=frame.get("available_mask", 1.0)))
        rows = pd.concat(frames).drop(columns=files.time_col)
        return TimeSeriesDataset(
            temporal=rows.to_numpy(np.float32, copy=True),
            temporal_cols=rows.columns,
            indptr=np.cumsum([0, *map(len, frames)]),
            y_idx=0,
            static=None if files.static is None else files.static[group],
            static_cols=files.static_cols,
        )


def _check_listed_order(files: LocalFilesTimeSeriesDataset, layout: Layout) -> None:
    """The host sorts `static_df` and later frames by id, but takes directories as listed."""
    if not layout.static and not layout.joint:
        return
    if layout.static and len(files.static) != len(files):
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
