"""Lists that go by the user's own items: only those (`only_seen`), or without those of some event types."""

from collections.abc import Sequence

import numpy as np

from vicino_core.errors import FieldError
from vicino_core.events.event import RATING
from vicino_core.events.records import type_code
from vicino_core.numeric.arrays import read_only
from vicino_engine.context import RankingContext
from vicino_engine.habits import habits_of, pull_of
from vicino_engine.lists import NO_SCORED_ITEMS, PERSONAL, Filters, Lists, Ranking, Scratch, scored_items
from vicino_engine.preferences import Profiles, condense_profile


class SeenItems:
    """Finds the items of which a profile has events, of all types (True) or of those listed."""

    def __init__(self, context: RankingContext, field: str, types: bool | Sequence[str]) -> None:
        self._event_weights, self.lookup = context.event_weights, context.item_index.lookup
        known = [RATING, *context.settings.weights]
        for name in () if isinstance(types, bool) else types:
            if name not in known:
                raise FieldError(field, f"{name!r} is not true, false or one of {', '.join(known)}")
        self._codes = None if isinstance(types, bool) else [*map(type_code, types)]

    def __call__(self, records: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The records that count, and the preferences that they make for known items."""
        if self._codes is not None:
            records = read_only(records[np.logical_or.reduce([records["type"] == c for c in self._codes])])
        own = condense_profile(records, self._event_weights, self.lookup)
        return records, own[own["item"] >= 0]


def among_own_items(ranking: Ranking, seen: SeenItems) -> Ranking:
    """The ranking of each profile's own items. Those that the method does not score follow by habit."""

    def rank(
        filters: Filters, profiles: Profiles, user_ids: Sequence[str | None], scratch: Scratch, lists: Lists
    ) -> None:
        allowed = np.zeros(len(filters.allowed), bool)
        for row, user_id in enumerate(user_ids):
            counted, own = seen(profiles.records_of(row))
            pulls = pull_of(habits_of(counted, own, seen.lookup))
            order = np.argsort(-pulls, kind="stable")
            items = own["item"][order]
            allowed[items] = filters.allowed[items]
            narrowed = filters._replace(
                allowed=read_only(allowed),
                trending=NO_SCORED_ITEMS,
                popular=scored_items(items, pulls[order]),
            )
            ranking(narrowed, profiles.rows(row), (user_id,), scratch, lists.rows(row))
            allowed[items] = False
        lists.sources[:] = PERSONAL

    return rank


def without_own_items(ranking: Ranking, seen: SeenItems) -> Ranking:
    """The ranking without each profile's items of some event types. Its other items may return."""

    def rank(
        filters: Filters, profiles: Profiles, user_ids: Sequence[str | None], scratch: Scratch, lists: Lists
    ) -> None:
        for row, user_id in enumerate(user_ids):
            records = profiles.records_of(row)
            narrowed = filters.without(seen(records)[1]["item"])
            ranking(narrowed, profiles.rows(row), (user_id,), scratch, lists.rows(row))

    return rank
