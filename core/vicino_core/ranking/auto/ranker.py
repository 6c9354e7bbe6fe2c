"""`method="auto"`."""

import numpy as np

from vicino_core.ranking.auto.explaining import falls_without_each_seed
from vicino_core.ranking.auto.network import packed
from vicino_core.ranking.auto.pulse import advance, new_pulse
from vicino_core.ranking.auto.scoring import rank_by_network
from vicino_core.ranking.auto.signals import TABLE_NAMES, boosts_of, signals_of, standing_demand
from vicino_core.ranking.pinned import pinned
from vicino_core.ranking.ranker import Asked, Ranker, Ranking
from vicino_core.ranking.scene import Scene
from vicino_core.ranking.steps import Choice, Scratch
from vicino_core.taste import strengths

_ROUNDING = 1e-5


class AutoRanker(Ranker):
    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        self._rank_by_network = pinned(rank_by_network)
        self._part = scene.model.parts["auto"]
        self._tables = [scene.model.table(name) for name in TABLE_NAMES]
        self._networks = {True: packed(self._part["network"]), False: packed(self._part["network_with_seen"])}
        self._standing = standing_demand(self._part["traits"])

    def prepare(self) -> None:
        trending, shelf = self.scene.trending, self.scene.shelf
        records, owners, _ = trending.recent
        counted = np.flatnonzero(strengths(records, self.scene.taste))[::-1]
        pulse = new_pulse(trending.item_indices[counted], owners[counted], len(shelf))
        if len(counted):
            advance(pulse, len(counted), records["timestamp"][counted[-1]])
        boosts = boosts_of(self._standing, trending.ranked, len(shelf))
        self._signals = signals_of(self._part, self._tables, shelf.content(), pulse, boosts)

    def ranking(self, choice: Choice) -> Ranking:
        scene, network = self.scene, self._networks[choice.exclude_seen]
        known = scene.taste, scene.shelf.lookup, self._signals, network, choice
        return lambda profiles, _, scratch, lists: self._rank_by_network(profiles, *known, scratch, lists)

    def contributions(self, asked: Asked, items: np.ndarray, scratch: Scratch) -> np.ndarray:
        network = self._networks[asked.exclude_seen]
        falls = falls_without_each_seed(asked.opinions, items, self._signals, network, scratch.scores)
        # The seeds are the first opinions whose items are known.
        seeds = np.cumsum(asked.opinions["item"] >= 0)[asked.reasons] - 1
        added = np.zeros((len(seeds), len(items)))
        added[seeds < len(falls)] = falls[seeds[seeds < len(falls)]]
        return np.where(added > _ROUNDING, added, 0)
