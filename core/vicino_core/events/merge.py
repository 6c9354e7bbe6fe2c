"""The merge: which of an owner's events stand, whatever order they came in.

A tombstone suppresses all that happened at or before its time. Of the rest, per (item, type), the greatest
(timestamp, arrival) wins. A profile also keeps the winners of the few timestamps before that one, as its
repeats. The worker's merge.lua is the only twin of this logic, and a property test holds the two equal.
"""

import numpy as np

from vicino_core.events.event import moment_of
from vicino_core.events.records import DELETE_CODE, ERASE_CODE, view_records
from vicino_core.limits import REPEATS_KEPT
from vicino_core.numeric.arrays import read_only
from vicino_core.numeric.hash_table import EMPTY, find_slot, new_slots, spread_bits
from vicino_core.numeric.jit import jit, jit_inline

# What became of an event.
SUPPRESSED = 0  # by a tombstone
REDUNDANT = 1  # a copy of a later arrival: same item, type and time, and the same session or none
SUPERSEDED = 2
REPEAT = 3  # superseded, but kept in the profile
CURRENT = 4
TOMBSTONE = 5

_NO_SESSIONS = read_only(np.zeros(0, np.int32))
_moment = jit_inline(moment_of)


@jit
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


@jit_inline
def _is_newer(records: np.ndarray, one: int, other: int) -> bool:
    a, b = records[one], records[other]
    return a.timestamp > b.timestamp or (a.timestamp == b.timestamp and a.arrival > b.arrival)


def merge_owners(
    owner_indices: np.ndarray, records: np.ndarray, session_indices: np.ndarray, owner_count: int = 0
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Where each owner's events start, their positions by owner and then time, and each one's standing."""
    owner_count = max(owner_count, int(owner_indices.max(initial=-1)) + 1)
    indptr, positions = _group(read_only(owner_indices.astype(np.int32, copy=False)), owner_count)
    sessions = read_only(session_indices, np.int32)
    return indptr, positions, _merge_groups(read_only(indptr), positions, read_only(records), sessions)


@jit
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


@jit
def _merge_groups(
    indptr: np.ndarray, positions: np.ndarray, records: np.ndarray, sessions: np.ndarray
) -> np.ndarray:
    """Put each owner's `positions` in order of time, and return the standing of the event at each."""
    standing = np.empty(len(records), np.uint8)
    for owner in range(len(indptr) - 1):
        start, end = indptr[owner], indptr[owner + 1]
        own, places = np.empty(end - start, records.dtype), np.empty(end - start, np.int64)
        own_sessions = np.full(end - start, -1, np.int32)
        for position in range(end - start):
            places[position] = positions[start + position]
            own[position] = records[places[position]]
            if len(sessions):
                own_sessions[position] = sessions[places[position]]
        order = newest_first(own)
        fates = _fates(own, own_sessions, order)
        for rank, position in enumerate(order):
            positions[end - 1 - rank] = places[position]
            standing[end - 1 - rank] = fates[position]
    return standing


@jit
def _fates(records: np.ndarray, sessions: np.ndarray, order: np.ndarray) -> np.ndarray:
    """The standing of each of one owner's events. `order` has their positions, newest first."""
    fates, fields = np.empty(len(records), np.uint8), np.empty(len(records), np.uint64)
    winners = new_slots(len(records))
    erased_at = -1
    for position in order:
        record = records[position]
        fields[position] = record.key ^ np.uint64(record.type)
        if record.type == ERASE_CODE:
            erased_at = max(erased_at, record.timestamp)
        if record.type == ERASE_CODE or record.type == DELETE_CODE:
            fates[position] = TOMBSTONE if _claim(winners, fields, position) else REDUNDANT

    # Per item and type: the timestamp that was met last, how many were met, and the sessions of each.
    last_times, time_counts = np.empty(len(records), np.int64), np.zeros(len(records), np.int32)
    occasions, met = np.empty(len(records), np.uint64), new_slots(len(records))
    for position in order:
        record = records[position]
        if record.type == ERASE_CODE or record.type == DELETE_CODE:
            if record.type == DELETE_CODE and record.timestamp <= erased_at:
                fates[position] = SUPPRESSED
            continue
        deletion = winners[find_slot(winners, fields, record.key ^ np.uint64(DELETE_CODE))]
        removed_at = erased_at if deletion == EMPTY else max(erased_at, records[deletion].timestamp)
        if _moment(record.timestamp, record.arrival) <= removed_at:
            fates[position] = SUPPRESSED
            continue
        is_current = _claim(winners, fields, position)
        winner = winners[find_slot(winners, fields, fields[position])]
        is_new_time = is_current or last_times[winner] != record.timestamp
        if sessions[position] >= 0:
            occasions[position] = _mixed(_mixed(fields[position], record.timestamp), sessions[position])
            is_copy = not _claim(met, occasions, position)
        else:
            is_copy = not is_new_time
        last_times[winner] = record.timestamp
        time_counts[winner] += is_new_time
        if is_new_time and time_counts[winner] <= REPEATS_KEPT:
            fates[position] = CURRENT if is_current else REPEAT
        else:
            fates[position] = REDUNDANT if is_copy else SUPERSEDED
    return fates


@jit_inline
def _claim(slots: np.ndarray, keys: np.ndarray, position: int) -> bool:
    """Enter a position under its key. False if another has that key already."""
    slot = find_slot(slots, keys, keys[position])
    is_first = slots[slot] == EMPTY
    if is_first:
        slots[slot] = position
    return bool(is_first)


@jit_inline
def _mixed(key: np.uint64, number: int) -> np.uint64:
    return spread_bits(key ^ np.uint64(number))


def merge(*records: np.ndarray) -> np.ndarray:
    """One owner's profile after all these records: current events, repeats and tombstones, oldest first."""
    joined = view_records([part.tobytes() for part in records])
    by_time, standing = standings(read_only(np.array([0, len(joined)])), joined)
    return read_only(joined.take(by_time[standing >= REPEAT]))


def standings(indptr: np.ndarray, records: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The positions of records that are grouped by owner, by owner and then time, and each one's standing."""
    by_time = np.arange(len(records))
    return by_time, _merge_groups(indptr, by_time, records, _NO_SESSIONS)
