"""The one form in which arrays go to compiled code."""

from typing import Any

import numpy as np


def frozen(array: Any, dtype: Any = None) -> np.ndarray:
    """A contiguous, read-only view. Numba compiles anew for each mix of writable and read-only arguments."""
    view = np.ascontiguousarray(array, dtype)
    if view.flags.writeable:
        view = view.view()
        view.flags.writeable = False
    return view
