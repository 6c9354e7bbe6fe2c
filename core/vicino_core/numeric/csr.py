"""A sparse matrix of ratings as compiled code reads it, and sums along its rows and columns."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from vicino_core.numeric.arrays import read_only


class Rows(NamedTuple):
    """CSR arrays. The rows may be users and the columns items, or the other way round."""

    indptr: np.ndarray
    indices: np.ndarray
    values: np.ndarray
    column_count: int

    @classmethod
    def of(cls, indptr: Any, indices: Any, values: Any, column_count: int) -> "Rows":
        # Unsigned indices spare Numba its check for negative ones.
        unsigned = read_only(indices, np.int32).view(np.uint32)
        return cls(read_only(indptr, np.int64), unsigned, read_only(values, np.float32), int(column_count))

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


def rows_of_entries(indptr: np.ndarray) -> np.ndarray:
    """The row of each entry."""
    return np.repeat(np.arange(len(indptr) - 1), np.diff(indptr))


def kept_indptr(indptr: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """The bounds of a CSR matrix's rows once only the `kept` entries are left."""
    return indptr - np.searchsorted(np.flatnonzero(~kept), indptr)
