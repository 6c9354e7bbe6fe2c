"""The scorer over profiles in memory: the server's answers, in one process and without Redis."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import orjson
import pyarrow as pa

from vicino_core.errors import FieldError
from vicino_core.events.columns import DictColumn
from vicino_engine.audience import AudienceRequest, audience_of
from vicino_engine.conditions.tree import BUILT_IN_NAMES
from vicino_engine.items.columns import fields_of
from vicino_engine.items.item_index import ItemIndex
from vicino_engine.lists import PROMOTED, Lists
from vicino_engine.memory_profiles import MemoryProfiles
from vicino_engine.page import PageRequest, Row, page_for
from vicino_engine.pipeline.entries import rule_name, source_codes, source_names
from vicino_engine.placements import completed
from vicino_engine.predictors.contract import Pairs
from vicino_engine.requests import RecommendRequest, Visitor
from vicino_engine.results import Entry, SimilarUser
from vicino_engine.scorer import Scorer
from vicino_engine.why import Why, WhyRequest, why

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
_OWN_COLUMNS = {*BULK_SCHEMA.names, "rule", "rating"}


def field_columns(item_index: ItemIndex, names: Sequence[str], items: list[int]) -> dict[str, pa.Array]:
    """These fields of some items. The whole catalogue decides a column's type, so all batches agree."""
    columns = {}
    for name in names:
        if not item_index.columns.is_name(name) or name in BUILT_IN_NAMES:
            raise FieldError("fields", f"no item has `{name}` among its fields")
        column = item_index.columns[name]
        values = [fields_of(item_index.items[item]).get(name) for item in items]
        if column.has_lists or any(len(own[str].items) for own in (column.main, column.newer) if own):
            texts = (v if v is None or isinstance(v, str) else orjson.dumps(v).decode() for v in values)
            columns[name] = pa.array(texts, pa.string())
        else:
            numbers = (cell if isinstance(cell := column.cells[item], float) else None for item in items)
            columns[name] = pa.array(numbers, pa.float64())
    return columns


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
        """Each user's list, for a request that is completed."""
        return self.fresh_scorer().rank(self.memory.profiles(user_ids), user_ids, request, candidates)

    def recommend(self, request: Any) -> list[Entry]:
        """Any list, for the request's user or guest."""
        return self.fresh_scorer().recommend(self._profile_of(request), request)

    def page(self, request: PageRequest) -> list[Row]:
        return page_for(self.fresh_scorer(), self._profile_of(request), request)

    def why(self, request: WhyRequest) -> Why:
        scorer = self.fresh_scorer()
        asked = completed(request.of_the_list(), scorer)
        return why(scorer, *scorer.resolve(self._profile_of(request), asked), request.item_id)

    def audience(self, request: AudienceRequest) -> list[SimilarUser]:
        return audience_of(self.fresh_scorer(), request, self.memory.erased, self.memory.links)()

    def _profile_of(self, visitor: Visitor) -> np.ndarray:
        return self.memory.profile(visitor.user_id, visitor.session_id)

    def rank_table(
        self, user_ids: Sequence[str], request: RecommendRequest, fields: Sequence[str] = ()
    ) -> pa.Table:
        """One row per user and place, with `rule`, `rating` and the items' `fields` where asked for."""
        request = completed(request, self.scorer)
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
        if request.boost or request.pin or request.promote:
            names = pa.array(map(rule_name, range(2 * PROMOTED)), pa.string())
            table = table.append_column("rule", names.take(page.sources[filled]))
        for name, values in field_columns(item_index, fields, used.tolist()).items():
            table = table.append_column(
                f"fields.{name}" if name in _OWN_COLUMNS else name, values.take(positions[items])
            )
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
