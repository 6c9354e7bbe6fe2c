"""`method="auto"`, as the scorer calls it."""

import numpy as np

from vicino_core.models.model import FACTORS_ARRAY
from vicino_core.numeric.jit import typed_once
from vicino_engine.context import RankingContext
from vicino_engine.lists import Ranking, Scratch
from vicino_engine.methods.base import Ranker
from vicino_engine.methods.learned.contributions import seed_contributions
from vicino_engine.methods.learned.feature_inputs import boosts_of, feature_inputs_of, standing_demand
from vicino_engine.methods.learned.liking import liking_of
from vicino_engine.methods.learned.network import packed
from vicino_engine.methods.learned.profile import profile_of
from vicino_engine.methods.learned.recent_activity import advance, index_activity
from vicino_engine.methods.learned.scoring import rank_by_network
from vicino_engine.methods.learned.stored_arrays import StoredRanker
from vicino_engine.pipeline.explain import ExplainedProfile

_LEAST_FALL = 0.05  # of the logit: an item that adds less than about 5% to a score is no reason for it


class LearnedRanker(Ranker):
    """Ranks by the model's network. Lists that may hold seen items have a network of their own."""

    def __init__(self, context: RankingContext) -> None:
        super().__init__(context)
        self._rank_by_network = typed_once(rank_by_network)
        self._part, self._tables = StoredRanker.of(context.model)
        self._networks = {True: packed(self._part["network"]), False: packed(self._part["network_with_seen"])}
        self._standing, self._liking = standing_demand(self._part["traits"]), liking_of(self._part)

    def prepare(self) -> None:
        trending, item_index = self.context.trending, self.context.item_index
        factors = self._part[FACTORS_ARRAY]
        activity = index_activity(trending.events, len(item_index), factors.shape[1])
        if len(activity.events):
            advance(activity, factors, len(activity.events), trending.events.timestamps[-1])
        boosts = boosts_of(self._standing, trending.ranked, len(item_index))
        self._inputs = feature_inputs_of(self._part, self._tables, item_index.content(), activity, boosts)

    def ranking(self) -> Ranking:
        known = self.context.event_weights, self.context.item_index.lookup, self._inputs
        return lambda filters, profiles, _, *into: self._rank_by_network(
            profiles, *known, self._networks[filters.exclude_seen], self._liking, filters, *into
        )

    def contributions(self, profile: ExplainedProfile, items: np.ndarray, scratch: Scratch) -> np.ndarray:
        network = self._networks[profile.exclude_seen]
        known = self.context.event_weights, self.context.item_index.lookup, self._inputs
        read = profile_of(profile.records, *known, profile.exclude_seen)
        falls = seed_contributions(read, items, self._inputs, network, scratch.scores)
        # The seeds are the first preferences whose items are known.
        seeds = np.cumsum(profile.preferences["item"] >= 0)[profile.reasons] - 1
        added = np.zeros((len(seeds), len(items)))
        added[seeds < len(falls)] = falls[seeds[seeds < len(falls)]]
        return np.where(added > _LEAST_FALL, added, 0)
