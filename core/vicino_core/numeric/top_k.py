"""The k greatest of distinct integer keys."""

import numpy as np
from numba import int64, uint64

from vicino_core.numeric.jit import jit_inner


@jit_inner
def keep_greatest(keys: np.ndarray, count: int, k: int) -> None:
    """Move the k greatest of the first `count` keys to the front, with the least of them last.

    Quickselect, whose partition swaps always and advances conditionally, so that it has no branch.
    """
    low, high, dice = 0, count, uint64(count)
    while high - low > 1:
        dice = dice * uint64(6364136223846793005) + uint64(1442695040888963407)
        chosen = low + int64(((dice >> uint64(32)) * uint64(high - low)) >> uint64(32))
        pivot, keys[chosen] = keys[chosen], keys[high - 1]
        edge = uint64(low)
        for at in range(uint64(low), uint64(high - 1)):
            key = keys[at]
            keys[at] = keys[edge]
            keys[edge] = key
            edge += uint64(key > pivot)
        keys[high - 1] = keys[edge]
        keys[edge] = pivot
        if int64(edge) >= k:
            high = int64(edge)
        elif int64(edge) == k - 1:
            break
        else:
            low = int64(edge) + 1
