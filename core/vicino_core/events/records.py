"""The fixed-width form of an event, which Redis stores and the compiled code reads in place."""

import struct
from collections.abc import Iterable, Sequence

import numpy as np
from xxhash import xxh3_64_intdigest, xxh32_intdigest

from vicino_core.events.event import DELETE, ERASE, IMPRESSION, Event

RECORD = np.dtype(
    [("key", "<u8"), ("rating", "<f4"), ("type", "<u4"), ("arrival", "<i8"), ("timestamp", "<i8")], align=True
)
_pack_rated, _pack_unrated = struct.Struct("<QfIqq").pack, struct.Struct("<QIIqq").pack
# An event without a rating has a NaN there, whose spare bits hold its `strength` in millionths, plus one.
# They are 0 without a strength. So a strength takes no room in Redis.
_NAN_BITS, STRENGTH_BITS, STRENGTH_STEPS = 0x7FC00000, 0x3FFFFF, 1_000_000


def item_key(item_id: str) -> int:
    """The 64-bit hash that stands for an item in profiles, so that they depend on no model."""
    return xxh3_64_intdigest(item_id.encode())


def item_keys(item_ids: Iterable[str]) -> np.ndarray:
    return np.fromiter(map(xxh3_64_intdigest, map(str.encode, item_ids)), np.uint64)


def type_code(name: str) -> int:
    return xxh32_intdigest(name.encode())


DELETE_CODE = type_code(DELETE)
ERASE_CODE = type_code(ERASE)
IMPRESSION_CODE = type_code(IMPRESSION)


def pack_record(event: Event) -> bytes:
    rest = type_code(event.type), event.arrival, event.timestamp
    if event.rating is not None:
        return _pack_rated(item_key(event.item_id), event.rating, *rest)
    steps = 0 if event.strength is None else round(event.strength * STRENGTH_STEPS) + 1
    return _pack_unrated(item_key(event.item_id), _NAN_BITS | steps, *rest)


def store_strengths(records: np.ndarray, given: np.ndarray) -> None:
    """Give the records without a rating their events' `strength`, which is NaN where there is none."""
    rows = np.flatnonzero(np.isnan(records["rating"]) & ~np.isnan(given))
    steps = np.rint(given[rows] * STRENGTH_STEPS).astype(np.uint32) + 1
    records["rating"].view(np.uint32)[rows] = _NAN_BITS | steps


def stored_strengths(records: np.ndarray) -> np.ndarray:
    """Each record's `strength`, or NaN."""
    steps = records["rating"].view(np.uint32) & STRENGTH_BITS
    return np.where(np.isnan(records["rating"]) & (steps > 0), (steps - 1.0) / STRENGTH_STEPS, np.nan)


def view_records(packed: Sequence[bytes]) -> np.ndarray:
    return np.frombuffer(b"".join(packed), RECORD)


def is_tombstone(records: np.ndarray) -> np.ndarray:
    return np.logical_or(records["type"] == DELETE_CODE, records["type"] == ERASE_CODE)


def is_evidence(records: np.ndarray) -> np.ndarray:
    """Per record, whether it is something that its owner did: neither a tombstone nor an impression."""
    return ~is_tombstone(records) & (records["type"] != IMPRESSION_CODE)


def plain_ratings(ratings: np.ndarray) -> np.ndarray:
    """Ratings as people wrote them: 0.1, where a plain widening gives 0.10000000149."""
    distinct, positions = np.unique(ratings, return_inverse=True)
    return distinct.astype(str).astype(np.float64)[positions]
