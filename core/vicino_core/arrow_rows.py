"""Between named tuples and Arrow tables. A tuple's declaration is the only list of its columns."""

from collections.abc import Callable, Mapping, Sequence
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import pyarrow as pa

TIMESTAMP = pa.timestamp("us", "UTC")
_ARROW_TYPES = {str: pa.string(), float: pa.float64(), int: pa.int64(), bool: pa.bool_(), bytes: pa.binary()}


def schema_of(row_type: type) -> pa.Schema:
    """A column per field of a named tuple. One called `timestamp` has Unix microseconds."""
    hints = get_type_hints(row_type).items()
    return pa.schema({name: TIMESTAMP if name == "timestamp" else _arrow_type(hint) for name, hint in hints})


def _arrow_type(hint: Any) -> pa.DataType:
    origin, inner = get_origin(hint), [part for part in get_args(hint) if part is not NoneType]
    if origin is list:
        return pa.list_(_arrow_type(inner[0]))
    if origin in (Union, UnionType):
        return _arrow_type(inner[0])
    return _ARROW_TYPES[str if origin is Literal else hint]


def table_of(rows: Sequence[Sequence[Any]], schema: pa.Schema) -> pa.Table:
    """A table of named tuples, whose `schema` it is."""
    if not rows:
        return schema.empty_table()
    columns = zip(*rows, strict=True)
    return pa.table(
        [pa.array(c, field.type) for c, field in zip(columns, schema, strict=True)], schema=schema
    )


def table_by_name(columns: Mapping[str, Any], schema: pa.Schema, make: Callable[..., Any] = pa.table) -> Any:
    """A table, or what `make` makes, of these columns, with nulls for the schema's other ones."""
    length = len(next(iter(columns.values())))
    return make(
        [columns[c.name] if c.name in columns else pa.nulls(length, c.type) for c in schema], schema=schema
    )


def rows_in[RowType](table: pa.Table, row_type: type[RowType]) -> list[RowType]:
    """A table's rows as named tuples."""
    kind: Any = row_type
    columns = (table[name].cast(pa.int64()) if name == "timestamp" else table[name] for name in kind._fields)
    return list(map(kind._make, zip(*(column.to_pylist() for column in columns), strict=True)))
