"""From item keys to item indices."""

from typing import NamedTuple

import numpy as np

from vicino_core.arrays import frozen
from vicino_core.keytable import find_keys, insert_keys, new_slots


class Lookup(NamedTuple):
    """The item at index i has the key `keys[i]`."""

    slots: np.ndarray
    keys: np.ndarray


def lookup_of(keys: np.ndarray, shorter: Lookup | None = None) -> Lookup:
    """A lookup of `keys`, which start with those of `shorter` if that is given."""
    keys = frozen(keys)
    if shorter is not None and 2 * len(keys) <= len(shorter.slots):
        slots, start = shorter.slots.copy(), len(shorter.keys)
    else:
        slots, start = new_slots(len(keys)), 0
    insert_keys(slots, keys, start)
    return Lookup(frozen(slots), keys)


def look_up(lookup: Lookup, keys: np.ndarray) -> np.ndarray:
    """Each key's item index, or -1."""
    return find_keys(lookup.slots, lookup.keys, frozen(keys))
