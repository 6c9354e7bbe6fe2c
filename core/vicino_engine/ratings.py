"""Ratings as the predictors and the neighbourhood methods take them."""

from typing import NamedTuple

import numpy as np

from vicino_core.numeric.arrays import read_only
from vicino_core.numeric.csr import Csr


class Ratings(NamedTuple):
    """A users × items matrix with a time per entry. Rows and columns may be empty."""

    matrix: Csr  # a row has each item once
    timestamps: np.ndarray  # int64 Unix microseconds; 0 is undated

    def only(self, kept: np.ndarray) -> Ratings:
        """The entries that are marked in `kept`, in the same rows."""
        return self if kept.all() else Ratings(self.matrix.only(kept), read_only(self.timestamps[kept]))
