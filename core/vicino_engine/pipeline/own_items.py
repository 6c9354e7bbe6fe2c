"""`only_seen`: lists of the user's own items, to buy again."""

from collections.abc import Sequence

import numpy as np

from vicino_core.errors import FieldError
from vicino_core.events.event import RATING
from vicino_core.events.records import type_code
from vicino_core.numeric.arrays import read_only
from vicino_engine.context import RankingContext
from vicino_engine.habits import habits_of, pull_of
from vicino_engine.lists import (
    NO_SCORED_ITEMS,
    PERSONAL,
    Filters,
    Lists,
    Ranking,
    RankingFor,
    Scratch,
    scored_items,
)
from vicino_engine.preferences import Profiles, condense_profile, one_profile


def among_own_items(
    ranking_for: RankingFor, context: RankingContext, only_seen: bool | Sequence[str], filters: Filters
) -> Ranking:
    """The ranking of each profile's own items. Those that the method does not score follow by habit."""
    event_weights, lookup = context.event_weights, context.item_index.lookup
    codes = None if isinstance(only_seen, bool) else _codes(only_seen, context)

    def rank(profiles: Profiles, user_ids: Sequence[str | None], scratch: Scratch, lists: Lists) -> None:
        for row, user_id in enumerate(user_ids):
            records = profiles.records_of(row)
            counted = records if codes is None else read_only(records[np.isin(records["type"], codes)])
            own = condense_profile(counted, event_weights, lookup)
            own = own[own["item"] >= 0]
            pulls = pull_of(habits_of(counted, own, lookup))
            order = np.argsort(-pulls, kind="stable")
            items, allowed = own["item"][order], np.zeros(len(filters.allowed), bool)
            allowed[items] = filters.allowed[items]
            narrowed = filters._replace(
                allowed=read_only(allowed),
                trending=NO_SCORED_ITEMS,
                popular=scored_items(items, pulls[order]),
            )
            ranking_for(narrowed)(one_profile(records), (user_id,), scratch, lists.rows(row))
        lists.sources[:] = PERSONAL

    return rank


def _codes(types: Sequence[str], context: RankingContext) -> list[int]:
    known = [RATING, *context.settings.weights]
    for name in types:
        if name not in known:
            raise FieldError("only_seen", f"{name!r} is not true, false or one of {', '.join(known)}")
    return [*map(type_code, types)]
