"""What every rating predictor takes and gives."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np

from vicino_core.settings.knn import KnnSettings
from vicino_engine.ratings import Ratings


class Pairs(NamedTuple):
    """The (profile, item) pairs whose ratings are asked for."""

    rows: np.ndarray  # of the profiles
    item_indices: np.ndarray  # -1 for an item that the model has not met
    timestamps: np.ndarray | None = None  # when each rating is given, where that is known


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
        self, profiles: Ratings, user_indices: np.ndarray, pairs: Pairs
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each pair, an unclipped float64 rating, never NaN, and whether it is a fallback.

        `profiles` holds the live ratings of the users asked about, and `user_indices` the row that each
        has in the training ratings, or -1.
        """
