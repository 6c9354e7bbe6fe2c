"""The fixed-width form of an event, which Redis stores and the compiled code reads in place."""

import math
import struct
from collections.abc import Iterable, Sequence

import numpy as np
from xxhash import xxh3_64_intdigest, xxh32_intdigest

from vicino_core.events.event import DELETE, ERASE, Event

RECORD = np.dtype(
    [("key", "<u8"), ("rating", "<f4"), ("type", "<u4"), ("arrival", "<i8"), ("timestamp", "<i8")], align=True
)
_pack = struct.Struct("<QfIqq").pack


def item_key(item_id: str) -> int:
    """The 64-bit hash that stands for an item in profiles, so that they depend on no model."""
    return xxh3_64_intdigest(item_id.encode())


def item_keys(item_ids: Iterable[str]) -> np.ndarray:
    return np.fromiter(map(item_key, item_ids), np.uint64)


def type_code(name: str) -> int:
    return xxh32_intdigest(name.encode())


DELETE_CODE = type_code(DELETE)
ERASE_CODE = type_code(ERASE)


def pack_record(event: Event) -> bytes:
    rating = math.nan if event.rating is None else event.rating
    return _pack(item_key(event.item_id), rating, type_code(event.type), event.arrival, event.timestamp)


def view_records(packed: Sequence[bytes]) -> np.ndarray:
    return np.frombuffer(b"".join(packed), RECORD)


def is_tombstone(records: np.ndarray) -> np.ndarray:
    return np.logical_or(records["type"] == DELETE_CODE, records["type"] == ERASE_CODE)


def plain_ratings(ratings: np.ndarray) -> np.ndarray:
    """Ratings as people wrote them: 0.1, where a plain widening gives 0.10000000149."""
    distinct, positions = np.unique(ratings, return_inverse=True)
    return distinct.astype(str).astype(np.float64)[positions]
