"""An exposure is one list that a user was given in an experiment. It goes through a stream into the log."""

from collections import deque
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import numpy as np
import pyarrow as pa
import redis
from pydantic import Field, TypeAdapter

from vicino_core.eventlog.log import Log
from vicino_core.eventlog.parquet import read_batches
from vicino_core.events.columns import DictColumn
from vicino_core.events.event import owner_digest
from vicino_core.home import Home
from vicino_core.redis_store.acknowledged import read_streams
from vicino_core.redis_store.keys import Keys
from vicino_core.redis_store.retained import entries_after
from vicino_core.redis_store.stream_entries import FORMAT_FIELD, StreamEntry, content_of, readable
from vicino_core.schemas import EXPOSURE_SCHEMA, table_of
from vicino_core.settings import Settings

_ROWS = TypeAdapter(list[tuple[str, str, str, str, str, list[str], Annotated[int, Field(ge=0, lt=2**53)]]])


def encode_exposures(rows: Sequence[bytes]) -> dict[Any, Any]:
    """Each row is a JSON list in the order of `EXPOSURE_SCHEMA`."""
    return {FORMAT_FIELD: b"[" + b",".join(rows) + b"]"}


def decode_exposures(entry: StreamEntry) -> list[Any]:
    return _ROWS.validate_json(content_of(entry))


def read_exposures(home: Home, settings: Settings) -> Any:
    """All exposures as an Arrow data set, to be scanned under `Log.reading`.

    One that the archiver is moving may be in it twice.
    """
    from pyarrow import dataset

    rows = read_streams(home, settings, _retained_exposures) or []
    paths = Log(home).files("exposures")
    for path in paths:
        # Mends a damaged file, and refuses one of another format.
        deque(read_batches(path), maxlen=0)
    stored = dataset.dataset(list(map(str, paths)), EXPOSURE_SCHEMA)
    return dataset.dataset([stored, dataset.dataset(table_of(rows, EXPOSURE_SCHEMA))])


def _retained_exposures(client: redis.Redis, keys: Keys) -> list[Any]:
    pages = entries_after(client, keys.exposures)
    return [row for entries in pages for rows in readable(entries, decode_exposures) for row in rows]


def erasure_times(user_ids: Sequence[str], erased: Mapping[str, int]) -> np.ndarray:
    """Up to when, in Unix microseconds, each user's exposures are erased. -1 where none is."""
    if not erased:
        return np.full(len(user_ids), -1, np.int64)
    return np.array([erased.get(owner_digest(user_id), -1) // 1_000 for user_id in user_ids], np.int64)


def outlive_erasures(exposures: pa.Table, erased: Mapping[str, int]) -> np.ndarray:
    users = DictColumn.of(exposures["user_id"])
    erased_until = erasure_times(users.values.to_pylist(), erased)[users.indices]
    return exposures["timestamp"].cast(pa.int64()).to_numpy() > erased_until
