"""Calls a compiled function without Numba's check of the argument types."""

from collections.abc import Callable
from typing import Any

import numba


def pinned(kernel: Any) -> Callable[..., Any]:
    """`kernel`, for a caller whose arguments have the same types and contiguous arrays every time.

    Working out the types of some forty nested arrays takes a tenth of a request. Only the first call does it.
    """
    compiled = None

    def call(*arguments: Any) -> Any:
        nonlocal compiled
        if compiled is None:
            compiled = kernel.compile(tuple(map(numba.typeof, arguments)))
        return compiled(*arguments)

    return call
