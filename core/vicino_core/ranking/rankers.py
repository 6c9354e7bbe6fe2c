"""The ranking methods. A new one is a class here, or in a file of its own, and a line in RANKERS."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from vicino_core.model.model import TABLE_PREFIX, Table
from vicino_core.ranking.profile import Profiles, one_profile
from vicino_core.ranking.scene import Scene
from vicino_core.ranking.steps import Choice, Lists, Scratch
from vicino_core.ranking.summing import EMPTY_TABLE, NO_SEEDS, PROFILE_SEEDS, rank_by_sums, seeds_of


class Ranker:
    """Scores nothing, so its lists are all fill: this is `trending` and `popular`."""

    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self._table, self._seeds = EMPTY_TABLE, NO_SEEDS

    def prepare(self) -> None:
        """Catch up with trending and the catalogue. Called before `rank` whenever either has changed."""

    def rank(
        self,
        profiles: Profiles,
        user_ids: Sequence[str | None],
        choice: Choice,
        scratch: Scratch,
        lists: Lists,
    ) -> None:
        """Write one list per profile. Threads may call this at once, each with its own scratch."""
        scene = self.scene
        rank_by_sums(
            profiles, scene.taste, scene.shelf.lookup, self._table, self._seeds, choice, scratch, lists
        )


class TableRanker(Ranker):
    """Adds up the neighbours of the profile's items."""

    def __init__(self, table_name: str, scene: Scene) -> None:
        super().__init__(scene)
        self._table, self._seeds = scene.model.table(table_name), PROFILE_SEEDS


class UserRanker(Ranker):
    """Adds up the profiles of the most similar users."""

    def rank(
        self,
        profiles: Profiles,
        user_ids: Sequence[str | None],
        choice: Choice,
        scratch: Scratch,
        lists: Lists,
    ) -> None:
        scene, others = self.scene, self.scene.people.opinions
        table = Table(others.indptr, others.item_indices, others.strengths)
        for row, user_id in enumerate(user_ids):
            records = profiles.records[profiles.starts[row] : profiles.ends[row]]
            seeds = seeds_of(*scene.people.nearest(records, user_id, scene.settings.knn.k))
            own = Lists(*(column[row : row + 1] for column in lists))
            rank_by_sums(
                one_profile(records), scene.taste, scene.shelf.lookup, table, seeds, choice, scratch, own
            )


def rank_similar(scene: Scene, item_index: int, choice: Choice, scratch: Scratch, lists: Lists) -> None:
    """An item's neighbours, including the opposites that `knn.min_similarity` admits."""
    rows = np.array([item_index] if 0 <= item_index < scene.shelf.modelled else [])
    seeds, nobody = (
        seeds_of(rows, np.ones(len(rows)), -np.inf),
        one_profile(scene.trending.recent.records[:0]),
    )
    table = scene.model.table("item_knn")
    rank_by_sums(nobody, scene.taste, scene.shelf.lookup, table, seeds, choice, scratch, lists)


# Each method's ranker, and the part of the model without which it cannot run.
RANKERS: dict[str, tuple[Callable[[Scene], Ranker], str]] = {
    "auto": (partial(TableRanker, "item_knn"), TABLE_PREFIX + "item_knn"),
    "item_knn": (partial(TableRanker, "item_knn"), TABLE_PREFIX + "item_knn"),
    "user_knn": (UserRanker, "user_neighbors"),
    "walk": (partial(TableRanker, "walk"), TABLE_PREFIX + "walk"),
    "ridge": (partial(TableRanker, "ridge"), TABLE_PREFIX + "ridge"),
    "trending": (Ranker, "items"),
    "popular": (Ranker, "items"),
}
