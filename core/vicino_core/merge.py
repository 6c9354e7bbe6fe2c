"""The merge: which of an owner's events stand, whatever order they came in.

Per (item, type) the greatest (timestamp, arrival) wins, and a tombstone suppresses all at or before its
time. The worker's merge.lua is the only twin of this logic, and a property test holds the two equal.
"""

import numpy as np
from numba import njit

from vicino_core.arrays import frozen
from vicino_core.keytable import EMPTY, find_slot, new_slots
from vicino_core.records import DELETE_CODE, ERASE_CODE, view_records

# What became of an event.
SUPPRESSED = 0  # by a tombstone
REDUNDANT = 1  # another event of the same item and type has the same time, or a later tombstone covers this
SUPERSEDED = 2
CURRENT = 3
TOMBSTONE = 4


@njit(nogil=True, cache=True)
def newest_first(records: np.ndarray) -> np.ndarray:
    """Positions by falling (timestamp, arrival): a bottom-up merge sort, which compiles quickly."""
    count = len(records)
    order = np.empty(count, np.int32)
    spare = np.empty(count, np.int32)
    for position in range(count):
        order[position] = count - 1 - position
    width = 1
    while width < count:
        for start in range(0, count - width, 2 * width):
            middle, end = start + width, min(start + 2 * width, count)
            # Records mostly come oldest first, and then every run is in order already.
            if not _is_newer(records, order[middle], order[middle - 1]):
                continue
            for position in range(start, middle):
                spare[position] = order[position]
            left, right, out = start, middle, start
            while left < middle:
                if right < end and _is_newer(records, order[right], spare[left]):
                    order[out] = order[right]
                    right += 1
                else:
                    order[out] = spare[left]
                    left += 1
                out += 1
        width *= 2
    return order


@njit(nogil=True, cache=True, inline="always")
def _is_newer(records: np.ndarray, one: int, other: int) -> bool:
    a, b = records[one], records[other]
    return a.timestamp > b.timestamp or (a.timestamp == b.timestamp and a.arrival > b.arrival)


def merge_owners(
    owner_indices: np.ndarray, records: np.ndarray, owner_count: int = 0
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Where each owner's events start, their positions by owner and then time, and each one's standing."""
    owner_count = max(owner_count, int(owner_indices.max(initial=-1)) + 1)
    indptr, positions = _group(frozen(owner_indices.astype(np.int32, copy=False)), owner_count)
    return indptr, positions, _merge_groups(frozen(indptr), positions, frozen(records))


@njit(nogil=True, cache=True)
def _group(owners: np.ndarray, owner_count: int) -> tuple[np.ndarray, np.ndarray]:
    """A counting sort: the rows in order of owner, and where each owner's begin."""
    indptr = np.zeros(owner_count + 2, np.int64)
    for owner in owners:
        indptr[owner + 2] += 1
    for owner in range(owner_count):
        indptr[owner + 2] += indptr[owner + 1]
    rows = np.empty(len(owners), np.int64)
    for row, owner in enumerate(owners):
        rows[indptr[owner + 1]] = row
        indptr[owner + 1] += 1
    return indptr[:-1], rows


@njit(nogil=True, cache=True)
def _merge_groups(indptr: np.ndarray, positions: np.ndarray, records: np.ndarray) -> np.ndarray:
    """Put each owner's `positions` in order of time, and return the standing of the event at each."""
    standing = np.empty(len(records), np.uint8)
    for owner in range(len(indptr) - 1):
        start, end = indptr[owner], indptr[owner + 1]
        own, places = np.empty(end - start, records.dtype), np.empty(end - start, np.int64)
        for position in range(end - start):
            places[position] = positions[start + position]
            own[position] = records[places[position]]
        order = newest_first(own)

        fields = np.empty(len(own), np.uint64)
        winners = new_slots(len(own))
        erased_at = -1
        for position in order:
            record = own[position]
            fields[position] = record.key ^ np.uint64(record.type)
            slot = find_slot(winners, fields, fields[position])
            if winners[slot] == EMPTY:
                winners[slot] = position
            if record.type == ERASE_CODE:
                erased_at = max(erased_at, record.timestamp)

        for rank, position in enumerate(order):
            record = own[position]
            winner = winners[find_slot(winners, fields, fields[position])]
            deletion = winners[find_slot(winners, fields, record.key ^ np.uint64(DELETE_CODE))]
            if record.type != ERASE_CODE and record.timestamp <= erased_at:
                fate = SUPPRESSED
            elif record.type == ERASE_CODE or record.type == DELETE_CODE:
                fate = TOMBSTONE if position == winner else REDUNDANT
            elif deletion != EMPTY and record.timestamp <= own[deletion].timestamp:
                fate = SUPPRESSED
            elif position == winner:
                fate = CURRENT
            elif record.timestamp == own[winner].timestamp:
                fate = REDUNDANT
            else:
                before = order[rank - 1]
                is_copy = fields[before] == fields[position] and own[before].timestamp == record.timestamp
                fate = REDUNDANT if is_copy else SUPERSEDED
            positions[end - 1 - rank] = places[position]
            standing[end - 1 - rank] = fate
    return standing


def merge(*records: np.ndarray) -> np.ndarray:
    """One owner's profile after all these records: its current events and its tombstones, oldest first."""
    joined = view_records([part.tobytes() for part in records])
    by_time = np.arange(len(joined))
    standing = _merge_groups(frozen(np.array([0, len(joined)])), by_time, joined)
    return frozen(joined.take(by_time[standing >= CURRENT]))
