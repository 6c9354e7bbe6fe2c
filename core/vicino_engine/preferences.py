"""From a profile's events to one preference per item."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vicino_core.events.merge import newest_first
from vicino_core.events.records import DELETE_CODE, ERASE_CODE, IMPRESSION_CODE, view_records
from vicino_core.numeric.arrays import read_only
from vicino_core.numeric.csr import Csr
from vicino_core.numeric.hash_table import EMPTY, Lookup, find_slot, new_slots
from vicino_core.numeric.jit import jit
from vicino_engine.event_weights import EventWeights, event_strength, is_rejection

PREFERENCE = np.dtype(
    [
        ("timestamp", "<i8"),  # of the item's newest event
        ("item", "<i4"),  # -1 for an item that the lookup does not have
        ("strength", "<f4"),
        ("rating", "<f4"),  # the newest, kept inside the scale; or NaN
        ("type", "<u4"),  # of the event that set the strength
        ("stated", "?"),
        ("rejected", "?"),  # by a low rating or a dislike
    ],
    align=True,
)
NO_RECORDS = view_records([])
_NONE_EXCLUDED = read_only(np.zeros((0, 0), np.int32))


class Profiles(NamedTuple):
    """Some profiles' records: profile p is `records[starts[p]:ends[p]]`, in any order. All are read-only."""

    starts: np.ndarray
    ends: np.ndarray
    records: np.ndarray
    # A row of item indices per profile, or no rows: what its list may not hold. -1 stands for no item.
    excluded: np.ndarray = _NONE_EXCLUDED

    def rows(self, first: int, count: int = 1) -> Profiles:
        """A view of some of the profiles."""
        some = slice(first, first + count)
        return Profiles(self.starts[some], self.ends[some], self.records, self.excluded[some])

    def records_of(self, row: int) -> np.ndarray:
        return self.records[self.starts[row] : self.ends[row]]


class Preferences(NamedTuple):
    """Many profiles' preferences, in the rows of a CSR matrix: newest first, and without unknown items."""

    indptr: np.ndarray
    item_indices: np.ndarray
    strengths: np.ndarray
    ratings: np.ndarray  # NaN where the pair has none
    timestamps: np.ndarray

    def matrix(self, values: np.ndarray, item_count: int) -> Csr:
        """With these `values`, such as the strengths, as its entries."""
        return Csr.of(self.indptr, self.item_indices, values, item_count)


_FROM_THE_START = read_only(np.zeros(1, np.int64))
# Compiled code cuts a slice at the array's end, so these bounds suit every single profile.
_TO_THE_END = read_only(np.full(1, 2**62))


def one_profile(records: np.ndarray) -> Profiles:
    return Profiles(_FROM_THE_START, _TO_THE_END, records)


def grouped_profiles(indptr: np.ndarray, records: np.ndarray) -> Profiles:
    return Profiles(read_only(indptr[:-1]), read_only(indptr[1:]), read_only(records))


def joined_profiles(profiles: Sequence[np.ndarray]) -> Profiles:
    indptr = np.cumsum([0, *map(len, profiles)])
    return grouped_profiles(indptr, view_records([records.tobytes() for records in profiles]))


@jit
def condense_profile(records: np.ndarray, event_weights: EventWeights, lookup: Lookup) -> np.ndarray:
    """One preference per item, newest first.

    The newest rating, like or dislike decides the strength. Without one, the weightiest event does.
    """
    preferences = np.empty(len(records), PREFERENCE)
    keys = np.empty(len(records), np.uint64)
    slots = new_slots(len(records))
    count = 0
    for position in newest_first(records):
        record = records[position]
        if record.type == DELETE_CODE or record.type == ERASE_CODE or record.type == IMPRESSION_CODE:
            continue
        strength, stated = event_strength(record.rating, record.type, event_weights)
        slot = find_slot(slots, keys, record.key)
        is_first = slots[slot] == EMPTY
        if is_first:
            slots[slot], keys[count] = count, record.key
            count += 1
        preference = preferences[slots[slot]]
        if is_first:
            preference.item = lookup.slots[find_slot(lookup.slots, lookup.keys, record.key)]
            preference.timestamp = record.timestamp
        if is_first or (not preference.stated and (stated or strength > preference.strength)):
            preference.strength, preference.stated, preference.type = strength, stated, record.type
            preference.rejected = is_rejection(record.rating, strength, event_weights)
        if is_first or np.isnan(preference.rating):
            rating = record.rating
            preference.rating = (
                event_weights.low
                if rating < event_weights.low
                else event_weights.high
                if rating > event_weights.high
                else rating
            )
    return preferences[:count]


@jit
def with_evidence(preferences: np.ndarray) -> np.ndarray:
    """The preferences that lead to other items.

    One of strength 0 only makes its item seen, and a rejection only ever lowers other items.
    """
    count = 0
    for preference in preferences:
        count += preference.strength != 0 and not preference.rejected
    if count == len(preferences):
        return preferences
    kept, count = np.empty(count, PREFERENCE), 0
    for preference in preferences:
        if preference.strength != 0 and not preference.rejected:
            kept[count] = preference
            count += 1
    return kept


def preferences_of(
    profiles: Profiles, event_weights: EventWeights, lookup: Lookup, item_count: int
) -> Preferences:
    """The preferences of many profiles about the first `item_count` items."""
    return Preferences(*map(read_only, _condense_all(profiles, event_weights, lookup, item_count)))


@jit
def _condense_all(
    profiles: Profiles, event_weights: EventWeights, lookup: Lookup, item_count: int
) -> tuple[np.ndarray, ...]:
    most = 0
    for number in range(len(profiles.starts)):
        most += min(profiles.ends[number], len(profiles.records)) - profiles.starts[number]
    indptr = np.empty(len(profiles.starts) + 1, np.int64)
    items, timestamps = np.empty(most, np.int32), np.empty(most, np.int64)
    strengths, ratings = np.empty(most, np.float32), np.empty(most, np.float32)
    indptr[0] = count = 0
    for number in range(len(profiles.starts)):
        for preference in condense_profile(
            profiles.records[profiles.starts[number] : profiles.ends[number]], event_weights, lookup
        ):
            if 0 <= preference.item < item_count:
                items[count], timestamps[count] = preference.item, preference.timestamp
                strengths[count], ratings[count] = preference.strength, preference.rating
                count += 1
        indptr[number + 1] = count
    return indptr, items[:count], strengths[:count], ratings[:count], timestamps[:count]
