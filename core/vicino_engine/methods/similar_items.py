"""The items most like one item."""

import numpy as np

from vicino_core.numeric.jit import typed_once
from vicino_engine.context import RankingContext
from vicino_engine.lists import Filters, Lists, Scratch
from vicino_engine.methods.summing import rank_by_sums, weighted_rows
from vicino_engine.preferences import NO_RECORDS, one_profile

_NOBODY, _WHOLE = one_profile(NO_RECORDS), np.ones(1)


class SimilarItems:
    def __init__(self, context: RankingContext) -> None:
        self._context, self._rank_by_sums = context, typed_once(rank_by_sums)

    def rank(self, item: int, filters: Filters, scratch: Scratch, lists: Lists) -> str:
        """An item's neighbours, with the opposites that `knn.min_similarity` admits. Returns their source.

        An item without neighbours gets those that share its tags and the words of its title.
        """
        context, item_index = self._context, self._context.item_index
        table, source = context.model.table("item_knn"), "item_knn"
        if 0 <= item < item_index.modelled and table.indptr[item] < table.indptr[item + 1]:
            summed = weighted_rows(np.array([item]), _WHOLE, -np.inf)
        else:
            (terms, table), source = item_index.content(), "tags"
            span = slice(*terms.indptr[item : item + 2]) if item >= 0 else slice(0)
            summed = weighted_rows(terms.item_indices[span], terms.values[span] / 2)
        self._rank_by_sums(
            _NOBODY, context.event_weights, item_index.lookup, table, summed, filters, scratch, lists
        )
        return source
