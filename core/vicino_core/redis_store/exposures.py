"""The stream through which exposures, the lists that an experiment gave out, reach the log."""

from collections import deque
from collections.abc import Sequence
from typing import Any

import redis

from vicino_core.arrow_rows import table_of
from vicino_core.eventlog.log import Log
from vicino_core.eventlog.parquet import read_batches
from vicino_core.eventlog.schemas import EXPOSURE_SCHEMA, Exposure
from vicino_core.home import Home
from vicino_core.redis_store.acknowledged import read_streams
from vicino_core.redis_store.keys import Keys
from vicino_core.redis_store.retained import entries_after
from vicino_core.redis_store.stream_entries import (
    FORMAT_FIELD,
    StreamEntry,
    content_of,
    readable,
    rows_reader,
)
from vicino_core.settings import Settings

_read_exposures = rows_reader(Exposure)


def encode_exposures(rows: Sequence[bytes]) -> dict[Any, Any]:
    """The stream entry for these rows, each of which is an `Exposure` as a JSON list."""
    return {FORMAT_FIELD: b"[" + b",".join(rows) + b"]"}


def decode_exposures(entry: StreamEntry) -> list[Any]:
    return _read_exposures(content_of(entry))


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
