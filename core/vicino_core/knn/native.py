"""The few machine operations that Numba has no words for, and the habits shared by compiled code."""

import os
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic

Task = TypeVar("Task")
Result = TypeVar("Result")

# Dividing by zero gives inf or NaN, as in NumPy: a check for it would keep loops from being vectorised.
# Kernels allocate nothing, so Numba's runtime is off, and with it the atomic reference counts that every
# call with an array would pay.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
compiled = njit(nogil=True, cache=True, **_OPTIONS)
# For functions that only compiled code calls. They are cached within their callers, and Numba watches only
# the caller's file: after editing one, delete the .nbi files in __pycache__.
step = njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)

_INT32 = ir.IntType(32)


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_threads(
    work: Callable[[Task], Result], tasks: Sequence[Task], threads: int
) -> Generator[Result, None, None]:
    """Results in the order of the tasks. If the caller stops, as on Ctrl-C, waiting tasks never start."""
    if threads == 1 or len(tasks) <= 1:
        yield from map(work, tasks)
        return
    with ThreadPoolExecutor(threads) as pool:
        yield from pool.map(work, tasks)


def even_spans(costs: np.ndarray, count: int) -> list[tuple[int, int]]:
    """Cut the positions of `costs` into at most `count` spans of about equal cost."""
    if len(costs) == 0:
        return []
    running = np.cumsum(costs)
    cuts = np.searchsorted(running, np.arange(1, count) * (running[-1] / count))
    edges = np.unique(np.concatenate([[0], cuts, [len(costs)]])).tolist()
    return list(pairwise(edges))


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [index])


@intrinsic
def prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    """Start loading `array[index]` into the cache. An index past the end is harmless."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = ir.IntType(8).as_pointer()
        kind = ir.FunctionType(ir.VoidType(), [pointer, _INT32, _INT32, _INT32])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        address = builder.bitcast(_address(context, builder, array, *arguments), pointer)
        builder.call(function, [address, _INT32(0), _INT32(3), _INT32(1)])

    return types.void(array, types.uint64), generate


@intrinsic
def call_formula(typing_context: Any, address: Any, arguments: Any) -> Any:
    """Call the `cfunc` at an address with a tuple of doubles, so that one kernel serves every formula."""
    doubles = types.UniTuple(types.float64, len(arguments))

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(ir.DoubleType(), [values[1].type])
        return builder.call(builder.inttoptr(values[0], kind.as_pointer()), [values[1]])

    return types.float64(types.int64, doubles), generate


# The terms of the sums xy, count, xx, yy, x, y and w, each as two factors. x and y come multiplied by
# r, the root of the feature's weight.
_TERMS = ("xy", "11", "xx", "yy", "rx", "ry", "rr", "11")


@intrinsic(prefer_literal=True)
def add_terms(typing_context: Any, sums: Any, width: Any, subject: Any, x: Any, y: Any, root: Any) -> Any:
    """Add one co-rating to a subject's first `width` sums, all in one vector addition.

    The product is rounded before it is added, so that every machine gives the same bits.
    """
    if not isinstance(width, types.IntegerLiteral):
        return None
    lanes = width.literal_value

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        array, _, index, x, y, root = arguments
        vector = ir.VectorType(x.type, lanes)
        lane_numbers = ir.VectorType(_INT32, lanes)
        blank = vector(ir.Undefined)
        first_y = builder.insert_element(blank, y, _INT32(0))
        all_y = builder.shuffle_vector(first_y, blank, lane_numbers([0] * lanes))

        def factors(side: int) -> Any:
            # Only y changes in the inner loop, so it is blended into a vector that is built outside it.
            names = [term[side] for term in _TERMS[:lanes]]
            steady = blank
            for lane, name in enumerate(names):
                value = {"x": x, "r": root}.get(name, x.type(1))
                steady = builder.insert_element(steady, value, _INT32(lane))
            choice = [lane + lanes * (name == "y") for lane, name in enumerate(names)]
            return builder.shuffle_vector(steady, all_y, lane_numbers(choice))

        first = _address(context, builder, sums, array, builder.mul(index, index.type(lanes)))
        address = builder.bitcast(first, vector.as_pointer())
        total = builder.fadd(builder.load(address, align=4), builder.fmul(factors(0), factors(1)))
        builder.store(total, address, align=4)

    return types.void(sums, width, types.uint64, sums.dtype, sums.dtype, sums.dtype), generate


def zeroed_sums(length: int, dtype: Any) -> np.ndarray:
    """Zeros that start on a cache line, so that no subject's sums straddle two."""
    spare = np.zeros(length + 16, dtype)
    start = -spare.ctypes.data % 64 // spare.itemsize
    return spare[start : start + length]
