"""An open-addressing hash table from 64-bit keys to their positions in an array, for compiled code."""

import numpy as np

from vicino_core.native import inlined, routine

EMPTY = -1


@routine
def new_slots(key_count: int) -> np.ndarray:
    size = 8
    while size < 2 * key_count:
        size *= 2
    return np.full(size, EMPTY, np.int32)


@inlined
def find_slot(slots: np.ndarray, keys: np.ndarray, key: np.uint64) -> np.uint64:
    """The slot that holds the key's position, or the empty one where it belongs. Keys are hashes already."""
    mask = np.uint64(len(slots) - 1)
    slot = key & mask
    while slots[slot] != EMPTY and keys[slots[slot]] != key:
        slot = (slot + np.uint64(1)) & mask
    return slot


@routine
def insert_keys(slots: np.ndarray, keys: np.ndarray, start: int) -> None:
    for position in range(start, len(keys)):
        slots[find_slot(slots, keys, keys[position])] = position


@routine
def find_keys(slots: np.ndarray, keys: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    positions = np.empty(len(wanted), np.int32)
    for number in range(len(wanted)):
        positions[number] = slots[find_slot(slots, keys, wanted[number])]
    return positions
