"""New items, which get a list of their own because they cannot win on evidence yet."""

from collections.abc import Sequence

import numpy as np

from vicino_engine.context import RankingContext
from vicino_engine.items.item_index import UNDATED
from vicino_engine.lists import (
    NO_SCORED_ITEMS,
    PERSONAL,
    Filters,
    Lists,
    Ranking,
    Scratch,
    scored_items,
)
from vicino_engine.preferences import Profiles

_NEVER = np.iinfo(np.int64).max


class NewItems:
    """Lists the newest items. Their order takes a sort of the catalogue, so it is kept until it changes."""

    def __init__(self, context: RankingContext) -> None:
        self._context, self._newest = context, NO_SCORED_ITEMS
        self._made_for: object = None
        self._starts, self._order = np.zeros(0, np.int64), np.zeros(0, np.int64)

    def ranking(self, by_fallbacks: Ranking) -> Ranking:
        """From the ranking that scores nothing, and so lists what it is given as popular."""
        item_index = self._context.item_index
        if self._made_for != (state := (self._context.trending, item_index.changes, len(item_index))):
            self._made_for = state
            self._sort(_starts_of(self._context))
        newest = self._newest

        def rank(
            filters: Filters,
            profiles: Profiles,
            user_ids: Sequence[str | None],
            scratch: Scratch,
            lists: Lists,
        ) -> None:
            by_fallbacks(
                filters._replace(trending=NO_SCORED_ITEMS, popular=newest), profiles, user_ids, scratch, lists
            )
            lists.sources[:] = PERSONAL

        return rank

    def _sort(self, starts: np.ndarray) -> None:
        """Only the items whose start has changed are sorted, and then put among the others."""
        ties, is_moved = self._context.item_index.ties, np.ones(len(starts), bool)
        is_moved[: len(self._starts)] = starts[: len(self._starts)] != self._starts
        if not is_moved.any():
            return
        moved, kept = np.flatnonzero(is_moved & (starts != UNDATED)), self._order[~is_moved[self._order]]
        moved, times = moved[np.lexsort((ties[moved], -starts[moved]))], -starts[kept]
        places, ends = (np.searchsorted(times, -starts[moved], side) for side in ("left", "right"))
        for number in np.flatnonzero(ends > places).tolist():
            places[number] += np.count_nonzero(
                ties[kept[places[number] : ends[number]]] < ties[moved[number]]
            )
        self._starts, self._order = starts, np.insert(kept, places, moved)
        self._newest = scored_items(self._order, 1 / np.arange(1, len(self._order) + 1))


def _starts_of(context: RankingContext) -> np.ndarray:
    """Per item: its `published_at`, or the time of its first event, or of its last catalogue change."""
    item_index, trending, modelled = context.item_index, context.trending, context.item_index.modelled
    firsts, is_unmodelled = np.full(len(item_index) - modelled, _NEVER), trending.item_indices >= modelled
    times = trending.recent.records["timestamp"]
    np.minimum.at(firsts, trending.item_indices[is_unmodelled] - modelled, times[is_unmodelled])
    arrivals = item_index.arrivals[modelled:]
    firsts = np.where(firsts != _NEVER, firsts, np.where(arrivals < 0, UNDATED, arrivals // 1_000))
    published = item_index.published
    return np.where(published == UNDATED, np.concatenate([item_index.firsts, firsts]), published)
