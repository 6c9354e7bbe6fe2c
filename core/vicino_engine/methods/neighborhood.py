"""The methods that add up neighbours: those of the profile's items, or those of its user."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from vicino_core.numeric.csr import Csr
from vicino_engine.context import RankingContext
from vicino_engine.lists import Filters, Lists, Ranking, Scratch
from vicino_engine.methods.base import Ranker
from vicino_engine.methods.summing import PROFILE_ROWS, weighted_rows
from vicino_engine.pipeline.explain import ExplainedProfile
from vicino_engine.preferences import Profiles


class TableRanker(Ranker):
    """Adds up the rows that the profile's items have in an item-to-item table."""

    def __init__(self, table_name: str, context: RankingContext) -> None:
        super().__init__(context)
        self._table = context.model.table(table_name)

    def ranking(self) -> Ranking:
        return self._sums(self._table, PROFILE_ROWS)

    def contributions(self, profile: ExplainedProfile, items: np.ndarray, scratch: Scratch) -> np.ndarray:
        added = np.zeros((len(profile.reasons), len(items)))
        for row, preference in enumerate(profile.preferences[profile.reasons]):
            neighbors, weights = self._table.row(preference["item"])
            added[row] = preference["strength"] * weights @ (neighbors[:, None] == items)
        return added


class UserRanker(Ranker):
    """Adds up the profiles of the most similar users."""

    @cached_property
    def _user_items(self) -> Csr:
        preferences = self.context.rating_models.preferences
        return preferences.matrix(preferences.strengths, self.context.item_index.modelled)

    def ranking(self) -> Ranking:
        context, rank_by_sums = self.context, self._sums.rank_by_sums
        known = context.event_weights, context.item_index.lookup, self._user_items

        def rank(
            filters: Filters,
            profiles: Profiles,
            user_ids: Sequence[str | None],
            scratch: Scratch,
            lists: Lists,
        ) -> None:
            for row, user_id in enumerate(user_ids):
                records = profiles.records_of(row)
                users = weighted_rows(
                    *context.rating_models.nearest(records, user_id, context.settings.knn.k)
                )
                rank_by_sums(profiles.rows(row), *known, users, filters, scratch, lists.rows(row))

        return rank

    def contributions(self, profile: ExplainedProfile, items: np.ndarray, scratch: Scratch) -> np.ndarray:
        """A similar user's vote for an item is divided among the reasons that this user has as well."""
        context, own = self.context, profile.preferences["item"][profile.reasons]
        added = np.zeros((len(own), len(items)))
        nearest = context.rating_models.nearest(profile.records, profile.user_id, context.settings.knn.k)
        for user, similarity in zip(*nearest, strict=True):
            their_items, strengths = self._user_items.row(user)
            shared, votes = np.isin(own, their_items), strengths @ (their_items[:, None] == items)
            added[shared] += similarity * votes / max(shared.sum(), 1)
        return added
