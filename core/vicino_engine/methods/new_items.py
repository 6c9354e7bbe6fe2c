"""New items, which get a list of their own because they cannot win on evidence yet."""

import numpy as np

from vicino_engine.context import RankingContext
from vicino_engine.lists import NO_SCORED_ITEMS, Filters, ScoredItems, scored_items

_NEVER = np.iinfo(np.int64).max
_LEAST_KEPT = 1_000


class NewItems:
    """Lists the newest items. That takes a pass over the catalogue, so the last list is kept."""

    def __init__(self, context: RankingContext) -> None:
        self._context, self._newest = context, NO_SCORED_ITEMS
        self._made_for: tuple[object, np.ndarray | None] = None, None

    def newest(self, filters: Filters, length: int) -> ScoredItems:
        """Enough of the allowed items to fill a list of this length, newest first."""
        context, most = self._context, max(_LEAST_KEPT, length + len(filters.excluded))
        state = context.trending, context.item_index.changes, most
        if self._made_for[0] != state or self._made_for[1] is not filters.allowed:
            self._made_for = state, filters.allowed
            self._newest = _newest_items(context, filters.allowed, most)
        return self._newest


def _newest_items(context: RankingContext, allowed: np.ndarray, most: int) -> ScoredItems:
    """The allowed items by the time of their first event or, while they have none, of their last catalogue
    change.
    """
    item_index, trending = context.item_index, context.trending
    firsts = np.full(len(item_index), _NEVER)
    np.minimum.at(firsts, trending.item_indices, trending.recent.records["timestamp"])
    firsts[: item_index.modelled] = context.model.parts["items"]["firsts"]
    firsts = np.where(firsts == _NEVER, item_index.arrivals // 1_000, firsts)
    # An item that is in neither the model, the window nor the catalogue has the arrival -1.
    known = np.flatnonzero((firsts >= 0) & allowed)
    if len(known) > most:
        known = known[firsts[known] >= np.partition(firsts[known], -most)[-most]]
    order = known[np.lexsort((item_index.ties[known], -firsts[known]))]
    return scored_items(order, 1 / np.arange(1, len(order) + 1))
