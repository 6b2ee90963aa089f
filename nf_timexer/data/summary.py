"""What a plan needs to know of the training rows. Summaries of parts of the data add up."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import chain
from operator import or_
from typing import Any, NamedTuple

import numpy as np

from nf_timexer.data.normalisation import FLAT
from nf_timexer.data.seen_rows import SeenRows
from nf_timexer.data.table import Label, Table

SAMPLE_SERIES, SAMPLE_ROWS = 256, 4096


class Split(NamedTuple):
    """The rows at the end of each series that do not train: validation rows, then test rows."""

    val_size: int = 0
    test_size: int = 0

    @property
    def held_out(self) -> int:
        return self.val_size + self.test_size


class Moments(NamedTuple):
    rows: int = 0
    mean: float = 0.0
    spread: float = 0.0

    @classmethod
    def of(cls, values: np.ndarray) -> Moments:
        values = values[~np.isnan(values)]
        if not len(values):
            return cls()
        mean, spread = float(values.mean(dtype=float)), float(values.std(dtype=float))
        return cls(len(values), mean, spread * (spread > FLAT[values.itemsize] * abs(mean)))

    @classmethod
    def pooled(cls, parts: Sequence[Moments]) -> Moments:
        rows, means, spreads = np.array(parts).T
        share = rows / max(rows.sum(), 1)
        mean = float(share @ means)
        spread = float(np.sqrt(share @ (spreads**2 + (means - mean) ** 2)))
        return cls(int(rows.sum()), mean, spread * (spread > FLAT[8] * abs(mean)))


@dataclass(frozen=True, eq=False)
class Summary:
    observed: np.ndarray  # each series' observed training rows
    longest: int  # the most rows from a series' first observed training row to its last
    target: Moments
    covariates: Mapping[str, Moments]
    categories: Mapping[str, tuple[Label, ...]]  # the labels that occur in the training rows
    step: Any
    sample: np.ndarray  # the last training rows of some targets, side by side, to find seasons in
    seen_rows: SeenRows
    ids: tuple[str, ...]  # of the series that have training rows

    @classmethod
    def of(
        cls, table: Table, temporal: Collection[str], static: Collection[str], split: Split
    ) -> Summary:
        training = table.training_rows(split.held_out)
        observed = table.observed_training_rows(split.held_out)
        rows = np.flatnonzero(observed)
        first, stop = np.searchsorted(rows, [table.indptr[:-1], table.indptr[1:]])
        trains = first < stop
        spans = rows[stop[trains] - 1] - rows[first[trains]] + 1

        covariates, categories = {}, {}
        for name in (*temporal, *static):
            if name in static:
                values = table.static[name][trains]
            else:
                values = table.columns[name][training if name in table.independent else observed]
            covariates[name] = Moments.of(values)
            if name in table.categories:
                codes = np.flatnonzero(np.bincount(np.nan_to_num(values).astype(np.intp))[1:])
                categories[name] = tuple(table.categories[name][code] for code in codes)
        target = Moments.of(table.columns[table.target][observed])
        seen_rows = SeenRows.of(table, split.test_size)
        longest = int(spans.max(initial=0))
        return cls(
            stop - first,
            longest,
            target,
            covariates,
            categories,
            table.step,
            _sample(table, split),
            seen_rows,
            () if table.ids is None else tuple(table.ids[trains].astype(str).tolist()),
        )

    @classmethod
    def pooled(cls, parts: Sequence[Summary]) -> Summary:
        labels = {
            name: tuple(dict.fromkeys(chain(*(part.categories.get(name, ()) for part in parts))))
            for name in dict.fromkeys(chain(*(part.categories for part in parts)))
        }
        return cls(
            np.concatenate([part.observed for part in parts]),
            max(part.longest for part in parts),
            Moments.pooled([part.target for part in parts]),
            {
                n: Moments.pooled([part.covariates[n] for part in parts])
                for n in parts[0].covariates
            },
            labels,
            parts[0].step,
            parts[0].sample,
            reduce(or_, (part.seen_rows for part in parts)),
            tuple(chain(*(part.ids for part in parts))),
        )


def _sample(table: Table, split: Split) -> np.ndarray:
    series = np.arange(len(table))[:: -(-len(table) // SAMPLE_SERIES)]
    starts, stops = table.indptr[series, None], table.indptr[series + 1, None] - split.held_out
    rows = stops + np.arange(-(stops - starts).max().clip(1, SAMPLE_ROWS), 0)
    return np.where(rows < starts, np.nan, table.columns[table.target].take(rows, mode="clip"))
