"""The ranking methods. A new one is a class here, or in a file of its own, and a line in RANKERS."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from vicino_core.models.model import TABLE_PREFIX, Table
from vicino_engine.context import RankingContext
from vicino_engine.lists import Filters, Lists, Ranking, Scratch
from vicino_engine.methods.base import Ranker
from vicino_engine.methods.learned.ranker import AutoRanker
from vicino_engine.methods.summing import PROFILE_ROWS, weighted_rows
from vicino_engine.pipeline.explain import ExplainedProfile
from vicino_engine.preferences import Profiles, one_profile


class TableRanker(Ranker):
    """Adds up the neighbours of the profile's items."""

    def __init__(self, table_name: str, context: RankingContext) -> None:
        super().__init__(context)
        self._table, self._rows = context.model.table(table_name), PROFILE_ROWS


class UserRanker(Ranker):
    """Adds up the profiles of the most similar users."""

    def ranking(self, filters: Filters) -> Ranking:
        context, others, lookup = (
            self.context,
            self.context.rating_models.preferences,
            self.context.item_index.lookup,
        )
        table = Table(others.indptr, others.item_indices, others.strengths)

        def rank(profiles: Profiles, user_ids: Sequence[str | None], scratch: Scratch, lists: Lists) -> None:
            for row, user_id in enumerate(user_ids):
                records = profiles.records[profiles.starts[row] : profiles.ends[row]]
                seeds = weighted_rows(
                    *context.rating_models.nearest(records, user_id, context.settings.knn.k)
                )
                own = Lists(*(column[row : row + 1] for column in lists))
                self._rank_by_sums(
                    one_profile(records), context.event_weights, lookup, table, seeds, filters, scratch, own
                )

        return rank

    def contributions(self, asked: ExplainedProfile, items: np.ndarray, scratch: Scratch) -> np.ndarray:
        """A similar user's vote for an item is divided among the reasons that this user has as well."""
        rating_models, own = self.context.rating_models, asked.preferences["item"][asked.reasons]
        others, added = rating_models.preferences, np.zeros((len(own), len(items)))
        nearest = rating_models.nearest(asked.records, asked.user_id, self.context.settings.knn.k)
        for user, similarity in zip(*nearest, strict=True):
            span = slice(*others.indptr[user : user + 2])
            shared = np.isin(own, others.item_indices[span])
            votes = others.strengths[span] @ (others.item_indices[span, None] == items)
            added[shared] += similarity * votes / max(shared.sum(), 1)
        return added


# Each method's ranker, and the part of the model without which it cannot run.
RANKERS: dict[str, tuple[Callable[[RankingContext], Ranker], str]] = {
    "auto": (AutoRanker, "auto"),
    "item_knn": (partial(TableRanker, "item_knn"), TABLE_PREFIX + "item_knn"),
    "user_knn": (UserRanker, "user_neighbors"),
    "walk": (partial(TableRanker, "walk"), TABLE_PREFIX + "walk"),
    "ridge": (partial(TableRanker, "ridge"), TABLE_PREFIX + "ridge"),
    "trending": (Ranker, "items"),
    "popular": (Ranker, "items"),
}
