"""Tells two series whose ids differ only in case from one series whose id is misspelt."""

import numpy as np
import pandas as pd

from nf_timexer.frames.columns import plain
from nf_timexer.frames.rows import FrameRows


def check_case(rows: FrameRows, known: pd.Index | None = None) -> None:
    """Each such id must share a time with its twin in these rows, unless it is `known` already."""
    ids = plain(rows.ids)
    if ids.inferred_type != "string":
        return
    known = ids[:0] if known is None else plain(known).astype(str)
    everyone = ids.append(known.difference(ids))
    groups, names = pd.factorize(everyone.str.casefold())
    if len(names) == len(everyone):
        return
    has_twin = np.bincount(groups)[groups] > 1
    chosen = np.flatnonzero(has_twin[rows.series])
    slots = pd.DataFrame({"series": rows.series[chosen], "time": rows.times[chosen]})
    slots = slots.drop_duplicates().assign(group=lambda slots: groups[slots["series"]])
    sharing = slots["series"][slots.duplicated(["group", "time"], keep=False)]
    for series in np.setdiff1d(np.flatnonzero(has_twin & ~everyone.isin(known)), sharing):
        raise ValueError(
            f"The ids {sorted(everyone[groups == groups[series]])!a} differ only in case, and the "
            "frame does not have both on the same date. Spell them alike, or rename them if they "
            "are distinct."
        )
