"""What every rating predictor takes and gives."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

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


class Predictor(ABC):
    """A model that is fitted on a snapshot, and predicts from live profiles."""

    @classmethod
    @abstractmethod
    def fit(cls, ratings: Ratings, knn: KnnSettings) -> Self: ...

    @abstractmethod
    def arrays(self) -> dict[str, np.ndarray]:
        """All that was learned, without the training ratings."""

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
