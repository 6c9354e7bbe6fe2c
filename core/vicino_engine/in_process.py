"""The scorer over profiles in memory: the server's answers, in one process and without Redis."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from vicino_core.errors import FieldError
from vicino_core.events.columns import DictColumn
from vicino_engine.lists import Lists
from vicino_engine.memory_profiles import MemoryProfiles
from vicino_engine.pipeline.entries import source_codes, source_names
from vicino_engine.predictors.contract import Pairs
from vicino_engine.requests import RecommendRequest
from vicino_engine.scorer import Scorer

BULK_SCHEMA = pa.schema(
    {
        "user_id": pa.string(),
        "rank": pa.int32(),
        "item_id": pa.string(),
        "score": pa.float32(),
        "source": pa.string(),
        "title": pa.string(),
    }
)


class InProcessRecommender:
    """A scorer with the profiles to go with it. The library, the commands and evaluation ask it."""

    def __init__(self, scorer: Scorer, memory: MemoryProfiles) -> None:
        self.scorer, self.memory = scorer, memory

    def fresh_scorer(self) -> Scorer:
        """The scorer, with trending that counts every event observed so far."""
        if (recent := self.memory.recent()) is not self.scorer.trending.recent:
            self.scorer.set_recent(recent)
        return self.scorer

    def rank(
        self, user_ids: Sequence[str], request: RecommendRequest, candidates: Sequence[str] | None = None
    ) -> Lists:
        return self.fresh_scorer().rank(self.memory.profiles(user_ids), user_ids, request, candidates)

    def rank_table(self, user_ids: Sequence[str], request: RecommendRequest) -> pa.Table:
        """One row per user and place, with `rating` as well where the request asks for it."""
        if request.explain:
            raise FieldError("explain", "is for one user's list at a time")
        lists, item_index = self.rank(user_ids, request), self.scorer.item_index
        page = Lists(*(column[:, request.offset :] for column in lists))
        filled = page.item_indices >= 0
        rows, places = np.nonzero(filled)
        items = page.item_indices[filled]
        used = np.flatnonzero(np.bincount(items))
        item_ids = [item_index.item_ids[index] for index in used.tolist()]
        positions = np.zeros(len(item_index), np.int32)
        positions[used] = np.arange(len(used))
        sources = source_codes(item_index, page.sources[filled], items)
        columns = [
            pa.array(user_ids, pa.string()).take(rows),
            (places + request.offset + 1).astype(np.int32),
            pa.array(item_ids, pa.string()).take(positions[items]),
            page.scores[filled],
            pa.array(source_names(request.method or self.scorer.method)).take(sources),
            pa.array([item_index.catalogue.get(name).title for name in item_ids], pa.string()).take(
                positions[items]
            ),
        ]
        table = pa.table(columns, schema=BULK_SCHEMA)
        if not request.predict:
            return table
        ratings, _ = self.scorer.rating_models.predict_pairs(
            self.memory.profiles(user_ids), user_ids, Pairs(rows, items)
        )
        return table.append_column("rating", pa.array(ratings))

    def predict_pairs(
        self, users: DictColumn, items: DictColumn, timestamps: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each pair's rating, and whether it is a fallback."""
        user_ids = users.values.to_pylist()
        item_indices = self.scorer.item_index.indices(items.values.to_pylist())[items.indices]
        profiles = self.memory.profiles(user_ids)
        return self.scorer.rating_models.predict_pairs(
            profiles, user_ids, Pairs(users.indices.astype(np.int64), item_indices, timestamps)
        )
