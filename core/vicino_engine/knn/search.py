"""A snapshot of ratings, ready to be searched for neighbours, and the textbook prediction from them."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np

from vicino_core.numeric.arrays import read_only
from vicino_core.numeric.csr import Csr
from vicino_core.settings.knn import KnnSettings
from vicino_core.settings.similarities import Centring, Normalization
from vicino_engine.knn.averaging import NeighborRatings, StoredRows, mean_deviations
from vicino_engine.knn.space import Queries, Space
from vicino_engine.knn.statistics import Side, Statistics, feature_offsets, pick, subject_offsets
from vicino_engine.ratings import Ratings

_CENTRING: dict[Normalization, Centring] = {
    "none": "none",
    "mean": "subject_mean",
    "zscore": "subject_mean",
    "baseline": "baseline",
}


class Party(NamedTuple):
    """The users, or the items, of a batch of pairs."""

    ratings: Csr
    side: Side
    of_pair: np.ndarray  # rows of `ratings`; -1 for one that is not there


class Search(ABC):
    """The ratings of a snapshot by user and by item, and the kNN estimate from them on either axis.

    A subclass says which side is compared, in `_space_with`.
    """

    def __init__(self, arrays: Mapping[str, np.ndarray], ratings: Ratings, knn: KnnSettings) -> None:
        self._arrays = dict(arrays)
        self.knn = knn
        self.statistics = Statistics.from_arrays(arrays)
        self.stored_users = Side(*np.asarray(arrays["user_statistics"]))
        self.by_user = ratings.matrix
        self.by_item = Csr.of(
            arrays["rater_starts"], arrays["raters"], arrays["rater_values"], self.by_user.row_count
        )
        self.space = self._space_with(arrays.get("sizes"))
        self._arrays["sizes"] = self.space.sizes

    @abstractmethod
    def _space_with(self, sizes: np.ndarray | None) -> Space: ...

    @classmethod
    def fit(cls, ratings: Ratings, knn: KnnSettings) -> Self:
        by_user = ratings.matrix
        statistics, by_item = Statistics.of(by_user), by_user.transposed()
        arrays = statistics.arrays() | {
            "user_statistics": np.stack(statistics.users(by_user)),
            "rater_starts": by_item.indptr,
            "raters": by_item.indices.view(np.int32),
            "rater_values": by_item.values,
        }
        return cls(arrays, ratings, knn)

    def arrays(self) -> dict[str, np.ndarray]:
        return dict(self._arrays)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], ratings: Ratings, knn: KnnSettings) -> Self:
        return cls(arrays, ratings, knn)

    def parties(self, profiles: Ratings, rows: np.ndarray, item_indices: np.ndarray) -> tuple[Party, Party]:
        live, users = self.statistics.live(profiles.matrix)
        items = Party(self.by_item, self.statistics.items, np.asarray(item_indices, np.int64))
        return Party(live, users, np.asarray(rows, np.int64)), items

    def estimate(
        self, queries: Party, features: Party, own_indices: np.ndarray, subjects: Side, stored: StoredRows
    ) -> tuple[np.ndarray, np.ndarray]:
        """Predictions, and which of them fell back. The neighbours are among the space's `subjects`."""
        knn, overall = self.knn, self.statistics.overall
        centring, scaled = _CENTRING[knn.normalize], knn.normalize == "zscore"
        candidates = NeighborRatings(
            features.ratings,
            read_only(feature_offsets(centring, features.side, overall), np.float64),
            read_only(subject_offsets(centring, subjects), np.float64),
            read_only(subjects.spreads if scaled else np.ones(len(subjects.counts)), np.float64),
        )
        known = queries.side.has_ratings(queries.of_pair) & features.side.has_ratings(features.of_pair)
        deviations = np.full(len(known), np.nan)
        deviations[known] = mean_deviations(
            self.space,
            Queries.of(queries.ratings, queries.side, own_indices, knn),
            stored,
            candidates,
            queries.of_pair[known],
            features.of_pair[known],
            knn.k,
        )
        fell_back = np.isnan(deviations)
        deviations[fell_back] = 0
        if scaled:
            deviations *= pick(queries.side.spreads, queries.of_pair, 0.0)
        centres = pick(subject_offsets(centring, queries.side), queries.of_pair, 0.0)
        centres += pick(candidates.feature_offsets, features.of_pair, overall.mean)
        if centring != "baseline":
            centres[fell_back if centring == "none" else ~known] = overall.mean
        return centres + deviations, fell_back
