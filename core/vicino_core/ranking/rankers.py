"""The ranking methods. A new one is a class here, or in a file of its own, and a line in RANKERS."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from vicino_core.model.model import TABLE_PREFIX, Table
from vicino_core.ranking.auto.ranker import AutoRanker
from vicino_core.ranking.profile import Profiles, one_profile
from vicino_core.ranking.ranker import Asked, Ranker, Ranking
from vicino_core.ranking.scene import Scene
from vicino_core.ranking.steps import Choice, Lists, Scratch
from vicino_core.ranking.summing import PROFILE_SEEDS, seeds_of


class TableRanker(Ranker):
    """Adds up the neighbours of the profile's items."""

    def __init__(self, table_name: str, scene: Scene) -> None:
        super().__init__(scene)
        self._table, self._seeds = scene.model.table(table_name), PROFILE_SEEDS


class UserRanker(Ranker):
    """Adds up the profiles of the most similar users."""

    def ranking(self, choice: Choice) -> Ranking:
        scene, others, lookup = self.scene, self.scene.people.opinions, self.scene.shelf.lookup
        table = Table(others.indptr, others.item_indices, others.strengths)

        def rank(profiles: Profiles, user_ids: Sequence[str | None], scratch: Scratch, lists: Lists) -> None:
            for row, user_id in enumerate(user_ids):
                records = profiles.records[profiles.starts[row] : profiles.ends[row]]
                seeds = seeds_of(*scene.people.nearest(records, user_id, scene.settings.knn.k))
                own = Lists(*(column[row : row + 1] for column in lists))
                self._rank_by_sums(
                    one_profile(records), scene.taste, lookup, table, seeds, choice, scratch, own
                )

        return rank

    def contributions(self, asked: Asked, items: np.ndarray, scratch: Scratch) -> np.ndarray:
        """A similar user's vote for an item is divided among the reasons that this user has as well."""
        people, own = self.scene.people, asked.opinions["item"][asked.reasons]
        others, added = people.opinions, np.zeros((len(own), len(items)))
        nearest = people.nearest(asked.records, asked.user_id, self.scene.settings.knn.k)
        for user, similarity in zip(*nearest, strict=True):
            span = slice(*others.indptr[user : user + 2])
            shared = np.isin(own, others.item_indices[span])
            votes = others.strengths[span] @ (others.item_indices[span, None] == items)
            added[shared] += similarity * votes / max(shared.sum(), 1)
        return added


# Each method's ranker, and the part of the model without which it cannot run.
RANKERS: dict[str, tuple[Callable[[Scene], Ranker], str]] = {
    "auto": (AutoRanker, "auto"),
    "item_knn": (partial(TableRanker, "item_knn"), TABLE_PREFIX + "item_knn"),
    "user_knn": (UserRanker, "user_neighbors"),
    "walk": (partial(TableRanker, "walk"), TABLE_PREFIX + "walk"),
    "ridge": (partial(TableRanker, "ridge"), TABLE_PREFIX + "ridge"),
    "trending": (Ranker, "items"),
    "popular": (Ranker, "items"),
}
