"""A low rating or a dislike lowers its item's neighbours.

This is a rule, and not left to the network. People go on to touch the neighbours of what they dislike, so
the network would learn to lift them.
"""

import numpy as np

from vicino_core.numeric.csr import Csr
from vicino_core.numeric.jit import jit_inner_fastmath

_MOST_REJECTIONS, _NEIGHBOURS = 8, 64
# How far the logit of the newest rejection's closest neighbour falls, and what is left per newer item.
_HALFWAY = 2.0  # the place in the row at which half of the fall is left
_FALL, _FADING = 0.9, 0.5


@jit_inner_fastmath
def repel(
    preferences: np.ndarray, table: Csr, items: np.ndarray, scratch: np.ndarray, logits: np.ndarray
) -> None:
    """Lower the logits of these items by the profile's newest rejections.

    The table's rows are best first. `scratch` has a zero per known item, and is left so.
    """
    if not _add_falls(preferences, table, scratch, 1):
        return
    for place, item in enumerate(items):
        logits[place] -= scratch[item]
    _add_falls(preferences, table, scratch, 0)


@jit_inner_fastmath
def _add_falls(preferences: np.ndarray, table: Csr, falls: np.ndarray, kept: int) -> int:
    """Add each neighbour's fall, or with `kept` 0 clear it. Returns how many rejections there were."""
    count, fall = 0, _FALL
    for place, preference in enumerate(preferences):
        if place and preference.timestamp < preferences[place - 1].timestamp:
            fall = max(fall * _FADING, _FALL / 16)
        if preference.rejected and 0 <= preference.item < len(table.indptr) - 1:
            start = table.indptr[preference.item]
            for at in range(start, min(start + _NEIGHBOURS, table.indptr[preference.item + 1])):
                closeness = _HALFWAY / (_HALFWAY + at - start)
                falls[table.indices[at]] = kept * (falls[table.indices[at]] + fall * closeness)
            count += 1
            if count == _MOST_REJECTIONS:
                break
    return count
