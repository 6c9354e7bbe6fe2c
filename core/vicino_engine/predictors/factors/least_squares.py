"""One weighted ridge regression per row of a sparse matrix: the step that every factorisation repeats.

With the vectors v of its columns held still, a row's vector x is normal, with precision
P = prior precision + Σ weight·v·vᵀ and mean P⁻¹·(pull + Σ weight·value·v). Widths are multiples of LANES.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from vicino_core.numeric.arrays import SIMD_WIDTH, read_only, zeroed_sums
from vicino_core.numeric.csr import Csr
from vicino_core.numeric.intrinsics import prefetch
from vicino_core.numeric.jit import jit_inner, jit_noalloc
from vicino_core.numeric.simd import load, repeat, repeat_at, store, times, times_plus, total
from vicino_core.numeric.threads import core_count, even_spans, in_threads

NOTHING = read_only(np.zeros(0), np.float32)
NO_ROWS = NOTHING.reshape(0, 0)
PIN = 2.0**40
_GATHERED = 64  # vectors are multiplied out in batches that stay in the first-level cache
SPARE_LINES = 1 + _GATHERED  # the lines of a row's system, past those of its precision
ROW_COST = 100  # solving a row takes as long as adding this many entries to it
_LEAST_COST_PER_TASK = 40_000


class Weights(NamedTuple):
    """The three factors of an entry's weight. `entries` may be empty."""

    rows: np.ndarray
    columns: np.ndarray
    entries: np.ndarray = NOTHING


class Solved(NamedTuple):
    """The result of each row's regression."""

    means: np.ndarray
    draws: np.ndarray  # the means again, where no noise was given
    errors: np.ndarray  # per row, Σ column weight·(value − draw·v)²


def over_rows(work: Callable[[tuple[int, int]], None], indptr: np.ndarray) -> None:
    """Call `work` on runs of rows, in threads where that pays."""
    count = (int(indptr[-1]) + ROW_COST * len(indptr)) // _LEAST_COST_PER_TASK
    if count < 2 or len(indptr) < 3:
        return work((0, len(indptr) - 1))
    spans = even_spans(np.diff(indptr) + ROW_COST, min(count, 2 * core_count()))
    list(in_threads(work, spans, core_count()))
    return None


def pinned(precision: np.ndarray, lane: int) -> np.ndarray:
    """This precision of the other lanes, with a lane put in that a pull of PIN holds at 1.

    Facing such a lane, the other side's lane is a bias.
    """
    free = np.arange(len(precision) + 1) != lane % (len(precision) + 1)
    whole = np.diag(np.where(free, 0.0, PIN))
    whole[np.ix_(free, free)] = precision
    return whole


def solve_rows(
    rows: Csr,
    vectors: np.ndarray,
    weights: Weights,
    precision: np.ndarray,
    pulls: np.ndarray,
    noise: np.ndarray = NO_ROWS,
    ridges: np.ndarray = NO_ROWS,
) -> Solved:
    """Each row's mean and, with standard normal `noise`, a draw. The thread count changes no bit.

    `ridges` adds to the diagonal of each row's precision.
    """
    count, width = rows.row_count, vectors.shape[1]
    # Vectors that straddle cache lines would cost half as much again to fetch.
    both = zeroed_sums(2 * count * width, np.float32).reshape(2, count, width)
    solved = Solved(both[0], both[1], np.empty(count))
    given = [read_only(array, np.float32) for array in (vectors, *weights, precision, pulls, noise, ridges)]

    def work(span: tuple[int, int]) -> None:
        system = zeroed_sums((width + SPARE_LINES) * width, np.float32).reshape(-1, width)
        solve_span((0,) * (width // SIMD_WIDTH), *span, *rows[:3], *given, system, *solved)

    over_rows(work, rows.indptr)
    return solved


def dots(left: np.ndarray, left_rows: np.ndarray, right: np.ndarray, right_rows: np.ndarray) -> np.ndarray:
    """For each p, `left[left_rows[p]] · right[right_rows[p]]`."""
    products = np.empty(len(left_rows))
    _fill_dots(
        read_only(left, np.float32),
        read_only(left_rows, np.int64),
        read_only(right, np.float32),
        read_only(right_rows, np.int64),
        products,
    )
    return products


@jit_inner
def dot(left: np.ndarray, left_row: int, right: np.ndarray, right_row: int) -> float:
    """The product of a row of each matrix."""
    width, sums = left.shape[1], repeat(0.0)
    for lane in range(0, width, SIMD_WIDTH):
        sums = times_plus(load(left, left_row * width + lane), load(right, right_row * width + lane), sums)
    return total(sums)


@jit_noalloc
def _fill_dots(
    left: np.ndarray, left_rows: np.ndarray, right: np.ndarray, right_rows: np.ndarray, products: np.ndarray
) -> None:
    for pair in range(len(products)):
        products[pair] = dot(left, left_rows[pair], right, right_rows[pair])


@jit_inner
def add_row(target: np.ndarray, target_row: int, factor: float, source: np.ndarray, source_row: int) -> None:
    """target[target_row] += factor × source[source_row]."""
    width = target.shape[1]
    for lane in range(0, width, SIMD_WIDTH):
        at = target_row * width + lane
        store(
            target, at, times_plus(repeat(factor), load(source, source_row * width + lane), load(target, at))
        )


@jit_inner
def _set_row(target: np.ndarray, target_row: int, factor: float, source: np.ndarray, source_row: int) -> None:
    width = target.shape[1]
    for lane in range(0, width, SIMD_WIDTH):
        store(
            target, target_row * width + lane, times(repeat(factor), load(source, source_row * width + lane))
        )


@jit_inner
def _fetch_ahead(vectors: np.ndarray, weights: np.ndarray, indices: np.ndarray, at: int) -> None:
    column, width = indices[uint64(min(int64(at) + 16, len(indices) - 1))], vectors.shape[1]
    prefetch(weights, column)
    prefetch(vectors, column * width)
    prefetch(vectors, column * width + width - 1)


@jit_inner
def _add_outer_products(system: np.ndarray, count: int) -> None:
    """Add v·vᵀ of the gathered vectors to the upper triangle, four rows by LANES columns at a time."""
    width = system.shape[1]
    gathered = (width + 1) * width
    for column in range(0, width, SIMD_WIDTH):
        for row in range(0, column + SIMD_WIDTH, 4):
            at = row * width + column
            first, second = load(system, at), load(system, at + width)
            third, fourth = load(system, at + 2 * width), load(system, at + 3 * width)
            vector = gathered
            for _ in range(count):
                right = load(system, vector + column)
                first = times_plus(repeat_at(system, vector + row), right, first)
                second = times_plus(repeat_at(system, vector + row + 1), right, second)
                third = times_plus(repeat_at(system, vector + row + 2), right, third)
                fourth = times_plus(repeat_at(system, vector + row + 3), right, fourth)
                vector += width
            store(system, at, first)
            store(system, at + width, second)
            store(system, at + 2 * width, third)
            store(system, at + 3 * width, fourth)


@jit_inner
def _eliminate(system: np.ndarray) -> None:
    """Gaussian elimination, which leaves D·Lᵀ of P = L·D·Lᵀ. Being symmetric, P needs no lower half."""
    width = system.shape[1]
    for pivot in range(width):
        inverse = np.float32(-1) / system[pivot, pivot]
        for row in range(pivot + 1, width):
            factor = system[pivot, row] * inverse
            system[width, row] += factor * system[width, pivot]
            for lane in range(row & -SIMD_WIDTH, width, SIMD_WIDTH):
                at = row * width + lane
                store(
                    system,
                    at,
                    times_plus(repeat(factor), load(system, pivot * width + lane), load(system, at)),
                )


@jit_noalloc
def solve_span(
    blocks: tuple[int, ...],
    first: int,
    last: int,
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    vectors: np.ndarray,
    row_weights: np.ndarray,
    column_weights: np.ndarray,
    entry_weights: np.ndarray,
    precision: np.ndarray,
    pulls: np.ndarray,
    noise: np.ndarray,
    ridges: np.ndarray,
    system: np.ndarray,  # P, then the right-hand side, then the gathered vectors
    means: np.ndarray,
    draws: np.ndarray,
    errors: np.ndarray,
) -> None:
    """Solve the rows from `first` up to `last`."""
    # A tuple's length is part of its type, so past this check the compiler knows every row's width.
    width = SIMD_WIDTH * len(blocks)
    assert vectors.shape[1] == system.shape[1] == draws.shape[1] == width
    for row in range(uint64(first), uint64(last)):
        start, stop, count = uint64(indptr[row]), uint64(indptr[row + 1]), 0
        for line in range(width):
            _set_row(system, line, 1.0, precision, line)
            if len(ridges):
                system[line, line] += ridges[row, line]
        _set_row(system, width, 1.0, pulls, row)
        for at in range(start, stop):
            _fetch_ahead(vectors, column_weights, indices, at)
            weight = row_weights[row] * column_weights[indices[at]]
            if len(entry_weights):
                weight *= entry_weights[at]
            add_row(system, width, weight * values[at], vectors, indices[at])
            _set_row(system, width + 1 + count, np.sqrt(weight), vectors, indices[at])
            count += 1
            if count == _GATHERED or at + uint64(1) == stop:
                _add_outer_products(system, count)
                count = 0
        _eliminate(system)
        for line in range(width - 1, -1, -1):
            mean = draw = system[width, line]
            if len(noise):
                draw += np.sqrt(system[line, line]) * noise[row, line]
            for later in range(width - 1, line, -1):
                mean -= system[line, later] * means[row, later]
                draw -= system[line, later] * draws[row, later]
            means[row, line], draws[row, line] = mean / system[line, line], draw / system[line, line]
        error = 0.0
        for at in range(start, stop):
            _fetch_ahead(vectors, column_weights, indices, at)
            miss = values[at] - dot(draws, row, vectors, indices[at])
            error += column_weights[indices[at]] * miss * miss
        errors[row] = error
