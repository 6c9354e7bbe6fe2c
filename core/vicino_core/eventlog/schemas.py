"""The kinds of rows in the log, and their columns."""

from typing import Literal, NamedTuple

import pyarrow as pa

from vicino_core.arrow_rows import schema_of
from vicino_core.catalogue.changes import ITEM_SCHEMA
from vicino_core.catalogue.placements import PLACEMENT_SCHEMA
from vicino_core.events.columns import COMPACT_EVENT_SCHEMA, EVENT_SCHEMA
from vicino_core.events.event import Timestamp
from vicino_core.home.migrations import current_formats

LOG_FORMAT = current_formats()["log"]
FORMAT_KEY = "vicino.format"  # in each file's metadata


class Exposure(NamedTuple):
    """One list that a user was given in an experiment."""

    recommendation_id: str
    experiment: str
    variant: str
    user_id: str
    model: str
    item_ids: list[str]
    timestamp: Timestamp
    placement: str | None = None


class Withdrawal(NamedTuple):
    """A row of an import that its source no longer has."""

    import_id: str
    arrival: int


EXPOSURE_SCHEMA = schema_of(Exposure)
Kind = Literal["events", "items", "placements", "exposures", "withdrawals"]
SCHEMAS: dict[Kind, pa.Schema] = {
    "events": EVENT_SCHEMA,
    "items": ITEM_SCHEMA,
    "placements": PLACEMENT_SCHEMA,
    "exposures": EXPOSURE_SCHEMA,
    "withdrawals": schema_of(Withdrawal),
}
FILE_METADATA = {FORMAT_KEY: str(LOG_FORMAT)}


def join_tables(tables: list[pa.Table], kind: Kind) -> pa.Table:
    """One table of rows of this kind. Events get the compact schema."""
    schema = COMPACT_EVENT_SCHEMA if kind == "events" else SCHEMAS[kind]
    return pa.concat_tables([table.cast(schema) for table in tables or [schema.empty_table()]])
