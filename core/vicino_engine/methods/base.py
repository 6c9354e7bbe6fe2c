"""What every ranking method offers."""

import numpy as np

from vicino_core.numeric.jit import typed_once
from vicino_engine.context import RankingContext
from vicino_engine.lists import Filters, Ranking, Scratch
from vicino_engine.methods.summing import EMPTY_TABLE, NO_ROWS_TO_SUM, rank_by_sums
from vicino_engine.pipeline.explain import ExplainedProfile


class Ranker:
    """Scores nothing, so its lists are all fill: this is `trending` and `popular`."""

    def __init__(self, context: RankingContext) -> None:
        self.context = context
        self._table, self._rows = EMPTY_TABLE, NO_ROWS_TO_SUM
        self._rank_by_sums = typed_once(rank_by_sums)

    def prepare(self) -> None:
        """Catch up with trending and the catalogue. Called before `ranking` whenever either has changed."""

    def ranking(self, filters: Filters) -> Ranking:
        known = self.context.event_weights, self.context.item_index.lookup, self._table, self._rows, filters
        return lambda profiles, _, scratch, lists: self._rank_by_sums(profiles, *known, scratch, lists)

    def contributions(self, asked: ExplainedProfile, items: np.ndarray, scratch: Scratch) -> np.ndarray:
        """Reasons × items: what each adds to each item's score."""
        indptr, neighbors, values = self._table
        added = np.zeros((len(asked.reasons), len(items)))
        for row, preference in enumerate(asked.preferences[asked.reasons]):
            if preference["item"] < len(indptr) - 1:
                span = slice(*indptr[preference["item"] : preference["item"] + 2])
                added[row] = preference["strength"] * values[span] @ (neighbors[span, None] == items)
        return added
