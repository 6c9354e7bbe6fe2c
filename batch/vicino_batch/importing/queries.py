"""A query as a sheet. It runs once, and its rows wait in scratch space for whoever reads them again."""

import re
import threading
import uuid
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path

import numpy as np
import pyarrow as pa

from vicino_batch.importing.column_names import holds
from vicino_batch.importing.sheets import Chunk, Sheet
from vicino_batch.importing.sources import Query
from vicino_batch.user_files.databases import quoted, run_query, sqlite_tables
from vicino_batch.user_files.scratch import Allowance
from vicino_core.errors import VicinoError, some_of
from vicino_core.eventlog.schemas import Kind
from vicino_core.settings.import_options import ImportOptions, flag

_CATALOGUE_TABLE = re.compile(r"(item|product|movie|film|book|article)s?|catalog(ue)?", re.IGNORECASE)


def query_sheet(query: Query, kind: Kind, options: ImportOptions, scratch: Callable[[], Path]) -> Sheet:
    sql, form = query.sql, "query"
    if sql is None:
        table = _fitting_table(query, kind, options)
        sql, form = f"SELECT * FROM {quoted(table)}", f"the table {table}"
    batches, lock, allowance = run_query(query.name, query.database, sql), threading.Lock(), Allowance()
    names, stored = next(batches).schema.names, list[Path]()
    failures: list[VicinoError] = []  # after one, the stream would seem to have ended

    def batch_at(number: int) -> pa.RecordBatch | None:
        with lock:
            if number < len(stored):
                with pa.OSFile(str(stored[number])) as file:
                    return pa.ipc.open_stream(file).read_next_batch()
            if failures:
                raise failures[0]
            try:
                return store(next(batches, None))
            except VicinoError as error:
                failures.append(error)
                raise

    def store(batch: pa.RecordBatch | None) -> pa.RecordBatch | None:
        if batch is not None:
            path = scratch() / uuid.uuid4().hex
            allowance.write(query.name, batch.nbytes, path.parent)
            with pa.ipc.new_stream(str(path), batch.schema) as writer:
                writer.write_batch(batch)
            stored.append(path)
        return batch

    def chunks() -> Iterator[Chunk]:
        rows = 0
        for number in count():
            if (batch := batch_at(number)) is None:
                return
            # The length is not known before the end, so the share read only nears 1.
            done = 1 if len(batch) < 2**12 else rows / (rows + 10**7)
            yield Chunk(batch.columns, np.arange(rows, rows := rows + len(batch)) + 1, done)

    return Sheet(query.name, names, chunks, form, unit="row", exact=True)


def _fitting_table(query: Query, kind: Kind, options: ImportOptions) -> str:
    """The one table of an SQLite file that holds events, or items."""
    option = flag("items_query" if kind == "items" else "query")
    if not isinstance(query.database, Path):
        raise VicinoError(f"{query.name} is a database. Say what to read with {option} 'SELECT ...'.")
    tables = sqlite_tables(query.name, query.database)
    fitting = [table for table, names in tables.items() if len(tables) == 1 or holds(names, kind, options)]
    if kind == "items":
        fitting = [*filter(_CATALOGUE_TABLE.fullmatch, fitting)] or fitting
    if len(fitting) != 1:
        raise VicinoError(
            f"{query.name} is an SQLite database, with the tables {some_of([*tables], 20) or 'none'}. "
            f"Say which {kind} to read with {option} 'SELECT ...'."
        )
    return fitting[0]
