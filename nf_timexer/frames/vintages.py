"""The forecasts of future covariates that existed at each cutoff of a backtest."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from nf_timexer.data.table import MISSING_SUFFIX, Table
from nf_timexer.data.windows import Windows
from nf_timexer.frames import merging
from nf_timexer.frames.dates import in_zone_of, read_times
from nf_timexer.frames.frequency import advance, steps_from
from nf_timexer.frames.grid import refuse_freq
from nf_timexer.frames.history import Reader
from nf_timexer.frames.reading import read_cells
from nf_timexer.frames.rows import FrameRows
from nf_timexer.frames.slicing import times_of

CUTOFF = "cutoff"


@dataclass(frozen=True, eq=False)
class Vintages:
    """`sources` (`series, windows, h`) holds each step's position in `rows`, or -1 for none."""

    rows: FrameRows
    sources: np.ndarray

    @classmethod
    def read(
        cls, reader: Reader, table: Table, windows: Windows, futr_df: Any, gap: int
    ) -> Vintages | None:
        """Each step gets the newest row that was issued at its window's cutoff or before."""
        if futr_df is None:
            return None
        if not reader.future:
            warnings.warn("futr_df is ignored, since no model has a futr_exog_list.", stacklevel=3)
            return None
        rows, issued = _read(reader, table, futr_df)
        firsts = times_of(table)[table.indptr[:-1]]
        places, misfits = steps_from(firsts, table.step, rows.series, rows.times)
        if misfits.any():
            refuse_freq(rows, np.flatnonzero(misfits), reader.freq)
        given = pd.DataFrame({"slot": places * len(table) + rows.series, CUTOFF: issued})
        if len(twice := np.flatnonzero(given.duplicated())):
            raise ValueError(
                f"futr_df has several rows for {rows.describe(twice[:1])} with the cutoff "
                f"{issued[twice[0]]}. Keep one for each id, time and cutoff."
            )

        # A joint model also reads the series whose own window is not scored.
        needed = windows.wanted | (windows.wanted.any(0) & reader.joint)
        series, starts, h = needed.nonzero()[0], windows.rows[needed], windows.h
        cutoffs = advance(firsts, table.step, series, starts - 1)
        slots = (starts[:, None] + np.arange(h)) * len(table) + series[:, None]
        asked = pd.DataFrame({"slot": slots.ravel(), CUTOFF: cutoffs.repeat(h)})
        sources = np.full((*needed.shape, h), -1)
        sources[needed] = _newest(asked, given).reshape(-1, h)
        _report_absent(table, windows, sources[windows.wanted] < 0, gap)
        return cls(rows, sources)

    def part(self, windows: slice) -> Vintages:
        return replace(self, sources=self.sources[:, windows])

    def written_into(self, table: Table, windows: Windows, index: int) -> Table:
        """The table as one window of each series knew it. Earlier rows keep their actual values."""
        places = windows.rows[:, [index]] + np.arange(windows.h)
        series, step = np.nonzero((places >= 0) & (places < table.lengths[:, None]))
        places, sources = places[series, step], self.sources[series, index, step]
        known = {n: np.where(sources < 0, np.nan, x[sources]) for n, x in self.rows.columns.items()}
        times = times_of(table)[table.indptr[series] + places]
        rows = replace(self.rows, series=series, times=times, columns=known)
        return merging.continued(table, rows, places + 1 - table.lengths[series])


def _read(reader: Reader, table: Table, futr_df: Any) -> tuple[FrameRows, pd.Index]:
    """The rows of the table's series, and when each was issued."""
    header = list(getattr(futr_df, "columns", [CUTOFF]))
    if CUTOFF not in header:
        raise ValueError(
            f"futr_df has no column {CUTOFF!r}, only {header[:20]}. In a backtest it must say "
            "when each row's forecast was made."
        )
    names = tuple(name for name in reader.future if name in header) or reader.future
    keys, marks = [*reader.keys[:2], CUTOFF], [f"{name}{MISSING_SUFFIX}" for name in names]
    required = dict.fromkeys(names, "futr_exog_list")
    cells = read_cells(futr_df, "futr_df", keys, required, marks, table.ids)
    issued = read_cutoffs(table, cells.pop(CUTOFF), "futr_df's cutoff")
    rows = merging.read_further(table, cells, reader.keys, "futr_df", reader.kinds.argument)
    rows = rows.with_gaps_as_nan(reader.keys.target, names)
    known, unknown = merging.of_known_series(table, rows)
    if not len(known):
        raise ValueError(
            f"futr_df has none of the data's ids, only {unknown[:10].tolist()}. Spell them alike."
        )
    if actual := [name for name in reader.future if name not in names]:
        warnings.warn(
            f"futr_df lacks {actual}, so the backtest reads their actual values. That is fair "
            "only if they were known at each cutoff.",
            stacklevel=4,
        )
    return known, issued[~rows.ids.isin(unknown)[rows.series]]


def read_cutoffs(table: Table, given: pd.Series, name: str) -> pd.Index:
    """Times that can be compared with the table's."""
    known, times = times_of(table), read_times(given, table.step)
    if getattr(known, "tz", None) is not None and times.tz is None:
        times = times.tz_localize(known.tz)  # noon is the data's noon
    return in_zone_of(known, times, table.step, name)


def _newest(asked: pd.DataFrame, given: pd.DataFrame) -> np.ndarray:
    """For each asked slot and cutoff, the position of the last given row up to then, or -1."""
    given = given.astype(asked.dtypes).assign(source=np.arange(len(given)))
    asked = asked.sort_values(CUTOFF)
    found = pd.merge_asof(asked, given.sort_values(CUTOFF), on=CUTOFF, by="slot")["source"]
    return found.fillna(-1).to_numpy(np.int64)[asked.index.argsort()]


def _report_absent(table: Table, windows: Windows, absent: np.ndarray, gap: int) -> None:
    """Refuse a scored step without a row, and warn of one in the gap."""
    inside = windows.rows[windows.wanted][:, None] + np.arange(windows.h)
    inside = inside < table.lengths[windows.series, None]
    places = np.where(inside, windows.horizons(table), 0)
    absent = absent & inside & ~np.isnan(table.columns[table.target][places])
    if not absent.any():
        return
    if is_scored := absent[:, gap:].any():
        absent[:, :gap] = False
    window, times = absent.nonzero()[0], times_of(table)
    rows = FrameRows(table.ids, windows.series[window], times[places[absent]])
    lacks = (
        f"futr_df has no row for {rows.describe(np.arange(len(rows)))} that was issued in time. "
        f"The first needs a cutoff of {times[windows.first_rows(table)[window[0]] - 1]} or earlier."
    )
    if is_scored:
        raise ValueError(f"{lacks} Add these rows, with NaN for what was not known.")
    warnings.warn(f"{lacks} The covariates of those rows count as missing.", stacklevel=4)
