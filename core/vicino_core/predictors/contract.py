"""What every rating predictor takes and gives."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from vicino_core.arrays import frozen, kept_indptr
from vicino_core.knn.settings import KnnSettings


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
            frozen(column[kept]) for column in (self.item_indices, self.values, self.timestamps)
        )
        return Ratings(frozen(indptr), items, values, times, self.item_count)


def owners_of(indptr: np.ndarray) -> np.ndarray:
    """The row of each entry."""
    return np.repeat(np.arange(len(indptr) - 1), np.diff(indptr))


class Predictor(ABC):
    """A model that is fitted on a snapshot, and predicts from live profiles."""

    @classmethod
    @abstractmethod
    def fit(cls, ratings: Ratings, knn: KnnSettings) -> Self: ...

    @abstractmethod
    def arrays(self) -> dict[str, np.ndarray]:
        """All that was learned, without the training ratings."""

    @classmethod
    def fit_roughly(cls, ratings: Ratings, knn: KnnSettings) -> Self:
        """A fit for a trial, which may give up a little accuracy for speed."""
        return cls.fit(ratings, knn)

    @classmethod
    @abstractmethod
    def readable(cls, arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """What people may want of the arrays, without caches.

        One named `item_*` has a row per item, and a last row for items without ratings.
        """

    @classmethod
    @abstractmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], ratings: Ratings, knn: KnnSettings) -> Self:
        """The fitted model again, cheaply. The arrays may be read-only memory maps."""

    @abstractmethod
    def predict(
        self,
        profiles: Ratings,
        user_indices: np.ndarray,
        rows: np.ndarray,
        item_indices: np.ndarray,
        timestamps: np.ndarray | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each pair, an unclipped float64 rating, never NaN, and whether it is a fallback.

        `profiles` holds the live ratings of the users asked about, and `user_indices` the row that each
        has in the training ratings, or -1. Pair p asks about profile `rows[p]` and item `item_indices[p]`,
        which is -1 for an item that the model has not met, at the time `timestamps[p]`.
        """
