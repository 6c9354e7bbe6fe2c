"""New items, which get a list of their own because they cannot win on evidence yet."""

import numpy as np

from vicino_core.ranking.ranked import Ranked, ranked
from vicino_core.ranking.scene import Scene

_NEVER = np.iinfo(np.int64).max


def newest_items(scene: Scene, allowed: np.ndarray, most: int) -> Ranked:
    """By the time of an item's first event or, while it has none, of its last change in the catalogue."""
    shelf, trending = scene.shelf, scene.trending
    firsts = np.full(len(shelf), _NEVER)
    np.minimum.at(firsts, trending.item_indices, trending.recent.records["timestamp"])
    firsts[: shelf.modelled] = scene.model.parts["items"]["firsts"]
    firsts = np.where(firsts == _NEVER, shelf.arrivals // 1_000, firsts)
    # An item that is in neither the model, the window nor the catalogue has the arrival -1.
    known = np.flatnonzero((firsts >= 0) & allowed)
    if len(known) > most:
        known = known[firsts[known] >= np.partition(firsts[known], -most)[-most]]
    order = known[np.lexsort((shelf.ties[known], -firsts[known]))]
    return ranked(order, 1 / np.arange(1, len(order) + 1))
