"""Queries of PostgreSQL, MySQL and SQLite, as streams of Arrow batches."""

import re
import sqlite3
from collections.abc import Generator
from contextlib import closing, suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from vicino_batch.user_files.urls import Url
from vicino_core.errors import VicinoError

SQLITE_START = b"SQLite f"
_BATCH_ROWS = 2**18
_CONNECT_SECONDS = 30

# A server's URL, or an SQLite file.
Database = Url | Path
Batches = Generator[pa.RecordBatch]


def run_query(name: str, database: Database, sql: str) -> Batches:
    """The rows of a query. The first batch is empty, and tells the columns."""
    sql = sql.strip().rstrip(";")
    try:
        yield from (
            _sqlite(database, sql) if isinstance(database, Path) else SERVERS[database.scheme](database, sql)
        )
    except BaseException as error:
        # ConnectorX reports what goes wrong after the first row as a panic, which is no Exception.
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        cause = database.scrubbed(error) if isinstance(database, Url) else error
        raise VicinoError(f"{name} cannot be read: {cause}") from None


def _postgresql(url: Url, sql: str) -> Batches:
    from adbc_driver_postgresql import dbapi

    address = url.with_login("postgresql")
    if "connect_timeout=" not in address:
        address += f"{'&' if '?' in address else '?'}connect_timeout={_CONNECT_SECONDS}"
    with dbapi.connect(address) as connection, connection.cursor() as cursor:
        cursor.execute("SET TRANSACTION READ ONLY")
        # On a line of its own, the end of the driver's COPY is not part of a last comment.
        cursor.execute(sql + "\n")
        for batch in _with_columns(cursor.fetch_record_batch()):
            yield pa.record_batch(
                [*map(_plain_column, batch.columns, batch.schema, strict=True)], batch.schema.names
            )


def _plain_column(column: pa.Array, field: pa.Field) -> pa.Array:
    """A column of one of PostgreSQL's own types as numbers or text. One that is neither is left empty."""
    kind = (field.metadata or {}).get(b"POSTGRESQL:type")
    if kind == b"numeric":
        text = pc.replace_substring_regex(column.storage, r"\.0+$", "")
        if not pc.all(pc.match_substring_regex(text, r"^-?\d+$"), min_count=0).as_py():
            return text.cast(pa.float64())
        with suppress(pa.ArrowInvalid):
            return text.cast(pa.int64())
        return text
    if kind == b"money":
        return pc.divide(column.cast(pa.float64()), 100)
    if kind == b"bpchar":
        return pc.utf8_rtrim(column, " ")
    if kind in (b"citext", b"json", b"jsonb"):
        return getattr(column, "storage", column).cast(pa.string())
    return pa.nulls(len(column), pa.string()) if isinstance(field.type, pa.OpaqueType) else column


def _mysql(url: Url, sql: str) -> Batches:
    try:
        import connectorx
    except ImportError:
        raise VicinoError("its driver is missing. Install Vicino with its `mysql` extra.") from None
    yield from _with_columns(
        connectorx.read_sql(
            url.with_login("mysql"),
            sql,
            return_type="arrow_stream",
            batch_size=_BATCH_ROWS,
            pre_execution_query=["SET SESSION TRANSACTION READ ONLY", "SET time_zone = '+00:00'"],
        )
    )


def _sqlite(path: Path, sql: str) -> Batches:
    from adbc_driver_sqlite import StatementOptions, dbapi

    with dbapi.connect(_read_only(path)) as connection, connection.cursor() as cursor:
        cursor.adbc_statement.set_options(**{StatementOptions.BATCH_ROWS.value: str(_BATCH_ROWS)})
        cursor.execute(sql)
        reader, given = cursor.fetch_record_batch(), 0
        try:
            for batch in _with_columns(reader):
                given += len(batch)
                yield batch
        except OSError as error:
            if "Type mismatch" not in str(error):
                raise
            # An SQLite column may change its type in any row, and the driver goes by the first ones.
            columns = ", ".join(
                f"CAST({name} AS TEXT) AS {name}" for name in map(quoted, reader.schema.names)
            )
            cursor.execute(f"SELECT {columns} FROM ({sql}\n) LIMIT -1 OFFSET {given}")
            yield from cursor.fetch_record_batch()


def _with_columns(reader: pa.RecordBatchReader) -> Batches:
    yield pa.record_batch([pa.nulls(0, field.type) for field in reader.schema], reader.schema)
    yield from reader


def sqlite_tables(name: str, path: Path) -> dict[str, list[str]]:
    """The columns of each table and view."""
    tables: dict[str, list[str]] = {}
    try:
        with closing(sqlite3.connect(_read_only(path), uri=True)) as connection:
            for (table,) in connection.execute(
                "SELECT name FROM sqlite_master WHERE type IN ('table', 'view')"
            ):
                with suppress(sqlite3.OperationalError):  # a broken view, or a missing extension
                    found = connection.execute("SELECT name FROM pragma_table_info(?)", [table])
                    tables[table] = [column for (column,) in found]
    except sqlite3.Error as error:
        raise VicinoError(f"{name} cannot be read: {error}") from None
    return {table: columns for table, columns in tables.items() if not re.match("sqlite_", table)}


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _read_only(path: Path) -> str:
    return path.resolve().as_uri() + "?mode=ro"


SERVERS = {"postgresql": _postgresql, "postgres": _postgresql, "mysql": _mysql, "mariadb": _mysql}
