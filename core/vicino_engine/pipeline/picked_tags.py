"""Tags that a user picked, as at sign-up. Their share of the places falls as the profile grows."""

from collections.abc import Iterator, Sequence
from itertools import cycle

import numpy as np

from vicino_core.events.records import is_evidence
from vicino_engine.conditions.tree import has_tag
from vicino_engine.context import RankingContext
from vicino_engine.lists import PICKED, Filters, Lists, Ranking, Scratch, new_lists
from vicino_engine.preferences import Profiles

_EVENTS_FOR_HALF = 10  # with so many events, the tags have half of the places

# An item, and what produced it.
Place = tuple[int, int]


def with_picked_tags(
    ranking: Ranking, context: RankingContext, tags: Sequence[str], filters: Filters
) -> Ranking:
    """The ranking in which the tags take turns, each with the items of its own that suit the profile best.

    Items change places and scores do not, so scores still fall.
    """
    cache = context.item_index.filter_cache
    tagged = [cache.narrowing(filters, has_tag(tag)) for tag in tags]

    def rank(
        filters: Filters, profiles: Profiles, user_ids: Sequence[str | None], scratch: Scratch, lists: Lists
    ) -> None:
        ranking(filters, profiles, user_ids, scratch, lists)
        by_tag = [new_lists(*lists.item_indices.shape) for _ in tagged]
        for narrow, own in zip(tagged, by_tag, strict=True):
            ranking(narrow(filters), profiles, user_ids, scratch, own)
        for row in range(len(user_ids)):
            events = np.count_nonzero(is_evidence(profiles.records_of(row)))
            picked = [[(item, PICKED) for item, _ in _places(own, row)] for own in by_tag]
            merged = _merged(_places(lists, row), picked, _EVENTS_FOR_HALF / (_EVENTS_FOR_HALF + events))
            for place, (item, source) in enumerate(merged):
                lists.item_indices[row, place], lists.sources[row, place] = item, source

    return rank


def _places(lists: Lists, row: int) -> list[Place]:
    places = zip(lists.item_indices[row].tolist(), lists.sources[row].tolist(), strict=True)
    return [place for place in places if place[0] >= 0]


def _merged(plain: list[Place], picked: list[list[Place]], share: float) -> list[Place]:
    """As many places as `plain` has, with that share from the `picked` lists in turn, while they last."""
    merged: dict[int, int] = {}

    def unused(places: list[Place]) -> Iterator[Place]:
        return (place for place in places if place[0] not in merged)

    rest, turns, owed = unused(plain), cycle([*map(unused, picked)]), 0.5
    while len(merged) < len(plain):
        owed, place = owed + share, None
        if owed >= 1:
            owed, place = owed - 1, next(filter(None, (next(next(turns), None) for _ in picked)), None)
        item, merged[item] = place or next(rest)
    return list(merged.items())
