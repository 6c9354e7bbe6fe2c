"""SIMD vectors for compiled code.

Sixteen floats as one value of compiled code.

Rows of factors or features are too short for the compiler to vectorise well. With these operations a kernel
keeps its sums in registers, on any processor. Arrays are contiguous float32, addressed as if flat.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from vicino_core.numeric.arrays import SIMD_WIDTH
from vicino_core.numeric.intrinsics import INT32, element_pointer

_VECTOR = ir.VectorType(ir.FloatType(), SIMD_WIDTH)


class _SimdVector(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


_SIMD_VECTOR = _SimdVector()


@register_model(_SimdVector)
class _InRegisters(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return element_pointer(context, builder, signature.args[0], *arguments[:2])


def _shuffled(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(INT32, SIMD_WIDTH)(order))


def _repeated(builder: Any, value: Any) -> Any:
    return _shuffled(
        builder, builder.insert_element(_VECTOR(ir.Undefined), value, INT32(0)), [0] * SIMD_WIDTH
    )


def _call(builder: Any, name: str, *vectors: Any) -> Any:
    kind, name = ir.FunctionType(_VECTOR, [_VECTOR] * len(vectors)), f"llvm.{name}.v{SIMD_WIDTH}f32"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), vectors)


@intrinsic
def repeat(typing_context: Any, value: Any) -> Any:
    """A number in every lane."""
    return _SIMD_VECTOR(types.float32), lambda context, builder, signature, values: _repeated(
        builder, values[0]
    )


@intrinsic
def repeat_at(typing_context: Any, array: Any, at: Any) -> Any:
    """An array's element in every lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _repeated(builder, builder.load(_address(context, builder, signature, arguments)))

    return _SIMD_VECTOR(array, types.int64), generate


@intrinsic
def load(typing_context: Any, array: Any, at: Any) -> Any:
    """The vector that starts at an array's element."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        return builder.load(builder.bitcast(address, _VECTOR.as_pointer()), align=4)

    return _SIMD_VECTOR(array, types.int64), generate


@intrinsic
def store(typing_context: Any, array: Any, at: Any, lanes: Any) -> Any:
    """Write a vector, starting at an array's element."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments)
        builder.store(arguments[2], builder.bitcast(address, _VECTOR.as_pointer()), align=4)

    return types.void(array, types.int64, _SIMD_VECTOR), generate


@intrinsic
def times(typing_context: Any, left: Any, right: Any) -> Any:
    return _SIMD_VECTOR(_SIMD_VECTOR, _SIMD_VECTOR), lambda context, builder, signature, values: builder.fmul(
        *values
    )


@intrinsic
def times_plus(typing_context: Any, left: Any, right: Any, addend: Any) -> Any:
    """left × right + addend."""
    return _SIMD_VECTOR(
        _SIMD_VECTOR, _SIMD_VECTOR, _SIMD_VECTOR
    ), lambda context, builder, signature, values: _call(builder, "fmuladd", *values)


@intrinsic
def rectified(typing_context: Any, lanes: Any) -> Any:
    """The vector with 0 in place of what is negative."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        zeros = _VECTOR([0.0] * SIMD_WIDTH)
        return builder.select(builder.fcmp_ordered(">", arguments[0], zeros), arguments[0], zeros)

    return _SIMD_VECTOR(_SIMD_VECTOR), generate


@intrinsic
def signed_roots(typing_context: Any, lanes: Any, count: Any) -> Any:
    """The first `count` lanes become the root of their size, with their sign."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector, numbers = arguments[0], _VECTOR([*map(float, range(SIMD_WIDTH))])
        roots = _call(builder, "copysign", _call(builder, "sqrt", _call(builder, "fabs", vector)), vector)
        return builder.select(
            builder.fcmp_ordered("<", numbers, _repeated(builder, arguments[1])), roots, vector
        )

    return _SIMD_VECTOR(_SIMD_VECTOR, types.float32), generate


@intrinsic
def add_four(typing_context: Any, sums: Any, at: Any, terms: Any, terms_at: Any, factor: Any) -> Any:
    """sums[at:at + 4] += factor × terms[terms_at:terms_at + 4]."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        four = ir.VectorType(ir.FloatType(), 4)
        target, source = (
            builder.bitcast(
                element_pointer(context, builder, signature.args[n], *arguments[n : n + 2]), four.as_pointer()
            )
            for n in (0, 2)
        )
        first = builder.insert_element(four(ir.Undefined), arguments[4], INT32(0))
        factors = builder.shuffle_vector(first, first, ir.VectorType(INT32, 4)([0] * 4))
        product = builder.fmul(factors, builder.load(source, align=4))
        builder.store(builder.fadd(builder.load(target, align=4), product), target, align=4)

    return types.void(sums, types.int64, terms, types.int64, types.float32), generate


@intrinsic
def store_totals(typing_context: Any, array: Any, at: Any, vectors: Any, factor: Any) -> Any:
    """array[at:at + 4] = factor × the sum of each of four vectors, in half the steps of four `total`s."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def folded(left: Any, right: Any, width: int) -> Any:
            """Each run of `2 * width` lanes of the two vectors, with its halves added."""
            lanes = [lane for lane in range(2 * SIMD_WIDTH) if not lane & width]
            halves = (ir.VectorType(INT32, SIMD_WIDTH)([lane + by for lane in lanes]) for by in (0, width))
            return builder.fadd(*(builder.shuffle_vector(left, right, half) for half in halves))

        a, b, c, d = cgutils.unpack_tuple(builder, arguments[2])
        sums = folded(folded(a, b, 8), folded(c, d, 8), 4)
        for width in (2, 1):
            sums = folded(sums, sums, width)
        sums = builder.fmul(sums, _repeated(builder, arguments[3]))
        four = builder.shuffle_vector(sums, sums, ir.VectorType(INT32, 4)([0, 1, 2, 3]))
        address = _address(context, builder, signature, arguments)
        builder.store(four, builder.bitcast(address, four.type.as_pointer()), align=4)

    return types.void(array, types.int64, vectors, types.float32), generate


@intrinsic
def total(typing_context: Any, lanes: Any) -> Any:
    """The sum of a vector's lanes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = arguments[0]
        for half in (8, 4, 2, 1):
            vector = builder.fadd(
                vector, _shuffled(builder, vector, [lane ^ half for lane in range(SIMD_WIDTH)])
            )
        return builder.extract_element(vector, INT32(0))

    return types.float32(_SIMD_VECTOR), generate
