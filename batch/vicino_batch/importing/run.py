"""Clean CSV, Parquet and in-memory tables, read into the log's columns."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
import xxhash

from vicino_batch.importing.options import ImportOptions
from vicino_core.errors import VicinoError
from vicino_core.events import stamp_arrivals
from vicino_core.home import Home
from vicino_core.log import Log, join_tables, write_file
from vicino_core.progress import Progress, silent
from vicino_core.schemas import EVENT_SCHEMA, ITEM_SCHEMA
from vicino_core.settings import Settings

_ITEM = ("item_id", "itemId", "movieId", "item")
_USER = ("user_id", "userId", "user")


@dataclass
class ImportSummary:
    events: int
    items: int
    stored: bool

    def lines(self) -> list[str]:
        return [f"Read {self.events:,} events and {self.items:,} items."]

    def as_json(self) -> dict[str, Any]:
        return asdict(self)


def _is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def _table(source: Any) -> pa.Table:
    if isinstance(source, list):
        return pa.table({name: [row.get(name) for row in source] for name in set().union(*source)})
    if not _is_path(source):
        return pa.table(source)
    if Path(source).suffix == ".parquet":
        return pq.read_table(source)
    types = dict.fromkeys([*_ITEM, *_USER, "session_id"], pa.string())
    options = pa.csv.ConvertOptions(column_types=types, strings_can_be_null=True, null_values=[""])
    return pa.csv.read_csv(source, convert_options=options)


def _column(table: pa.Table, *names: str | None) -> pa.ChunkedArray:
    return next((table[name] for name in names if name in table.column_names), pa.nulls(len(table)))


def _events(source: Any, options: ImportOptions) -> pa.Table:
    table = _table(source)
    items = _column(table, options.item_column, *_ITEM)
    if items.null_count:
        raise VicinoError("Every row needs an item id. Name its column with --item-column.")
    ratings = _column(table, options.rating_column, "rating").cast(pa.float64())
    times = _column(table, options.timestamp_column, "timestamp")
    if not pa.types.is_timestamp(times.type):
        times = pc.multiply(times.cast(pa.int64()), 10**6)
    columns = [
        _column(table, options.user_column, *_USER),
        _column(table, options.session_column, "session_id"),
        items,
        pc.coalesce(
            _column(table, options.type_column, "type").cast(pa.string()),
            pc.if_else(ratings.is_valid(), "rating", "view"),
        ),
        ratings,
        times.cast(pa.timestamp("us", "UTC")).cast(pa.int64()).fill_null(0),
        np.arange(len(table)) + stamp_arrivals(len(table)),
    ]
    return pa.table(columns, names=EVENT_SCHEMA.names).cast(EVENT_SCHEMA)


def _items(source: Any) -> pa.Table:
    table = _table(source)
    tags = _column(table, "tags", "genres")
    columns = [
        _column(table, *_ITEM),
        pa.repeat("patch", len(table)),
        _column(table, "title"),
        pc.split_pattern(tags, "|") if tags.type == pa.string() else tags,
        _column(table, "available"),
        pa.nulls(len(table)),
        np.arange(len(table)) + stamp_arrivals(len(table)),
    ]
    return pa.table(columns, names=ITEM_SCHEMA.names).cast(ITEM_SCHEMA)


def read_tables(
    events: Any, items: Any, options: ImportOptions, settings: Settings
) -> tuple[pa.Table, pa.Table]:
    sources = events if isinstance(events, list) and all(map(_is_path, events)) else [events]
    return (
        join_tables([_events(source, options) for source in sources], "events"),
        ITEM_SCHEMA.empty_table() if items is None else _items(items),
    )


def import_files(
    home: Home | None,
    sources: Sequence[Any],
    items: Any,
    options: ImportOptions,
    settings: Settings,
    *,
    dry_run: bool = False,
    progress: Progress = silent,
) -> ImportSummary:
    events = join_tables([_events(source, options) for source in sources], "events")
    changes = read_tables([], items, options, settings)[1]
    paths = [Path(source) for source in [*sources, items] if _is_path(source)]
    digests = [xxhash.xxh3_128_hexdigest(path.read_bytes()) for path in paths]
    if dry_run or home is None:
        return ImportSummary(len(events), len(changes), False)
    log = Log(home)
    with home.lock("import"):
        known = {digest for earlier in log.imports() for digest in earlier.digests}
        arrivals = np.concatenate([events["arrival"], changes["arrival"]])
        if not len(arrivals) or (digests and known.issuperset(digests)):
            return ImportSummary(0, 0, False)
        with log.new_import() as (manifest, folder):
            write_file(folder / "events.parquet", events, "events")
            write_file(folder / "items.parquet", changes, "items")
            manifest.sources, manifest.digests = [*map(str, paths)], digests
            manifest.events, manifest.items = len(events), len(changes)
            manifest.first_arrival, manifest.last_arrival = int(arrivals.min()), int(arrivals.max())
    return ImportSummary(len(events), len(changes), True)
