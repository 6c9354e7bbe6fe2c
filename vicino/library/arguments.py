"""From what Python callers pass to what the core takes."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic import TypeAdapter, ValidationError

from vicino_batch.importing import ImportOptions
from vicino_core.errors import FieldError, first_fault
from vicino_core.events.columns import DictColumn
from vicino_core.events.timestamps import microseconds
from vicino_core.inputs import Id, checked
from vicino_core.settings import Settings, make_settings

_ID = TypeAdapter(Id)


def split_options(options: Mapping[str, Any]) -> tuple[Settings, ImportOptions]:
    reading = {name: value for name, value in options.items() if name in ImportOptions.model_fields}
    settings = make_settings({name: value for name, value in options.items() if name not in reading})
    return settings, checked(ImportOptions, reading)


def checked_id(field: str, value: Any) -> str:
    try:
        return _ID.validate_python(value)
    except ValidationError as error:
        raise FieldError(field, first_fault(error).cause) from None


def id_column(field: str, values: Any) -> DictColumn:
    """Ids from a list or any kind of column, or a single one. Each distinct one is checked once."""
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        values = [values]
    elif isinstance(values, pa.Array | pa.ChunkedArray) and isinstance(values.type, pa.UuidType):
        values = values.to_pylist()
    listed = np.asarray(values).tolist() if hasattr(values, "__array__") else list(values)
    positions = {value: position for position, value in enumerate(dict.fromkeys(listed))}
    names = pa.array([checked_id(field, value) for value in positions], pa.string())
    return DictColumn(names, np.fromiter(map(positions.__getitem__, listed), np.int32, len(listed)))


def timestamp_column(values: Iterable[Any]) -> np.ndarray:
    """Times of any spelling as Unix microseconds, with 0 for a missing one."""
    given = np.asarray(values if hasattr(values, "__array__") else list(values))
    if given.dtype.kind == "M":
        return given.astype("datetime64[us]").astype(np.int64).clip(0)
    try:
        return np.array([microseconds(value) or 0 for value in given.tolist()], np.int64)
    except ValueError as error:
        raise FieldError("timestamps", str(error)) from None
