"""The columns of the log's Parquet files."""

from collections.abc import Sequence
from typing import Any, Literal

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


Kind = Literal["events", "items", "exposures"]
SCHEMAS: dict[Kind, pa.Schema] = {"events": EVENT_SCHEMA, "items": ITEM_SCHEMA, "exposures": EXPOSURE_SCHEMA}
REPEATING_COLUMNS = {"events": ["user_id", "session_id", "item_id", "type"], "items": [], "exposures": []}


def compact_schema(kind: Kind) -> pa.Schema:
    """The log's columns with repeating strings dictionary-encoded, which saves most of the memory."""
    coded = pa.dictionary(pa.int32(), pa.string())
    return pa.schema([c.with_type(coded) if c.name in REPEATING_COLUMNS[kind] else c for c in SCHEMAS[kind]])


def join_tables(tables: list[pa.Table], kind: Kind) -> pa.Table:
    schema = compact_schema(kind)
    return pa.concat_tables([table.cast(schema) for table in tables or [schema.empty_table()]])
