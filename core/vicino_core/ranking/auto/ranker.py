"""`method="auto"`."""

from collections.abc import Sequence

import numpy as np

from vicino_core.ranking.auto.features import describe
from vicino_core.ranking.auto.pulse import advance, new_pulse
from vicino_core.ranking.auto.scoring import logits_of, rank_by_network
from vicino_core.ranking.auto.seeds import seeds_of
from vicino_core.ranking.auto.signals import TABLE_NAMES, boosts_of, signals_of
from vicino_core.ranking.pinned import pinned
from vicino_core.ranking.profile import Profiles
from vicino_core.ranking.ranker import Asked, Ranker
from vicino_core.ranking.scene import Scene
from vicino_core.ranking.steps import Choice, Lists, Scratch
from vicino_core.taste import MOST_DISLIKED

_ROUNDING = 1e-5


class AutoRanker(Ranker):
    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        self._rank_by_network = pinned(rank_by_network)
        self._part = scene.model.parts["auto"]
        self._tables = [scene.model.table(name) for name in TABLE_NAMES]
        self._networks = {True: self._part["network"], False: self._part["network_with_seen"]}

    def prepare(self) -> None:
        trending, shelf = self.scene.trending, self.scene.shelf
        pulse = new_pulse(trending.item_indices[::-1], trending.recent.owners[::-1], len(shelf))
        if len(records := trending.recent.records):
            advance(pulse, len(records), records["timestamp"][0])
        boosts = boosts_of(self._part["traits"], trending.ranked, len(shelf))
        self._signals = signals_of(self._part, self._tables, shelf.content(), pulse, boosts)

    def rank(
        self,
        profiles: Profiles,
        user_ids: Sequence[str | None],
        choice: Choice,
        scratch: Scratch,
        lists: Lists,
    ) -> None:
        scene, network = self.scene, self._networks[choice.exclude_seen]
        self._rank_by_network(
            profiles, scene.taste, scene.shelf.lookup, self._signals, network, choice, scratch, lists
        )

    def contributions(self, asked: Asked, items: np.ndarray, scratch: Scratch) -> np.ndarray:
        """How far each item's logit would fall, had the user given that one reason the worst rating."""
        opinions, reasons = asked.opinions, asked.reasons

        def logits(given: np.ndarray) -> np.ndarray:
            features = describe(given, seeds_of(given, self._signals), items, self._signals, scratch.scores)
            return logits_of(self._networks[asked.exclude_seen], features)

        whole, falls = logits(opinions), np.zeros((len(reasons), len(items)))
        for row, position in enumerate(reasons[: len(seeds_of(opinions, self._signals).items)]):
            without = opinions.copy()
            without["strength"][position] = MOST_DISLIKED
            falls[row] = whole - logits(without)
        return np.where(falls > _ROUNDING, falls, 0)
