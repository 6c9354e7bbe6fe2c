"""The items most like one item."""

from functools import cached_property, partial

import numpy as np

from vicino_core.numeric.csr import Csr
from vicino_engine.context import RankingContext
from vicino_engine.lists import RankingFor
from vicino_engine.methods.summing import SumRanking, weighted_rows

_WHOLE = np.ones(1)


class SimilarItems:
    """Ranks by one item's row of the `item_knn` table or, where that is empty, by its tags and title."""

    def __init__(self, context: RankingContext) -> None:
        self._context, self._sums = context, SumRanking(context)

    @cached_property
    def _table(self) -> Csr:
        return self._context.model.table("item_knn")

    def to(self, item: int) -> tuple[RankingFor, str]:
        """The ranking for the item at this index, which may be -1, and the `source` of its entries."""
        table = self._table
        if len(table.row(item)[0]):
            # With no floor, so that the opposites which `knn.min_similarity` admits are listed too.
            return partial(self._sums, table, weighted_rows(np.array([item]), _WHOLE, -np.inf)), "item_knn"
        terms, holders = self._context.item_index.content()
        term_indices, weights = terms.row(item)
        return partial(self._sums, holders, weighted_rows(term_indices, weights / 2)), "tags"
