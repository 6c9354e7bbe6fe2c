"""The one shape that every source takes: named columns, read in chunks."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import orjson
import pyarrow as pa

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

    def __len__(self) -> int:
        return len(self.lines)

    def array(self, position: int) -> pa.Array:
        """A column in one plain Arrow type. Python values of mixed types become text."""
        column = self.columns[position]
        array = _array_of(column) if isinstance(column, list) else column
        if pa.types.is_dictionary(array.type):
            array = array.dictionary.cast(_plain_type(array.type.value_type)).take(array.indices)
        if pa.types.is_nested(array.type) or isinstance(array.type, pa.BaseExtensionType):
            return _array_of(array.to_pylist())
        return array.cast(_plain_type(array.type))

    def values(self, position: int) -> list[Any]:
        column = self.columns[position]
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
    return is_missing(value) or isinstance(id_text(value), str | Decimal | uuid.UUID)


def _array_of(values: list[Any]) -> pa.Array:
    kinds = set(map(type, values)) - {type(None)}
    too_wide = kinds == {int} and max(map(abs, filter(None, values)), default=0) >= 2**63
    if kinds in _UNIFORM_KINDS and not too_wide:
        return pa.array(values)
    return pa.array([text_of(value) for value in values], pa.string())


def _plain_type(kind: pa.DataType) -> pa.DataType:
    kept = (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_timestamp)
    return kind if any(test(kind) for test in kept) else pa.string()
