"""Sums along the rows and the columns of a matrix of ratings."""

from typing import Any, NamedTuple

import numpy as np
from numba import uint64

from vicino_core.numeric.arrays import read_only
from vicino_core.numeric.csr import Csr
from vicino_core.numeric.jit import jit_noalloc


class Totals(NamedTuple):
    """A sum per row, and one per column."""

    by_row: np.ndarray
    by_column: np.ndarray


def _each(value: Any, count: int) -> np.ndarray:
    return read_only(value if np.ndim(value) else np.full(count, value), np.float64)


@jit_noalloc
def _add_up(
    rows: Csr,
    power: int,
    row_offsets: np.ndarray,
    column_offsets: np.ndarray,
    row_weights: np.ndarray,
    totals: Totals,
) -> None:
    indptr, indices, values, _ = rows
    by_row, by_column = totals
    for row in range(len(by_row)):
        total, offset, weight = 0.0, row_offsets[row], row_weights[row]
        for at in range(uint64(indptr[row]), uint64(indptr[row + 1])):
            residual = values[at] - offset - column_offsets[indices[at]]
            term = weight * (1.0 if power == 0 else residual if power == 1 else residual * residual)
            total += term
            by_column[indices[at]] += term
        by_row[row] = total


def totals_of(
    ratings: Csr, power: int, row_offsets: Any = 0.0, column_offsets: Any = 0.0, row_weights: Any = 1.0
) -> Totals:
    """Σ row weight × (rating − row offset − column offset) ** power, for a power of 0, 1 or 2."""
    rows, columns = ratings.row_count, ratings.column_count
    totals = Totals(np.zeros(rows), np.zeros(columns))
    terms = _each(row_offsets, rows), _each(column_offsets, columns), _each(row_weights, rows)
    _add_up(ratings, power, *terms, totals)
    return totals
