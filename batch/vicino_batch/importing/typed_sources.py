"""Sources whose values have types: in-memory tables, Parquet, JSON and workbooks."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic_core import from_json

from vicino_batch.importing.column_names import USUAL_NAMES, count_known, find_header, holds, positions_named
from vicino_batch.importing.matrices import WIDEST_TABLE, names_no_role, sparse_sheet
from vicino_batch.importing.sheets import (
    OBJECTS_PER_CHUNK,
    ROWS_PER_CHUNK,
    BadRow,
    Chunk,
    Sheet,
    column_sheet,
    keys_of,
    numbered,
    objects_chunk,
    text_of,
)
from vicino_batch.importing.sources import File
from vicino_batch.importing.text import Text
from vicino_core.errors import VicinoError
from vicino_core.eventlog.schemas import Kind
from vicino_core.settings.import_options import ImportOptions, flag

# A JSON document is parsed whole, unlike JSON Lines.
JSON_DOCUMENT_BYTES = 2**28


def table_sheet(table: Any, name: str, kind: Kind, options: ImportOptions) -> Sheet:
    """The sheet of a pandas, Polars or Arrow table, a SciPy matrix, dicts, or a dict of columns."""
    if hasattr(table, "tocoo"):
        return sparse_sheet(table, name, options)
    if hasattr(table, "iloc") and table.ndim == 1 and table.index.nlevels == 2:  # what `stack` makes
        users, items = table.index.names
        table = table.rename_axis([users or "user_id", items or "item_id"]).to_frame(table.name or "rating")
    if hasattr(table, "iloc") and hasattr(table, "columns"):
        return (
            _wide_frame_sheet(table, name)
            if kind == "events" and _is_wide(table, options)
            else _frame_sheet(table, name)
        )
    if hasattr(table, "__arrow_c_stream__"):
        table = pa.table(table)
        return column_sheet(name, table.column_names, table.columns)
    if isinstance(table, Mapping):
        if not all(isinstance(column, list | tuple | np.ndarray) for column in table.values()):
            return _objects_sheet(name, [table], "table")
        if len({len(column) for column in table.values()}) > 1:
            raise VicinoError(f"The columns of {name} differ in length.")
        columns = [c.tolist() if isinstance(c, np.ndarray) else list(c) for c in table.values()]
        return column_sheet(name, [str(key) for key in table], columns)
    if isinstance(table, Iterable) and not isinstance(table, bytes):
        return _objects_sheet(name, list(table), "table")
    raise VicinoError(
        f"Give a path, a data frame, an Arrow table, a SciPy matrix or dicts, not a {type(table).__name__}."
    )


def _frame_sheet(frame: Any, name: str) -> Sheet:
    named = [level for level in frame.index.names if level is not None and level not in frame.columns]
    frame = frame.reset_index(named) if named else frame
    names = [str(label) for label in frame.columns]
    sheet = column_sheet(name, names, [_pandas_column(series) for _, series in frame.items()])
    if list(frame.columns) == list(range(len(names))):
        sheet.names, sheet.has_header = numbered(len(names)), False
    elif names[2:] == ["0"]:  # what `reset_index` calls the values of a stacked table
        sheet.names = [*names[:2], "rating"]
    return sheet


def _is_wide(frame: Any, options: ImportOptions) -> bool:
    """Whether the index has the users, and each column is an item."""
    labels = frame.columns.get_level_values(-1)
    if frame.index.nlevels > 1 or any(kind.kind not in "biuf" for kind in frame.dtypes):
        return False
    if count_known([*map(str, labels[:1])], "events", options) and not labels.name:
        return False
    is_numbered = list(labels) == list(range(len(labels)))
    return options.layout == "matrix" or (
        names_no_role([*map(str, labels)], options)
        and (labels.name or len(labels) > WIDEST_TABLE or (not is_numbered and frame.isna().any(axis=None)))
    )


def _wide_frame_sheet(frame: Any, name: str) -> Sheet:
    names = [
        str(frame.index.name or ""),
        *(text_of(label) or "" for label in frame.columns.get_level_values(-1)),
    ]
    columns = [_pandas_column(series) for series in (frame.index.to_series(), *(s for _, s in frame.items()))]
    return replace(column_sheet(name, names, columns), is_matrix=True)


def _pandas_column(series: Any) -> Any:
    """An Arrow array, or else Python values: objects that are not all strings, or a type that Arrow lacks."""
    with suppress(pa.ArrowException, UnicodeError):
        return pa.array(series, pa.string() if series.dtype == object else None)
    return series.astype(object).where(series.notna(), None).tolist()


def _objects_sheet(name: str, objects: list[Any], form: str) -> Sheet:
    keys = keys_of(objects)
    if objects and not keys:
        raise VicinoError(
            f"The rows of {name} must be objects with named fields, such as user_id and item_id."
        )

    def chunks() -> Iterator[Chunk]:
        for start in range(0, len(objects), OBJECTS_PER_CHUNK):
            part = objects[start : start + OBJECTS_PER_CHUNK]
            yield objects_chunk(keys, enumerate(part, start + 1), (start + len(part)) / len(objects))

    return Sheet(name, [str(key) for key in keys], chunks, form, unit="row", exact=True)


def parquet_sheet(file: File) -> Sheet:
    def chunks() -> Iterator[Chunk]:
        with pq.ParquetFile(file.path, pre_buffer=False) as reader:
            count = 0
            for batch in reader.iter_batches(ROWS_PER_CHUNK):
                start, count = count, count + len(batch)
                yield Chunk(batch.columns, np.arange(start, count) + 1, count / reader.metadata.num_rows)

    return Sheet(file.name, pq.read_schema(file.path).names, chunks, "Parquet", unit="row", exact=True)


def json_sheet(text: Text, head: list[str]) -> Sheet:
    """The sheet of a JSON document or of JSON Lines."""
    lines = [line.strip() for line in head if line.strip()]
    starts_object = [line.startswith('{"') for line in lines[:2]]
    if len(lines) > 1 and lines[0][0] == "{" and (lines[0][-1] == "}" or all(starts_object)):
        return _json_lines_sheet(text)
    if text.path.stat().st_size > JSON_DOCUMENT_BYTES:
        limit = JSON_DOCUMENT_BYTES // 2**20
        raise VicinoError(f"{text.name} is one JSON document of over {limit} MB. Write it as JSON Lines.")
    with text.open() as file:
        content = file.read()
    try:
        document = from_json(content)
    except ValueError as error:
        raise VicinoError(f"{text.name} is not valid JSON: {error}") from None
    if not isinstance(document, dict | list):
        raise VicinoError(f"{text.name} must hold a list of objects.")
    if isinstance(document, dict):
        # An API's answer wraps its rows, as in {"events": [...]}.
        wrapped = [value for value in document.values() if isinstance(value, list) and keys_of(value[:1])]
        is_row = positions_named(list(document), USUAL_NAMES["items"]["items_id_column"][0])
        if len(wrapped) > 1 and not is_row:
            raise VicinoError(f"{text.name} holds several lists of objects. Write each to a file of its own.")
        document = wrapped[0] if wrapped and not is_row else [document]
    return _objects_sheet(text.name, document, text.form("JSON"))


def _json_lines_sheet(text: Text) -> Sheet:
    def parse(lines: list[str], first: int) -> Iterator[tuple[int, Any]]:
        for number, line in enumerate(lines, first):
            try:
                yield number, from_json(line)
            except ValueError as error:
                if line.strip():
                    cause = f"is not valid JSON: {str(error).partition(' at line')[0]}"
                    yield number, BadRow(number, cause, line.rstrip())

    def chunks() -> Iterator[Chunk]:
        for lines, first, done in text.blocks(2**22):
            yield objects_chunk(keys, parse(lines, first), done)

    # A field may first show on the last line, so the names take a pass of their own.
    keys = keys_of(value for lines, first, _ in text.blocks(2**22) for _, value in parse(lines, first))
    if not keys:
        raise VicinoError(f"{text.name} is not valid JSON: no line holds an object with fields.")
    return Sheet(text.name, keys, chunks, text.form("JSON Lines"), exact=True)


def workbook_sheets(file: File, kind: Kind, options: ImportOptions) -> list[Sheet]:
    """The sheet that a flag names, or else those whose columns fit, if they are all alike."""
    from python_calamine import CalamineError, CalamineWorkbook

    option = "items_sheet" if kind == "items" else "sheet"
    wanted = getattr(options, option)
    try:
        with file.path.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as workbook:
            titles = workbook.sheet_names
            grids = {
                title: workbook.get_sheet_by_name(title, load_merged_cells=False).to_python(
                    skip_empty_area=False
                )
                for title in titles
                if wanted in (None, title)
            }
    except CalamineError as error:
        raise VicinoError(f"{file.name} cannot be read as a workbook: {error}") from None

    sheets = [
        _grid_sheet(f"{file.name} [{title}]", grid, kind, options) for title, grid in grids.items() if grid
    ]
    if len(sheets) > 1:
        sheets = [sheet for sheet in sheets if holds(sheet.names, kind, options)]
    if len({tuple(sheet.names) for sheet in sheets}) != 1:
        raise VicinoError(
            f"{file.name}: name the sheet of {kind} with {flag(option)}. It has {', '.join(titles)}."
        )
    return sheets


def _grid_sheet(name: str, grid: list[list[Any]], kind: Kind, options: ImportOptions) -> Sheet:
    rows = [[text_of(cell) or "" for cell in row] for row in grid[:100]]
    header = find_header(rows, kind, options)
    start = 0 if header is None else header + 1
    columns = [
        [None if cell == "" else cell for cell in column] for column in zip(*grid[start:], strict=True)
    ]
    names = numbered(len(rows[0])) if header is None else [cell.strip() for cell in rows[header]]
    chunks = column_sheet(name, names, columns, start + 1).chunks
    return Sheet(name, names, chunks, "workbook", unit="row", has_header=header is not None)
