"""Two machine operations that let one kernel serve every similarity."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from vicino_core.numeric.intrinsics import INT32, element_pointer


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
        lane_numbers = ir.VectorType(INT32, lanes)
        blank = vector(ir.Undefined)
        first_y = builder.insert_element(blank, y, INT32(0))
        all_y = builder.shuffle_vector(first_y, blank, lane_numbers([0] * lanes))

        def factors(side: int) -> Any:
            # Only y changes in the inner loop, so it is blended into a vector that is built outside it.
            names = [term[side] for term in _TERMS[:lanes]]
            steady = blank
            for lane, name in enumerate(names):
                value = {"x": x, "r": root}.get(name, x.type(1))
                steady = builder.insert_element(steady, value, INT32(lane))
            filters = [lane + lanes * (name == "y") for lane, name in enumerate(names)]
            return builder.shuffle_vector(steady, all_y, lane_numbers(filters))

        first = element_pointer(context, builder, sums, array, builder.mul(index, index.type(lanes)))
        address = builder.bitcast(first, vector.as_pointer())
        total = builder.fadd(builder.load(address, align=4), builder.fmul(factors(0), factors(1)))
        builder.store(total, address, align=4)

    return types.void(sums, width, types.uint64, sums.dtype, sums.dtype, sums.dtype), generate
