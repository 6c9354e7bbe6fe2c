"""What every ranking method offers."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from vicino_core.ranking.pinned import pinned
from vicino_core.ranking.profile import Profiles
from vicino_core.ranking.scene import Scene
from vicino_core.ranking.steps import Choice, Lists, Scratch
from vicino_core.ranking.summing import EMPTY_TABLE, NO_SEEDS, rank_by_sums

# Writes one list per profile and user id. It holds the scene as it was when it was made, so any thread may
# call it, with a scratch of its own, while the catalogue and trending change.
Ranking = Callable[[Profiles, Sequence[str | None], Scratch, Lists], None]


class Asked(NamedTuple):
    """A profile whose list is to be explained."""

    records: np.ndarray
    user_id: str | None
    opinions: np.ndarray
    reasons: np.ndarray  # the positions of the opinions that may be named
    exclude_seen: bool


class Ranker:
    """Scores nothing, so its lists are all fill: this is `trending` and `popular`."""

    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self._table, self._seeds = EMPTY_TABLE, NO_SEEDS
        self._rank_by_sums = pinned(rank_by_sums)

    def prepare(self) -> None:
        """Catch up with trending and the catalogue. Called before `ranking` whenever either has changed."""

    def ranking(self, choice: Choice) -> Ranking:
        known = self.scene.taste, self.scene.shelf.lookup, self._table, self._seeds, choice
        return lambda profiles, _, scratch, lists: self._rank_by_sums(profiles, *known, scratch, lists)

    def contributions(self, asked: Asked, items: np.ndarray, scratch: Scratch) -> np.ndarray:
        """Reasons × items: what each adds to each item's score."""
        indptr, neighbors, values = self._table
        added = np.zeros((len(asked.reasons), len(items)))
        for row, opinion in enumerate(asked.opinions[asked.reasons]):
            if opinion["item"] < len(indptr) - 1:
                span = slice(*indptr[opinion["item"] : opinion["item"] + 2])
                added[row] = opinion["strength"] * values[span] @ (neighbors[span, None] == items)
        return added
