"""Arrays as compiled code takes them: contiguous, read-only and aligned."""

from typing import Any

import numpy as np

SIMD_WIDTH = 16  # floats in a SIMD vector; the rows that vector code reads are multiples of it
HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ / the golden ratio, which spreads any bits widely


def read_only(array: Any, dtype: Any = None) -> np.ndarray:
    """A contiguous, read-only view. Numba compiles anew for each mix of writable and read-only arguments."""
    view = np.ascontiguousarray(array, dtype)
    if view.flags.writeable:
        view = view.view()
        view.flags.writeable = False
    return view


def zeroed_sums(length: int, dtype: Any) -> np.ndarray:
    """Zeros that start on a cache line, so that no subject's sums straddle two."""
    spare = np.zeros(length + 16, dtype)
    start = -spare.ctypes.data % 64 // spare.itemsize
    return spare[start : start + length]
