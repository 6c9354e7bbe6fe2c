"""The ways in which code is compiled, and the machine operations that Numba has no words for."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core.ccallback import CFunc
from numba.extending import intrinsic

from vicino_core.code_cache import CodeCache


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
routine = _cached()
# For small functions that Numba copies into their callers.
inlined = njit(inline="always")

# Dividing by zero gives inf or NaN, as in NumPy: a check for it would keep loops from being vectorised.
# Kernels allocate nothing, so Numba's runtime is off, and with it the atomic reference counts that every
# call with an array would pay.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
compiled = _cached(**_OPTIONS)
# For functions that only compiled code calls. They are cached within their callers.
step = njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)

# For the ranker and its tables. Reordered sums let loops be vectorised, and are the same from run to run.
_REORDERED: dict[str, Any] = {"fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"}
kernel = _cached(no_cfunc_wrapper=True, **_REORDERED)
# For what only kernels call. It allocates nothing, and so is spared the counting of references.
loop = njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False, **_REORDERED)

INT32 = ir.IntType(32)


def address_of(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [index])


@intrinsic
def prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    """Start loading `array[index]` into the cache. An index past the end is harmless."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = ir.IntType(8).as_pointer()
        kind = ir.FunctionType(ir.VoidType(), [pointer, INT32, INT32, INT32])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        address = builder.bitcast(address_of(context, builder, array, *arguments), pointer)
        builder.call(function, [address, INT32(0), INT32(3), INT32(1)])

    return types.void(array, types.uint64), generate


@intrinsic
def count_bits(typing_context: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda context, builder, signature, values: builder.ctpop(values[0])


@step
def ordered_bits(value: float) -> np.int32:
    """An int32 that orders as the float32 does: negative floats have their other bits inverted."""
    bits = np.float32(value).view(np.int32)
    return np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF))


def zeroed_sums(length: int, dtype: Any) -> np.ndarray:
    """Zeros that start on a cache line, so that no subject's sums straddle two."""
    spare = np.zeros(length + 16, dtype)
    start = -spare.ctypes.data % 64 // spare.itemsize
    return spare[start : start + length]
