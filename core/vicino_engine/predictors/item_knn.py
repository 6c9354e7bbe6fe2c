"""What this user gave the items that are most like the one asked about."""

from typing import Self

import numpy as np

from vicino_core.numeric.arrays import read_only
from vicino_core.numeric.threads import core_count, even_spans, in_threads
from vicino_core.settings.knn import KnnSettings
from vicino_engine.knn.averaging import StoredRows
from vicino_engine.knn.search import Search
from vicino_engine.knn.space import Queries, Space, fill_similarities
from vicino_engine.knn.totals import totals_of
from vicino_engine.predictors.baseline import OnStatistics
from vicino_engine.predictors.contract import Pairs
from vicino_engine.ratings import Ratings

# An item with fewer co-ratings than this is compared with all others in about 0.2 ms, so on demand.
STORED_FROM_WORK = 100_000
_STORED_CELLS_PER_RATING = 2


class ItemKnn(Search, OnStatistics):
    """The k nearest among the items of the live profile decide.

    A top-k table would not do, as those k may be far down the target's list. So the target's similarities
    are computed when asked for. Only the costliest are stored whole, as many as fit in a space that
    follows the number of ratings.
    """

    def _space_with(self, sizes: np.ndarray | None) -> Space:
        overall, items = self.statistics
        return Space.of(self.by_user, items, self.stored_users, overall, self.knn, sizes)

    @classmethod
    def fit(cls, ratings: Ratings, knn: KnnSettings) -> Self:
        model = super().fit(ratings, knn)
        model._store_costliest_rows()
        return model

    def _store_costliest_rows(self) -> None:
        item_count = self.by_item.row_count
        work = totals_of(self.by_user, 0, row_weights=self.stored_users.counts).by_column
        room = _STORED_CELLS_PER_RATING * len(self.by_user.values) // max(item_count, 1)
        costliest = np.argsort(-work, kind="stable")[:room]
        chosen = read_only(costliest[work[costliest] >= STORED_FROM_WORK], np.int64)
        queries = Queries.of(self.by_item, self.statistics.items, np.arange(item_count), self.knn)
        similarities = np.empty((len(chosen), item_count))

        def fill(span: tuple[int, int]) -> None:
            part = slice(*span)
            fill_similarities(self.space, queries, chosen[part], self.space.new_sums(), similarities[part])

        list(in_threads(fill, even_spans(work[chosen], 16 * core_count()), core_count()))
        slots = np.full(item_count, -1)
        slots[chosen] = np.arange(len(chosen))
        self._arrays |= {"stored_slots": slots, "stored_similarities": similarities}

    def predict(
        self, profiles: Ratings, user_indices: np.ndarray, pairs: Pairs
    ) -> tuple[np.ndarray, np.ndarray]:
        users, items = self.parties(profiles, pairs.rows, pairs.item_indices)
        stored = StoredRows(
            read_only(self._arrays["stored_slots"], np.int64),
            read_only(self._arrays["stored_similarities"], np.float64),
        )
        return self.estimate(items, users, np.arange(self.by_item.row_count), self.statistics.items, stored)
