"""Ids are held as plain values. These give a result's ids the type that the user's had."""

from typing import Any

import pandas as pd
import pyarrow as pa
from utilsforecast.compat import pl


def as_arrow(ids: pd.Series, id_type: pd.ArrowDtype) -> Any:
    codes, distinct = pd.factorize(ids)
    kind = id_type.pyarrow_dtype
    if pa.types.is_dictionary(kind):
        values = pa.array(distinct.tolist(), kind.value_type)
        typed = pa.DictionaryArray.from_arrays(codes, values, ordered=kind.ordered).cast(kind)
    else:
        typed = pa.array(distinct.tolist(), kind).take(codes)
    return pd.arrays.ArrowExtensionArray(typed)


def as_polars(ids: pd.Series, id_type: Any) -> Any:
    if id_type == pl.Object:
        return pl.Series(ids.name, ids.tolist(), pl.Object)
    column = pl.from_pandas(ids)
    if id_type == pl.Enum:  # a new id may be none of its labels
        fits = ids.isin(id_type.categories.to_list()).all()
    else:
        fits = id_type in (pl.Categorical, pl.Date, pl.Decimal)
    return column.cast(id_type) if fits else column
