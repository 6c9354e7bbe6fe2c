"""Arrays as compiled code takes them: read-only, and in CSR rows."""

from typing import Any

import numpy as np


def frozen(array: Any, dtype: Any = None) -> np.ndarray:
    """A contiguous, read-only view. Numba compiles anew for each mix of writable and read-only arguments."""
    view = np.ascontiguousarray(array, dtype)
    if view.flags.writeable:
        view = view.view()
        view.flags.writeable = False
    return view


def kept_indptr(indptr: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """The bounds of a CSR matrix's rows once only the `kept` entries are left."""
    return indptr - np.searchsorted(np.flatnonzero(~kept), indptr)
