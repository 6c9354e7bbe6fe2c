"""The one sparse matrix type of compiled code, and helpers for arrays that are grouped like its rows."""

from typing import Any, NamedTuple

import numpy as np
import scipy  # loads `sparse` at its first use, which spares the commands that only list models

from vicino_core.numeric.arrays import read_only


class Csr(NamedTuple):
    """A matrix in compressed sparse rows, such as users × items or an item-to-item table.

    Row r has the columns `indices[indptr[r]:indptr[r + 1]]`, in any order, and the same slice of `values`.
    """

    indptr: np.ndarray  # int64
    indices: np.ndarray  # uint32, which spares Numba its check for negative indices
    values: np.ndarray  # float32
    column_count: int

    @classmethod
    def of(cls, indptr: Any, indices: Any, values: Any, column_count: int) -> Csr:
        """With read-only arrays of the right types. Those that have them already are not copied."""
        indices = np.asarray(indices)
        unsigned = read_only(indices, np.uint32 if indices.dtype == np.uint32 else np.int32).view(np.uint32)
        return cls(read_only(indptr, np.int64), unsigned, read_only(values, np.float32), int(column_count))

    @classmethod
    def from_scipy(cls, matrix: Any) -> Csr:
        return cls.of(matrix.indptr, matrix.indices, matrix.data, matrix.shape[1])

    def to_scipy(self, *, copy: bool = False) -> Any:
        arrays = self.values, self.indices.view(np.int32), self.indptr
        return scipy.sparse.csr_matrix(arrays, (self.row_count, self.column_count), copy=copy)

    @property
    def row_count(self) -> int:
        return len(self.indptr) - 1

    def row(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        """One row's column indices and values. A row that is not there, such as -1, is empty."""
        span = slice(self.indptr[index], self.indptr[index + 1]) if 0 <= index < self.row_count else slice(0)
        return self.indices[span], self.values[span]

    def transposed(self) -> Csr:
        return Csr.from_scipy(self.to_scipy().tocsc().T)

    def only(self, kept: np.ndarray) -> Csr:
        """The entries that are marked in `kept`, in the same rows."""
        if kept.all():
            return self
        return Csr.of(
            kept_indptr(self.indptr, kept), self.indices[kept], self.values[kept], self.column_count
        )

    def only_columns(self, kept: np.ndarray) -> Csr:
        """Without the entries of the columns that are not marked in `kept`, or lie outside it."""
        keep = self.indices < len(kept)
        keep[keep] = kept[self.indices[keep]]
        return self.only(keep)


EMPTY_MATRIX = Csr.of([0], [], [], 0)


def rows_of_entries(indptr: np.ndarray) -> np.ndarray:
    """The row of each entry."""
    return np.repeat(np.arange(len(indptr) - 1), np.diff(indptr))


def kept_indptr(indptr: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """The bounds of the rows once only the `kept` entries are left."""
    return indptr - np.searchsorted(np.flatnonzero(~kept), indptr)
