"""The one shape that every source takes: named columns, read in chunks."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from vicino_core.inputs import id_text

ROWS_PER_CHUNK = 2**18
# Rows that are Python objects take some twenty times the memory.
OBJECTS_PER_CHUNK = 2**15

_UNIFORM_KINDS = ({str}, {int}, {float}, {bool}, {datetime}, {date})


class BadRow(NamedTuple):
    """A row that cannot be imported: where it stands, why, and its text."""

    line: int
    cause: str
    text: str


@dataclass
class Chunk:
    """Some rows of a sheet, by column."""

    columns: Sequence[pa.Array | list[Any]]
    lines: np.ndarray  # where each row stands in its source, from 1
    done: float = 1.0  # the share of the source that has been read
    malformed: list[BadRow] = field(default_factory=list)  # rows that could not be split into the columns
    passed_over: dict[str, np.ndarray] = field(default_factory=dict)  # flags of rows that are no data, by why

    def __len__(self) -> int:
        return len(self.lines)

    def array(self, position: int) -> pa.Array:
        """A column in one plain Arrow type. Python values of mixed types become text."""
        column = self.columns[position]
        array = _array_of(column) if isinstance(column, list) else column
        if pa.types.is_dictionary(array.type):
            array = array.dictionary.cast(_plain_type(array.type.value_type)).take(array.indices)
        if pa.types.is_decimal(array.type):
            # Without the zeros that its type adds: 1.000000000 is the id 1.
            text = pc.replace_substring_regex(array.cast(pa.string()), r"^0E-\d+$", "0")
            return pc.replace_substring_regex(text, r"\.0+$|(\.\d*[1-9])0+$", r"\1")
        if isinstance(array.type, pa.UuidType):
            coded = pc.dictionary_encode(array.storage)
            return _array_of(coded.dictionary.view(array.type).to_pylist()).take(coded.indices)
        if pa.types.is_nested(array.type) or isinstance(array.type, pa.BaseExtensionType):
            return _array_of(array.to_pylist())
        return array.cast(_plain_type(array.type))

    def values(self, position: int, count: int | None = None) -> list[Any]:
        """A column's cells as Python values, or its first `count`."""
        column = self.columns[position][:count]
        return column if isinstance(column, list) else column.to_pylist()

    def cells(self, row: int) -> list[str]:
        values = (c[row] if isinstance(c, list) else c[row].as_py() for c in self.columns)
        return [text_of(value) or "" for value in values]


@dataclass
class Sheet:
    """One table of a source: its column names, and a way to read its rows."""

    name: str
    names: list[str]  # without a header, "1", "2", ...
    chunks: Callable[[], Iterator[Chunk]]  # starts again at each call
    form: str  # what the summary calls the format
    unit: str = "line"
    has_header: bool = True
    exact: bool = False  # its strings are strings: none stands for a number or for a missing value
    guarded: bool = False  # written by Vicino, with an apostrophe before what looks like a formula
    is_matrix: bool = False  # known to have a row per user and a column per item
    roles: dict[str, int] = field(default_factory=dict)  # where a known export has them


def numbered(width: int) -> list[str]:
    return [str(position + 1) for position in range(width)]


def is_missing(value: Any) -> bool:
    return value is None or (isinstance(value, float) and value != value)


def text_of(value: Any) -> str | None:
    """A cell's value as text, or None if it is missing."""
    if is_missing(value):
        return None
    if isinstance(value, list | tuple | dict | np.ndarray):
        return json_of(value)
    return str(id_text(value))


def json_of(value: Any) -> str:
    def plain(other: Any) -> Any:
        if isinstance(other, np.ndarray | np.generic):
            return other.tolist()
        return float(other) if isinstance(other, Decimal) else str(other)

    try:
        return orjson.dumps(value, default=plain, option=orjson.OPT_NON_STR_KEYS).decode()
    except orjson.JSONEncodeError as error:
        raise UnicodeError(str(error)) from None


def can_be_id(value: Any) -> bool:
    return is_missing(value) or isinstance(id_text(value), str)


def _array_of(values: list[Any]) -> pa.Array:
    kinds = set(map(type, values)) - {type(None)}
    too_wide = kinds == {int} and max(map(abs, filter(None, values)), default=0) >= 2**63
    if kinds in _UNIFORM_KINDS and not too_wide:
        return pa.array(values)
    return pa.array([text_of(value) for value in values], pa.string())


def _plain_type(kind: pa.DataType) -> pa.DataType:
    kept = (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_timestamp)
    return kind if any(test(kind) for test in kept) else pa.string()


def column_sheet(name: str, names: list[str], columns: Sequence[Any], first_row: int = 1) -> Sheet:
    """The sheet of columns that are in memory."""
    count = len(columns[0]) if columns else 0

    def chunks() -> Iterator[Chunk]:
        for start in range(0, count, ROWS_PER_CHUNK):
            end = min(start + ROWS_PER_CHUNK, count)
            parts = [column[start:end] for column in columns]
            parts = [_joined(part) if isinstance(part, pa.ChunkedArray) else part for part in parts]
            yield Chunk(parts, np.arange(start, end) + first_row, end / count)

    return Sheet(name, names, chunks, "table", unit="row", exact=True)


def _joined(column: pa.ChunkedArray) -> pa.Array:
    """A column as one array. One of plain strings holds at most 2 GiB."""
    is_large = column.type == pa.string() and column.nbytes >= 2**31 - 1
    return (column.cast(pa.large_string()) if is_large else column).combine_chunks()


def objects_chunk(names: list[Any], objects: Iterable[tuple[int, Any]], done: float) -> Chunk:
    """The chunk of objects with named fields, each given with its line."""
    rows, lines, malformed = [], [], []
    for line, value in objects:
        if isinstance(value, dict | Mapping):
            rows.append(value)
            lines.append(line)
        elif isinstance(value, BadRow):
            malformed.append(value)
        else:
            malformed.append(BadRow(line, "is not an object with named fields", text_of(value) or ""))
    return Chunk([[row.get(name) for row in rows] for name in names], np.array(lines, int), done, malformed)


def keys_of(values: Iterable[Any]) -> list[Any]:
    return list(dict.fromkeys(chain.from_iterable(v for v in values if isinstance(v, dict | Mapping))))
