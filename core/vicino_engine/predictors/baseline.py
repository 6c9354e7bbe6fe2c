"""The overall mean, plus the user's bias, plus the item's."""

from collections.abc import Mapping
from typing import Self

import numpy as np

from vicino_core.settings.knn import KnnSettings
from vicino_engine.knn.statistics import Statistics, pick
from vicino_engine.predictors.contract import Pairs, Predictor
from vicino_engine.ratings import Ratings


class OnStatistics(Predictor):
    """A predictor that learns only means and biases. The rest of its arrays follow from the ratings."""

    @classmethod
    def readable(cls, arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        overall, items = Statistics.from_arrays(arrays)
        unrated = {"count": 0, "mean": overall.mean, "spread": overall.spread, "bias": 0}
        columns = zip(unrated.items(), items, strict=True)
        by_item = {f"item_{name}": np.append(column, last) for (name, last), column in columns}
        return by_item | {"mean": np.array([overall.mean])}


class Baseline(OnStatistics):
    """r̂ = μ + b_u + b_i, with b_u from the live profile. It falls back where either has no rating."""

    def __init__(self, statistics: Statistics) -> None:
        self._statistics = statistics

    @classmethod
    def fit(cls, ratings: Ratings, knn: KnnSettings) -> Self:
        return cls(Statistics.of(ratings.matrix))

    def arrays(self) -> dict[str, np.ndarray]:
        return self._statistics.arrays()

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], ratings: Ratings, knn: KnnSettings) -> Self:
        return cls(Statistics.from_arrays(arrays))

    def predict(
        self, profiles: Ratings, user_indices: np.ndarray, pairs: Pairs
    ) -> tuple[np.ndarray, np.ndarray]:
        _, users = self._statistics.live(profiles.matrix)
        (overall, items), (rows, item_indices, _) = self._statistics, pairs
        predictions = overall.mean + pick(users.biases, rows, 0.0) + pick(items.biases, item_indices, 0.0)
        return predictions, ~(users.has_ratings(rows) & items.has_ratings(item_indices))
