"""The group of each series, from the columns that `sum_by` names."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from nf_timexer.config import checks
from nf_timexer.data.table import Table
from nf_timexer.frames.reading import Keys
from nf_timexer.frames.statics import look_up, static_frame


def read_groups(
    names: Sequence[str] | None,
    keys: Keys,
    ids: pd.Index,
    tables: Sequence[Table],
    frames: Sequence[Any],
    stored: Sequence[pd.DataFrame],
) -> tuple[np.ndarray, pd.DataFrame]:
    """Each id's group, and the groups' labels in order. Without `names`, each id is a group.

    A value comes from the `tables`, the user's `frames` or the `stored` ones, whichever is first.
    """
    if names is None:
        return np.arange(len(ids)), pd.DataFrame({keys.id: ids})
    if not names:
        return np.zeros(len(ids), np.intp), pd.DataFrame(index=range(1))
    if keys.time in names:
        raise ValueError(f"sum_by has {keys.time!r}, and totals are always by time. Leave it out.")
    read = [static_frame(table, keys.id) for table in tables]
    sources = [("static_df", frames[0]), *(("df", frame) for frame in (*frames[1:], *stored))]
    sources = [*(("df", frame) for frame in read), *sources]
    found = look_up(ids, [name for name in names if name != keys.id], keys.id, sources)
    found[keys.id] = pd.Series(ids)
    for name in names:
        if name not in found:
            headers = (getattr(frame, "columns", ()) for frame in (*read, frames[0], *stored))
            known = list(dict.fromkeys(x for header in headers for x in header if x != keys.id))
            raise ValueError(
                f"sum_by has {name!r}, which is no static covariate and no column of static_df. "
                f"Those are {known[:20]}. Pass it in static_df."
                f"{checks.suggestion(str(name), known)}"
            )
    labels = pd.DataFrame({name: _as_given(found[name]) for name in names})
    groups = labels.groupby(list(names), dropna=False, observed=True).ngroup().to_numpy()
    return groups, labels.take(np.unique(groups, return_index=True)[1])


def _as_given(labels: pd.Series) -> pd.Series:
    """A table holds whole numbers as floats."""
    labels = labels.infer_objects()
    return labels.astype("int64") if labels.dtype.kind == "f" and not any(labels % 1) else labels
