"""Choosing the k best of a row.

A candidate is one 64-bit *key*: its weight above, and its rank, inverted, below. Keys are distinct and
order as the table does, the more popular item first among equal weights. So the k greatest are the same
in whatever order they were found.
"""

import numpy as np
from numba import int32, int64, uint64

from vicino_core.numeric.intrinsics import ordered_bits
from vicino_core.numeric.jit import jit_inner, jit_noalloc
from vicino_core.numeric.top_k import keep_greatest

# A weight of 0, which is no neighbour, orders below every other weight.
ABSENT = -(2**31)
NO_KEY = -(2**63)
_LOW_HALF = 2**32 - 1


@jit_inner
def ordered(weight: float) -> int:
    single = np.float32(weight)
    return int32(ordered_bits(single)) if single != 0 else int32(ABSENT)


@jit_inner
def key_of(weight: int, rank: int) -> int:
    return (int64(weight) << 32) | (_LOW_HALF - int64(rank))


@jit_inner
def lower_bound(weights: np.ndarray, count: int, k: int, peaks: np.ndarray) -> int:
    """A weight that at least k candidates reach, and few more, found with vector instructions only.

    The candidates are dealt into about 2.5 k groups. What k of the groups' peaks reach, k candidates reach.
    """
    if count <= k:
        return ABSENT + 1
    groups = min(count, (5 * k // 2 + 31) // 32 * 32)
    for at in range(groups):
        peaks[at] = weights[at]
    for start in range(groups, count, groups):
        for at in range(uint64(min(groups, count - start))):
            peaks[at] = max(peaks[at], weights[uint64(start) + at])
    low, high = ABSENT + 1, 2**31 - 1
    while high - low > 1024:
        middle, reached = int32((low + high) >> 1), int32(0)
        for at in range(groups):
            reached = int32(reached + int32(peaks[at] >= middle))
        if reached < k:
            high = middle
        else:
            low = middle
            if reached <= k + k // 16:
                break
    return low


@jit_inner
def best_keys(
    weights: np.ndarray, ranks: np.ndarray, count: int, k: int, peaks: np.ndarray, keys: np.ndarray
) -> int:
    """Put the keys of the k best candidates, or of all if they are fewer, first in `keys`; count them."""
    bound, kept = lower_bound(weights, count, k, peaks), uint64(0)
    for at in range(count):
        keys[kept] = at
        kept += uint64(weights[at] >= bound)
    for place in range(kept):
        chosen = uint64(keys[place])
        keys[place] = key_of(weights[chosen], ranks[chosen])
    if kept > k:
        keep_greatest(keys, int64(kept), k)
    return min(int64(kept), k)


@jit_noalloc
def unpack(
    keys: np.ndarray,
    items: np.ndarray,
    item_of_rank: np.ndarray,
    starts: np.ndarray,
    lengths: np.ndarray,
    neighbors: np.ndarray,
    weight_bits: np.ndarray,
) -> None:
    """Write rows of ascending keys to the table's arrays, best first, and no more than they have room for."""
    for row in range(len(items)):
        start, length = starts[items[row]], 0
        room = min(starts[items[row] + 1] - start, keys.shape[1])
        while length < room and keys[row, keys.shape[1] - 1 - length] != NO_KEY:
            key = keys[row, keys.shape[1] - 1 - length]
            weight = key >> 32
            neighbors[start + length] = item_of_rank[uint64(_LOW_HALF - (key & _LOW_HALF))]
            weight_bits[start + length] = weight ^ ((weight >> 31) & 0x7FFFFFFF)
            length += 1
        lengths[items[row]] = length
