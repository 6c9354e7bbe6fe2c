"""Rows written to a file for the user: Parquet, CSV or JSON Lines."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import orjson
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from vicino_batch.user_files.s3 import is_s3, upload
from vicino_batch.user_files.scratch import temporary_folder
from vicino_core.errors import VicinoError
from vicino_core.home.atomic import staged

# A spreadsheet runs a cell that starts like this, unless an apostrophe comes first. A cell that has
# such apostrophes already gets one more, so that taking one off always gives the original.
_FORMULA = r"'*[=+\-@\t\r]"


def guard_formulas(cells: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(cells, f"^({_FORMULA})", r"'\1", max_replacements=1)


def unguard_formulas(cells: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(cells, f"^'({_FORMULA})", r"\1", max_replacements=1)


def write_rows(batches: Iterable[pa.RecordBatch], schema: pa.Schema, destination: Path | str) -> None:
    """Write in the format that the extension names. The file appears only when it is whole."""
    write = _WRITERS.get(Path(destination).suffix.lower())
    if write is None:
        raise VicinoError(
            f"Cannot tell the format of {destination}. End its name with {', '.join(_WRITERS)}."
        )
    with _draft_of(destination) as draft:
        write((batch.cast(schema) for batch in batches), schema, draft)


@contextmanager
def _draft_of(destination: Path | str) -> Iterator[Path]:
    if is_s3(destination):
        # Streamed to S3, a write that failed half-way would be completed as it closed.
        with temporary_folder() as folder:
            yield folder / "draft"
            upload(folder / "draft", str(destination))
    elif Path(destination).is_dir():
        raise VicinoError(f"{destination} is a folder.")
    else:
        with staged(Path(destination), private=False) as draft:
            yield draft


def _write_parquet(batches: Iterable[pa.RecordBatch], schema: pa.Schema, path: Path) -> None:
    with pq.ParquetWriter(path, schema, compression="zstd") as writer:
        for batch in batches:
            writer.write_batch(batch)


def csv_batch(batch: pa.RecordBatch) -> pa.RecordBatch:
    """The rows as they go into a CSV file."""
    return pa.record_batch([_csv_cells(column) for column in batch.columns], names=batch.schema.names)


def _write_csv(batches: Iterable[pa.RecordBatch], schema: pa.Schema, path: Path) -> None:
    with pa.csv.CSVWriter(path, csv_batch(pa.RecordBatch.from_pylist([], schema)).schema) as writer:
        for batch in batches:
            writer.write_batch(csv_batch(batch))


def _write_json_lines(batches: Iterable[pa.RecordBatch], schema: pa.Schema, path: Path) -> None:
    with path.open("wb") as file:
        for batch in batches:
            rows = pa.record_batch([_plain(column) for column in batch.columns], names=schema.names)
            file.writelines(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE) for row in rows.to_pylist())


def _plain(column: pa.Array) -> pa.Array:
    """A column in the types that text has: times become ISO 8601 with microseconds."""
    if pa.types.is_dictionary(column.type):
        return column.dictionary_decode()
    if pa.types.is_timestamp(column.type):
        # A cast is many times quicker than strftime.
        text = column.cast(pa.timestamp("us")).cast(pa.string())
        return pc.binary_join_element_wise(pc.binary_replace_slice(text, 10, 11, "T"), "Z", "")
    return column


def _csv_cells(column: pa.Array) -> pa.Array:
    column = _plain(column)
    if pa.types.is_nested(column.type):
        texts = [None if value is None else orjson.dumps(value).decode() for value in column.to_pylist()]
        return pa.array(texts, pa.string())
    return guard_formulas(column) if column.type in (pa.string(), pa.large_string()) else column


_WRITERS = {
    ".parquet": _write_parquet,
    ".csv": _write_csv,
    ".jsonl": _write_json_lines,
    ".ndjson": _write_json_lines,
}
