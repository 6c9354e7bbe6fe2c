"""Events as columns: their Arrow schema, and NumPy columns in which each distinct id is handled once."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vicino_core.arrow_rows import schema_of
from vicino_core.events.event import Event, owner_digest
from vicino_core.events.records import ERASE_CODE, RECORD, item_keys, store_strengths, type_code

EVENT_SCHEMA = schema_of(Event)
ID_COLUMNS = ["user_id", "session_id", "item_id"]
REPEATING_COLUMNS = [*ID_COLUMNS, "type"]
# With repeating strings dictionary-encoded, which saves most of the memory.
COMPACT_EVENT_SCHEMA = pa.schema(
    c.with_type(pa.dictionary(pa.int32(), pa.string())) if c.name in REPEATING_COLUMNS else c
    for c in EVENT_SCHEMA
)


@dataclass(frozen=True)
class DictColumn:
    """A column of strings, as its distinct values and each row's position among them (-1 for null)."""

    values: pa.Array
    indices: np.ndarray

    @classmethod
    def of(cls, column: pa.ChunkedArray) -> Self:
        coded = pc.dictionary_encode(column).unify_dictionaries().combine_chunks()
        indices = coded.indices.fill_null(-1).to_numpy().astype(np.int32, copy=False)
        return cls(coded.dictionary.cast(pa.string()), indices)

    @classmethod
    def used(cls, values: pa.Array, indices: np.ndarray) -> Self:
        """The column `values[indices]`, with only the values that occur in its dictionary."""
        distinct, positions = np.unique(indices, return_inverse=True)
        return cls(values.take(distinct), positions)

    def to_list(self) -> list[str]:
        return list(self.values.take(self.indices).to_pylist())


@dataclass(frozen=True)
class EventColumns:
    """A table of events as fixed-width records, and its strings as dictionary columns."""

    users: DictColumn
    sessions: DictColumn
    items: DictColumn
    types: DictColumn
    records: np.ndarray

    @classmethod
    def of(cls, events: pa.Table) -> Self:
        users, sessions, items, types = (DictColumn.of(events[name]) for name in (*ID_COLUMNS, "type"))
        records = np.empty(len(events), RECORD)
        records["key"] = item_keys(items.values.to_pylist())[items.indices]
        records["timestamp"] = events["timestamp"].cast(pa.int64()).to_numpy()
        records["arrival"] = events["arrival"].to_numpy()
        records["rating"] = events["rating"].to_numpy()
        if events["strength"].null_count < len(events):
            store_strengths(records, events["strength"].to_numpy())
        records["type"] = np.array([*map(type_code, types.values.to_pylist())], np.uint32)[types.indices]
        return cls(users, sessions, items, types, records)

    def owner_indices(self) -> np.ndarray:
        """Each row's user, or past the users its session, with erasures joined to their owner."""
        owners = np.where(
            self.users.indices >= 0, self.users.indices, len(self.users.values) + self.sessions.indices
        )
        erasures = np.flatnonzero(self.records["type"] == ERASE_CODE)
        if len(erasures):
            user_ids = self.users.values.to_pylist()
            by_digest = {owner_digest(user_id): index for index, user_id in enumerate(user_ids)}
            guests = np.unique(self.sessions.indices[self.users.indices < 0])
            names = zip(guests.tolist(), self.sessions.values.take(guests).to_pylist(), strict=True)
            by_digest |= {owner_digest(None, name): len(user_ids) + index for index, name in names}
            owners[erasures] = [by_digest.get(user_ids[index], index) for index in owners[erasures]]
        return owners


def coded_as(indices: pa.Array, dictionary: pa.Array) -> pa.DictionaryArray:
    """`dictionary[indices]` without its unused values: a reader of the log takes it for the ids in use."""
    used = pc.dictionary_encode(indices)
    return pa.DictionaryArray.from_arrays(used.indices, dictionary.take(used.dictionary), safe=False)
