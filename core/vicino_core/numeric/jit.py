"""The ways in which code is compiled, and the machine operations that Numba has no words for."""

from collections.abc import Callable
from typing import Any

import numba
from numba import njit
from numba.core.ccallback import CFunc

from vicino_core.numeric.code_cache import CodeCache


def _cached(**options: Any) -> Callable[[Any], Any]:
    """`njit` without the GIL, and with Vicino's cache in place of Numba's own."""

    def decorate(function: Any) -> Any:
        dispatcher = njit(nogil=True, **options)(function)
        dispatcher._cache = CodeCache(function, options)
        return dispatcher

    return decorate


def callback(function: Any, argument: Any, result: Any) -> Any:
    """A cached C function of one argument, which compiled code can call by its `address`."""
    options = {"error_model": "numpy"}
    made: Any = CFunc(function, ((argument,), result), locals={}, options=dict(options))
    made._cache = CodeCache(function, options)
    made.compile()
    return made


# For code that may allocate, and whose sums keep their order.
jit = _cached()
# For small functions that Numba copies into their callers.
jit_inline = njit(inline="always")

# Dividing by zero gives inf or NaN, as in NumPy: a check for it would keep loops from being vectorised.
# Kernels allocate nothing, so Numba's runtime is off, and with it the atomic reference counts that every
# call with an array would pay.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
jit_noalloc = _cached(**_OPTIONS)
# For functions that only compiled code calls. They are cached within their callers.
jit_inner = njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)

# For the ranker and its tables. Reordered sums let loops be vectorised, and are the same from run to run.
_REORDERED: dict[str, Any] = {"fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"}
jit_fastmath = _cached(no_cfunc_wrapper=True, **_REORDERED)
# For what only kernels call. It allocates nothing, and so is spared the counting of references.
jit_inner_fastmath = njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False, **_REORDERED)


def typed_once(kernel: Any) -> Callable[..., Any]:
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
