"""A sparse matrix of ratings as compiled code reads it, and sums along its rows and columns."""

from typing import Any, NamedTuple

import numpy as np
from numba import uint64
from scipy import sparse

from vicino_core.arrays import frozen
from vicino_core.native import compiled


class Rows(NamedTuple):
    """CSR arrays. The rows may be users and the columns items, or the other way round."""

    indptr: np.ndarray
    indices: np.ndarray
    values: np.ndarray
    column_count: int

    @classmethod
    def of(cls, indptr: Any, indices: Any, values: Any, column_count: int) -> "Rows":
        # Unsigned indices spare Numba its check for negative ones.
        unsigned = frozen(indices, np.int32).view(np.uint32)
        return cls(frozen(indptr, np.int64), unsigned, frozen(values, np.float32), int(column_count))

    @property
    def row_count(self) -> int:
        return len(self.indptr) - 1

    def transposed(self) -> "Rows":
        arrays = (self.values, self.indices.view(np.int32), self.indptr)
        columns = sparse.csr_matrix(arrays, shape=(self.row_count, self.column_count)).tocsc()
        return Rows.of(columns.indptr, columns.indices, columns.data, self.row_count)

    def only_columns(self, kept: np.ndarray) -> "Rows":
        """Drop the entries of the columns that are not marked in `kept`, or lie outside it."""
        keep = self.indices < len(kept)
        keep[keep] = kept[self.indices[keep]]
        if keep.all():
            return self
        kept_before = np.concatenate([[0], np.cumsum(keep)])
        return Rows.of(kept_before[self.indptr], self.indices[keep], self.values[keep], self.column_count)

    def totals(
        self, power: int, row_offsets: Any = 0.0, column_offsets: Any = 0.0, row_weights: Any = 1.0
    ) -> "Totals":
        """Σ row weight × (rating − row offset − column offset) ** power, for a power of 0, 1 or 2."""
        totals = Totals(np.zeros(self.row_count), np.zeros(self.column_count))
        _add_up(
            self,
            power,
            _each(row_offsets, self.row_count),
            _each(column_offsets, self.column_count),
            _each(row_weights, self.row_count),
            totals,
        )
        return totals


class Totals(NamedTuple):
    by_row: np.ndarray
    by_column: np.ndarray


def _each(value: Any, count: int) -> np.ndarray:
    return frozen(value if np.ndim(value) else np.full(count, value), np.float64)


@compiled
def _add_up(
    rows: Rows,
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
