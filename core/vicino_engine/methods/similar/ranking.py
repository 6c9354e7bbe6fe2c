"""Ranks the items that are like some others, by one kind of evidence or by all of them."""

from collections import OrderedDict
from collections.abc import Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np

from vicino_core.models.model import FACTORS_ARRAY, TABLE_PREFIX
from vicino_core.numeric.arrays import read_only
from vicino_core.numeric.csr import EMPTY_MATRIX, Csr
from vicino_core.numeric.jit import typed_once
from vicino_engine.context import RankingContext
from vicino_engine.items.content import KINDS, VECTOR, WORD
from vicino_engine.lists import Filters, Lists, Ranking, Scratch
from vicino_engine.methods.similar.blend import Likeness, blended
from vicino_engine.methods.similar.evidence import Evidence, gather
from vicino_engine.methods.summing import SumRanking, WeightedRows, weighted_rows
from vicino_engine.preferences import Profiles
from vicino_engine.requests import SimilarBy

_SOURCES = {"auto": "auto", "audience": "item_knn", "content": "tags", "basket": "basket"}
_BLENDED_TABLES = ("item_knn", "walk", "basket")
_KIND_WEIGHTS = np.where(np.arange(KINDS) == VECTOR, 2, 1).astype(np.float32)
_NEAREST_VECTORS, _MOST_SEARCHES = 1_000, 8
_MOST_KEPT = 8_192  # of about 5 KB each


@cache
def _all_rows(count: int) -> WeightedRows:
    return weighted_rows(np.arange(count), np.ones(count))


class SimilarItems:
    """Scores each item's candidates, and adds up the scores of several items."""

    def __init__(self, context: RankingContext) -> None:
        self._context, self._sums, self._gather = context, SumRanking(context), typed_once(gather)
        self._kept: OrderedDict[tuple[int, SimilarBy], Csr] = OrderedDict()
        self._kept_for: tuple[Any, ...] = (None,)
        model = context.model
        # Whoever chose a textbook method, or gave a table of their own, expects just its neighbours.
        self._blends = context.settings.method == "auto" and not model.manifest.given_table

    @cached_property
    def _tables(self) -> dict[str, Csr]:
        model, names = self._context.model, _BLENDED_TABLES if self._blends else ("item_knn", "basket")
        stored = {name: model.table(name) for name in names if TABLE_PREFIX + name in model.parts}
        return dict.fromkeys(_BLENDED_TABLES, EMPTY_MATRIX) | stored

    @cached_property
    def _is_linked(self) -> bytes:
        """Per item of the model, whether it shares an audience with any other."""
        return (np.diff(self._tables["item_knn"].indptr) > 0).tobytes()

    def plan(self, items: Sequence[int], by: SimilarBy) -> tuple[SimilarBy, str]:
        """The evidence that these items' list goes by, and the `source` of its entries."""
        if by == "auto" and not any(item < len(self._is_linked) and self._is_linked[item] for item in items):
            return "auto" if self._blends else "content", _SOURCES["content"]
        by = "audience" if by == "auto" and not self._blends else by
        return by, _SOURCES[by]

    def ranking(self, seeds: Sequence[int], by: SimilarBy) -> Ranking:
        """The ranking for the known items at these indices."""
        items = np.array(seeds, np.int32)
        if by in ("audience", "basket"):
            table = self._tables["item_knn" if by == "audience" else "basket"]
            rows = items[items < table.row_count]
            # With no floor, so that the opposites which `knn.min_similarity` admits are listed too.
            return self._sums(table, weighted_rows(rows, np.ones(len(rows)), -np.inf))

        def rank(
            filters: Filters,
            profiles: Profiles,
            user_ids: Sequence[str | None],
            scratch: Scratch,
            lists: Lists,
        ) -> None:
            table = self._kept_or_scored(items, by, filters.allowed, scratch)
            self._sums(table, _all_rows(len(items)))(filters, profiles, user_ids, scratch, lists)

        return rank

    def _kept_or_scored(self, items: np.ndarray, by: SimilarBy, allowed: np.ndarray, scratch: Scratch) -> Csr:
        """Most visits go to a few items' pages, so one item's unfiltered scores are kept for the next."""
        item_index = self._context.item_index
        if len(items) != 1 or allowed is not item_index.filter_cache.passing().allowed:
            return self._scored(items, by, allowed, scratch)
        if self._kept_for[0] is not allowed or self._kept_for[1:] != (
            item_index.changes,
            item_index.revision,
        ):
            self._kept_for, self._kept = (allowed, item_index.changes, item_index.revision), OrderedDict()
        if (key := (int(items[0]), by)) not in self._kept:
            self._kept[key] = self._scored(items, by, allowed, scratch)
            if len(self._kept) > _MOST_KEPT:
                self._kept.popitem(last=False)
        self._kept.move_to_end(key)
        return self._kept[key]

    def neighbours_of(self, item: int, scratch: Scratch) -> tuple[np.ndarray, np.ndarray]:
        if (by := self.plan([item], "auto")[0]) == "audience":
            return self._tables["item_knn"].row(item)
        everything = read_only(np.ones(len(scratch.scores), bool))
        return self._scored(np.array([item], np.int32), by, everything, scratch).row(0)

    def _scored(self, items: np.ndarray, by: SimilarBy, allowed: np.ndarray, scratch: Scratch) -> Csr:
        """A row per item, of its candidates and their scores."""
        # A search reads every sketch, so the items of a large basket make do with their vectors' cells.
        asked = by == "auto", len(items) <= _MOST_SEARCHES, allowed, scratch
        found = [self._likeness(item, *asked) for item in items.tolist()]
        indptr = np.cumsum([0, *(len(others) for others, _ in found)])
        others = np.concatenate([items[:0], *(others for others, _ in found)])
        scores = [blended(likeness) if by == "auto" else likeness.content for _, likeness in found]
        return Csr.of(indptr, others, np.concatenate([np.zeros(0, np.float32), *scores]), len(allowed))

    def _likeness(
        self, item: int, with_tables: bool, searches: bool, allowed: np.ndarray, scratch: Scratch
    ) -> tuple[np.ndarray, Likeness]:
        """One item's candidates, and the evidence for them."""
        item_index, model = self._context.item_index, self._context.model
        tables = tuple(table if with_tables else EMPTY_MATRIX for table in self._tables.values())
        nearest = (
            item_index.vectors.nearest(item, allowed, _NEAREST_VECTORS) if searches else np.zeros(0, np.int32)
        )
        known = item_index.content(), read_only(nearest), allowed, scratch.scores.view(np.int32)
        evidence = self._gather(item, tables, *known)
        others, taste = evidence.items, np.zeros(len(evidence.items), np.float32)
        if with_tables:
            factors = model.parts["auto"][FACTORS_ARRAY]
            taste = factors.take(others, 0, mode="clip") @ factors[min(item, len(factors) - 1)]
        content = self._content(item, evidence, is_searched=len(nearest) > 0)
        likes = item_index.likes
        audience, walk, basket = evidence.weights
        return others, Likeness(
            audience,
            walk,
            basket,
            taste,
            content,
            evidence.cosines[WORD] * evidence.rarity,
            likes[others],
            max(float(likes[item]), 1),
        )

    def _content(self, item: int, evidence: Evidence, is_searched: bool) -> np.ndarray:
        """The mean of the cosines, over the kinds of content that the item has."""
        cosines = evidence.cosines
        if is_searched:
            cosines[VECTOR] = self._context.item_index.vectors.likeness(item, evidence.items)
        weights = _KIND_WEIGHTS * cosines.any(1)
        return weights @ cosines / max(weights.sum(), np.float32(1))
