"""An open-addressing hash table from 64-bit keys to their positions in an array, for compiled code."""

from typing import NamedTuple

import numpy as np

from vicino_core.numeric.arrays import HASH_MULTIPLIER, read_only
from vicino_core.numeric.jit import jit, jit_inline

EMPTY = -1


@jit
def new_slots(key_count: int) -> np.ndarray:
    """An empty table with room for so many keys."""
    size = 8
    while size < 2 * key_count:
        size *= 2
    return np.full(size, EMPTY, np.int32)


@jit_inline
def find_slot(slots: np.ndarray, keys: np.ndarray, key: np.uint64) -> np.uint64:
    """The slot that holds the key's position, or the empty one where it belongs. Keys are hashes already."""
    mask = np.uint64(len(slots) - 1)
    slot = key & mask
    while slots[slot] != EMPTY and keys[slots[slot]] != key:
        slot = (slot + np.uint64(1)) & mask
    return slot


@jit_inline
def spread_bits(number: int) -> np.uint64:
    """A key for a number that is no hash, such as an index."""
    product = np.uint64(number) * HASH_MULTIPLIER
    return product ^ (product >> np.uint64(32))


@jit
def earlier_positions(groups: np.ndarray) -> np.ndarray:
    """Per position, the last one before it that has the same value, or -1."""
    earlier, keys = np.empty(len(groups), np.int32), np.empty(len(groups), np.uint64)
    slots = new_slots(len(groups))
    for position, group in enumerate(groups):
        keys[position] = spread_bits(group)
        slot = find_slot(slots, keys, keys[position])
        earlier[position], slots[slot] = slots[slot], position
    return earlier


@jit
def insert_keys(slots: np.ndarray, keys: np.ndarray, start: int) -> None:
    for position in range(start, len(keys)):
        slots[find_slot(slots, keys, keys[position])] = position


@jit
def find_keys(slots: np.ndarray, keys: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The position in `keys` of each wanted key, or -1."""
    positions = np.empty(len(wanted), np.int32)
    for number in range(len(wanted)):
        positions[number] = slots[find_slot(slots, keys, wanted[number])]
    return positions


class Lookup(NamedTuple):
    """A hash table from item keys to item indices. The item at index i has the key `keys[i]`."""

    slots: np.ndarray
    keys: np.ndarray


def lookup_of(keys: np.ndarray, shorter: Lookup | None = None) -> Lookup:
    """A lookup of `keys`, which start with those of `shorter` if that is given."""
    keys = read_only(keys)
    if shorter is not None and 2 * len(keys) <= len(shorter.slots):
        slots, start = shorter.slots.copy(), len(shorter.keys)
    else:
        slots, start = new_slots(len(keys)), 0
    insert_keys(slots, keys, start)
    return Lookup(read_only(slots), keys)


def look_up(lookup: Lookup, keys: np.ndarray) -> np.ndarray:
    """Each key's item index, or -1."""
    return find_keys(lookup.slots, lookup.keys, read_only(keys))
