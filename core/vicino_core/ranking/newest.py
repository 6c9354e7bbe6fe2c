"""New items, which get a list of their own because they cannot win on evidence yet."""

import numpy as np

from vicino_core.ranking.scene import Scene
from vicino_core.ranking.shelf import Ranked, ranked


def newest_items(scene: Scene) -> Ranked:
    """By the time of an item's first event or, while it has none, of its last change in the catalogue."""
    shelf, trending = scene.shelf, scene.trending
    firsts = np.full(len(shelf), np.iinfo(np.int64).max)
    np.minimum.at(firsts, trending.item_indices, trending.recent.records["timestamp"])
    firsts[: shelf.modelled] = scene.model.parts["items"]["firsts"]
    untouched = np.flatnonzero(firsts == np.iinfo(np.int64).max)
    firsts[untouched] = shelf.arrivals(untouched) // 1_000
    # An item that is in neither the model, the window nor the catalogue has the arrival -1.
    known = np.flatnonzero(firsts >= 0)
    return ranked(known[np.lexsort((shelf.ties[known], -firsts[known]))], 1 / np.arange(1, len(known) + 1))
