"""From a profile's events to one opinion per item."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vicino_core.arrays import frozen
from vicino_core.keytable import EMPTY, find_slot, new_slots
from vicino_core.merge import newest_first
from vicino_core.native import routine
from vicino_core.ranking.lookup import Lookup
from vicino_core.records import DELETE_CODE, ERASE_CODE, view_records
from vicino_core.taste import Taste, weigh

OPINION = np.dtype(
    [
        ("timestamp", "<i8"),  # of the item's newest event
        ("item", "<i4"),  # -1 for an item that the lookup does not have
        ("strength", "<f4"),
        ("rating", "<f4"),  # the newest, kept inside the scale; or NaN
        ("type", "<u4"),  # of the event that set the strength
        ("stated", "?"),
    ],
    align=True,
)
NO_RECORDS = view_records([])


class Profiles(NamedTuple):
    """Profile p is `records[starts[p]:ends[p]]`, in any order. Both are read-only."""

    starts: np.ndarray
    ends: np.ndarray
    records: np.ndarray


class Opinions(NamedTuple):
    """Profiles × items as a CSR matrix, newest first within a row, without unknown items."""

    indptr: np.ndarray
    item_indices: np.ndarray
    strengths: np.ndarray
    ratings: np.ndarray  # NaN where the pair has none
    timestamps: np.ndarray


_FROM_THE_START = frozen(np.zeros(1, np.int64))
# Compiled code cuts a slice at the array's end, so these bounds suit every single profile.
_TO_THE_END = frozen(np.full(1, 2**62))


def one_profile(records: np.ndarray) -> Profiles:
    return Profiles(_FROM_THE_START, _TO_THE_END, records)


def grouped_profiles(indptr: np.ndarray, records: np.ndarray) -> Profiles:
    return Profiles(frozen(indptr[:-1]), frozen(indptr[1:]), frozen(records))


def joined_profiles(profiles: Sequence[np.ndarray]) -> Profiles:
    indptr = np.cumsum([0, *map(len, profiles)])
    return grouped_profiles(indptr, view_records([records.tobytes() for records in profiles]))


@routine
def condense(records: np.ndarray, taste: Taste, lookup: Lookup) -> np.ndarray:
    """One opinion per item, newest first.

    The newest rating, like or dislike decides the strength. Without one, the weightiest event does.
    """
    opinions = np.empty(len(records), OPINION)
    keys = np.empty(len(records), np.uint64)
    slots = new_slots(len(records))
    count = 0
    for position in newest_first(records):
        record = records[position]
        if record.type == DELETE_CODE or record.type == ERASE_CODE:
            continue
        strength, stated = weigh(record.rating, record.type, taste)
        slot = find_slot(slots, keys, record.key)
        is_first = slots[slot] == EMPTY
        if is_first:
            slots[slot], keys[count] = count, record.key
            count += 1
        opinion = opinions[slots[slot]]
        if is_first:
            opinion.item = lookup.slots[find_slot(lookup.slots, lookup.keys, record.key)]
            opinion.timestamp = record.timestamp
        if is_first or (not opinion.stated and (stated or strength > opinion.strength)):
            opinion.strength, opinion.stated, opinion.type = strength, stated, record.type
        if is_first or np.isnan(opinion.rating):
            rating = record.rating
            opinion.rating = (
                taste.low if rating < taste.low else taste.high if rating > taste.high else rating
            )
    return opinions[:count]


@routine
def weighty(opinions: np.ndarray) -> np.ndarray:
    """The opinions that are evidence. One of strength 0 only makes its item seen."""
    count = 0
    for opinion in opinions:
        count += opinion.strength != 0
    if count == len(opinions):
        return opinions
    kept, count = np.empty(count, OPINION), 0
    for opinion in opinions:
        if opinion.strength != 0:
            kept[count] = opinion
            count += 1
    return kept


def opinions_of(profiles: Profiles, taste: Taste, lookup: Lookup, item_count: int) -> Opinions:
    """The opinions of many profiles about the first `item_count` items."""
    return Opinions(*map(frozen, _condense_all(profiles, taste, lookup, item_count)))


@routine
def _condense_all(
    profiles: Profiles, taste: Taste, lookup: Lookup, item_count: int
) -> tuple[np.ndarray, ...]:
    most = 0
    for number in range(len(profiles.starts)):
        most += min(profiles.ends[number], len(profiles.records)) - profiles.starts[number]
    indptr = np.empty(len(profiles.starts) + 1, np.int64)
    items, timestamps = np.empty(most, np.int32), np.empty(most, np.int64)
    strengths, ratings = np.empty(most, np.float32), np.empty(most, np.float32)
    indptr[0] = count = 0
    for number in range(len(profiles.starts)):
        for opinion in condense(
            profiles.records[profiles.starts[number] : profiles.ends[number]], taste, lookup
        ):
            if 0 <= opinion.item < item_count:
                items[count], timestamps[count] = opinion.item, opinion.timestamp
                strengths[count], ratings[count] = opinion.strength, opinion.rating
                count += 1
        indptr[number + 1] = count
    return indptr, items[:count], strengths[:count], ratings[:count], timestamps[:count]
