"""Parquet directories as tables, a few series at a time."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow.dataset

from nf_timexer.data.table import MASK, WEIGHT, Table
from nf_timexer.frames.history import Reader, own

# Directories are read in groups of about this many values (128 MB).
VALUES_IN_MEMORY = 2**25


class ParquetTables(Sequence[Table]):
    """Each directory is a series. A table is read when it is asked for, and is not kept."""

    def __init__(self, directories: Sequence[Any], reader: Reader, static_df: Any) -> None:
        for directory in directories or [None]:
            if not isinstance(directory, str | os.PathLike) or not Path(directory).is_dir():
                raise ValueError(
                    f"df lists {directory!r}, which is not a directory. Pass a frame, or a list "
                    "of directories that each hold the parquet files of one series."
                )
        names = [unquote(Path(directory).name.split("=")[-1]) for directory in directories]
        are_numbers = all(name.isdecimal() and str(int(name)) == name for name in names)
        ids = pd.Index(list(map(int, names)) if are_numbers else names)
        if not ids.is_unique:
            raise ValueError(
                f"Several directories are named after the id {ids[ids.duplicated()][0]!r}. Put "
                "each series' files in one directory."
            )
        order = ids.argsort()
        self.ids, self.directories = ids[order], [os.fspath(directories[i]) for i in order]
        self.reader, self.static_df = reader, static_df
        sizes = [self._files(series).count_rows() for series in range(len(ids))]
        self.n_groups, self.min_size = len(ids), min(sizes)
        count = -(-sum(sizes) * (len(reader.temporal) + 2) // VALUES_IN_MEMORY)
        # Shuffled, so that each group is a fair sample of the series.
        shuffled = np.random.default_rng(0).permutation(len(ids))
        self.groups = np.array_split(shuffled, 1 if reader.joint else np.clip(count, 1, len(ids)))

    def __len__(self) -> int:
        return len(self.groups)

    def __getitem__(self, index: Any) -> Any:
        return self.read(np.sort(self.groups[index]))

    def read(self, series: np.ndarray) -> Table:
        frames = list(map(self._frame, series))
        for mark in (MASK, WEIGHT):  # a directory may lack what another has
            if any(mark in frame for frame in frames):
                frames = [frame.assign(**{mark: frame.get(mark, 1)}) for frame in frames]
        return own(self.reader.history(pd.concat(frames, ignore_index=True), self.static_df))

    def _files(self, series: int) -> pyarrow.dataset.Dataset:
        return pyarrow.dataset.dataset(self.directories[series], format="parquet")

    def _frame(self, series: int) -> pd.DataFrame:
        files = self._files(series)
        frame = files.to_table(self.reader.columns_among(files.schema.names)).to_pandas()
        return frame.assign(**{self.reader.keys.id: self.ids[series]})
