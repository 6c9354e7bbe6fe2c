"""The ways in which code is compiled. Use these decorators, and never Numba's own cache."""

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


# For functions that may allocate, and whose sums keep their order.
jit = _cached()
# For small functions that Numba copies into their callers.
jit_inline = njit(inline="always")

# For hot loops that allocate nothing. Dividing by zero gives inf or NaN, as in NumPy: a check for it would
# keep loops from being vectorised. Numba's runtime is off, and with it the atomic reference counts that
# every call with an array would pay.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
jit_noalloc = _cached(**_OPTIONS)
# Likewise, for functions that only compiled code calls. They are cached within their callers.
jit_inner = njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)

# For the ranker and its tables. Reordered sums let loops be vectorised, and are the same from run to run.
_REORDERED: dict[str, Any] = {"fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"}
jit_fastmath = _cached(no_cfunc_wrapper=True, **_REORDERED)
# Likewise, for functions that only compiled code calls, and that allocate nothing.
jit_inner_fastmath = njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False, **_REORDERED)


def typed_once(kernel: Any) -> Callable[..., Any]:
    """`kernel` without Numba's check of the argument types after its first call.

    The arguments must have the same types, and contiguous arrays, every time. Working out the types of some
    forty nested arrays would take a tenth of a request.
    """
    compiled = None

    def call(*arguments: Any) -> Any:
        nonlocal compiled
        if compiled is None:
            compiled = kernel.compile(tuple(map(numba.typeof, arguments)))
        return compiled(*arguments)

    return call
