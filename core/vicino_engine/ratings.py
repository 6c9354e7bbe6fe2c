"""Ratings as the predictors and the neighbourhood methods take them."""

from dataclasses import dataclass

import numpy as np

from vicino_core.numeric.arrays import read_only
from vicino_core.numeric.csr import kept_indptr


@dataclass(frozen=True)
class Ratings:
    """A users × items CSR matrix. Rows and columns may be empty."""

    indptr: np.ndarray  # int64
    item_indices: np.ndarray  # int32; distinct within a row, in any order
    values: np.ndarray  # float32
    timestamps: np.ndarray  # int64 Unix microseconds; 0 is undated
    item_count: int

    @property
    def user_count(self) -> int:
        return len(self.indptr) - 1

    def only(self, kept: np.ndarray) -> "Ratings":
        """The entries that are marked, in the same rows."""
        if kept.all():
            return self
        indptr = kept_indptr(self.indptr, kept)
        items, values, times = (
            read_only(column[kept]) for column in (self.item_indices, self.values, self.timestamps)
        )
        return Ratings(read_only(indptr), items, values, times, self.item_count)
