"""The columns of the log's Parquet files."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

LOG_FORMAT = 1
FORMAT_KEY = "vicino.format"
_METADATA = {FORMAT_KEY: str(LOG_FORMAT)}

# The fields of `Event`, in its order.
EVENT_SCHEMA = pa.schema(
    {
        "user_id": pa.string(),
        "session_id": pa.string(),
        "item_id": pa.string(),
        "type": pa.string(),
        "rating": pa.float64(),
        "timestamp": pa.timestamp("us", "UTC"),
        "arrival": pa.int64(),
    },
    metadata=_METADATA,
)

# The fields of `ItemChange`, in its order.
ITEM_SCHEMA = pa.schema(
    {
        "item_id": pa.string(),
        "action": pa.string(),
        "title": pa.string(),
        "tags": pa.list_(pa.string()),
        "available": pa.bool_(),
        "fields": pa.string(),
        "arrival": pa.int64(),
    },
    metadata=_METADATA,
)

# One list that a user was given in an experiment.
EXPOSURE_SCHEMA = pa.schema(
    {
        **dict.fromkeys(("recommendation_id", "experiment", "variant", "user_id", "model"), pa.string()),
        "item_ids": pa.list_(pa.string()),
        "timestamp": pa.timestamp("us", "UTC"),
    },
    metadata=_METADATA,
)


def table_of(rows: Sequence[Sequence[Any]], schema: pa.Schema) -> pa.Table:
    if not rows:
        return schema.empty_table()
    columns = zip(*rows, strict=True)
    return pa.table(
        [pa.array(c, field.type) for c, field in zip(columns, schema, strict=True)], schema=schema
    )
