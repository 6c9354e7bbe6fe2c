"""The items most like one item."""

import numpy as np

from vicino_core.ranking.pinned import pinned
from vicino_core.ranking.profile import NO_RECORDS, one_profile
from vicino_core.ranking.scene import Scene
from vicino_core.ranking.steps import Choice, Lists, Scratch
from vicino_core.ranking.summing import rank_by_sums, seeds_of

_NOBODY, _WHOLE = one_profile(NO_RECORDS), np.ones(1)


class SimilarItems:
    def __init__(self, scene: Scene) -> None:
        self._scene, self._rank_by_sums = scene, pinned(rank_by_sums)

    def rank(self, item_index: int, choice: Choice, scratch: Scratch, lists: Lists) -> str:
        """An item's neighbours, with the opposites that `knn.min_similarity` admits. Returns their source.

        An item without neighbours gets those that share its tags and the words of its title.
        """
        scene, shelf = self._scene, self._scene.shelf
        table, source = scene.model.table("item_knn"), "item_knn"
        if 0 <= item_index < shelf.modelled and table.indptr[item_index] < table.indptr[item_index + 1]:
            seeds = seeds_of(np.array([item_index]), _WHOLE, -np.inf)
        else:
            (terms, table), source = shelf.content(), "tags"
            span = slice(*terms.indptr[item_index : item_index + 2]) if item_index >= 0 else slice(0)
            seeds = seeds_of(terms.item_indices[span], terms.values[span] / 2)
        self._rank_by_sums(_NOBODY, scene.taste, shelf.lookup, table, seeds, choice, scratch, lists)
        return source
