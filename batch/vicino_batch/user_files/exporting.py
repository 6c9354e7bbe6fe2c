"""The current events, for use elsewhere."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vicino_batch.user_files.writing import write_rows
from vicino_core.events.columns import EVENT_SCHEMA
from vicino_core.events.snapshot import Snapshot
from vicino_core.home import Home
from vicino_core.redis_store.acknowledged import read_events
from vicino_core.settings import Settings

_SCHEMA = pa.schema([column for column in EVENT_SCHEMA if column.name != "arrival"])


def export_events(home: Home, settings: Settings, destination: Path | str) -> int:
    """Write the latest event per user, item and type, its repeats, and each session's. Returns how many.

    A replaced rating is no repeat. Rows are in order of arrival, so that an import of the file orders equal
    timestamps as this home does.
    """
    snapshot = Snapshot.of(read_events(home, settings))
    is_repeat = snapshot.in_profile & np.isnan(snapshot.records["rating"])
    rows = np.flatnonzero(snapshot.current | is_repeat | _is_latest_in_its_session(snapshot))
    events = snapshot.to_table(rows[np.argsort(snapshot.records["arrival"][rows], kind="stable")])

    def batches() -> Iterator[pa.RecordBatch]:
        for batch in events.select(_SCHEMA.names).to_batches(2**18):
            dated = pc.if_else(pc.equal(batch["timestamp"].cast(pa.int64()), 0), None, batch["timestamp"])
            yield batch.set_column(_SCHEMA.get_field_index("timestamp"), "timestamp", dated).cast(_SCHEMA)

    write_rows(batches(), _SCHEMA, destination)
    return len(rows)


def _is_latest_in_its_session(snapshot: Snapshot) -> np.ndarray:
    """Per event, whether it is the latest of its item and type in its session. So a basket stays whole."""
    rows = np.flatnonzero(snapshot.session_indices >= 0)
    columns = snapshot.records["type"], snapshot.item_indices, snapshot.session_indices
    keys = [column[rows] for column in (*columns, snapshot.owner_indices())]
    # The sort is stable, and an owner's events are oldest first.
    order = np.lexsort(keys)
    is_last = np.ones(len(rows), bool)
    is_last[:-1] = np.any([np.diff(key[order]) != 0 for key in keys], axis=0)
    is_latest = np.zeros(len(snapshot.records), bool)
    is_latest[rows[order[is_last]]] = True
    return is_latest
