"""Ids and their type as plain values. NeuralForecast saves only text, numbers and times."""

import datetime
import decimal
import uuid
from collections.abc import Callable
from typing import Any

import pandas as pd
import pyarrow as pa
from utilsforecast.compat import pl

FROM_TEXT: dict[str, Callable[[str], Any]] = {
    "UUID": uuid.UUID,
    "Decimal": decimal.Decimal,
    "date": datetime.date.fromisoformat,
}


def record_ids(ids: pd.Index | None) -> Any:
    if isinstance(ids, pd.CategoricalIndex):
        codes = ids.codes.astype("int64")
        return {"categories": record_ids(ids.categories), "codes": codes, "ordered": ids.ordered}
    if ids is None or (kind := type(ids[0]).__name__) not in FROM_TEXT:
        return ids
    return {"type": kind, "texts": list(map(str, ids))}


def restore_ids(record: Any) -> Any:
    if not isinstance(record, dict):
        return record
    if "codes" in record:
        labels = restore_ids(record["categories"])
        return pd.Index(pd.Categorical.from_codes(record["codes"], labels, record["ordered"]))
    return pd.Index(list(map(FROM_TEXT[record["type"]], record["texts"])), dtype=object)


def record_id_type(id_type: Any) -> str | None:
    """An empty column in Arrow's own format. It holds the labels of an Enum too."""
    if id_type is None or isinstance(id_type, pd.ArrowDtype):
        return id_type and pa.schema({"id": id_type.pyarrow_dtype}).serialize().to_pybytes().hex()
    if id_type == pl.Object:
        return "object"
    return pl.DataFrame(schema={"id": id_type}).write_ipc_stream(None).getvalue().hex()


def restore_id_type(record: str | None, polars: bool) -> Any:
    if record is None or record == "object":
        return record and pl.Object
    if polars:
        return pl.read_ipc_stream(bytes.fromhex(record)).schema["id"]
    return pd.ArrowDtype(pa.ipc.read_schema(pa.py_buffer(bytes.fromhex(record))).types[0])
