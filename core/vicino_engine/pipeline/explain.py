"""`explain`: the items of a profile that contributed most to each item of its list."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from vicino_core.limits import SCORED_PROFILE_LENGTH
from vicino_engine.context import RankingContext
from vicino_engine.items.item_index import ItemIndex
from vicino_engine.lists import LOOSE, PERSONAL, SOURCE_BITS, Lists, Scratch
from vicino_engine.preferences import Profiles, condense_profile, with_evidence
from vicino_engine.requests import RecommendRequest
from vicino_engine.results import Entry, Reason

_MOST_REASONS, _LEAST_SHARE = 3, 0.005


class ExplainedProfile(NamedTuple):
    """A profile whose list is to be explained."""

    records: np.ndarray
    user_id: str | None
    preferences: np.ndarray
    reasons: np.ndarray  # the positions of the preferences that may be named
    exclude_seen: bool


# What each of a profile's reasons adds to each item's score, as reasons × items.
Contributions = Callable[[ExplainedProfile, np.ndarray, Scratch], np.ndarray]


def explain(
    pages: list[list[Entry]],
    lists: Lists,
    profiles: Profiles,
    user_ids: Sequence[str | None],
    request: RecommendRequest,
    context: RankingContext,
    contributions: Contributions,
    scratch: Scratch,
) -> None:
    """Add `because` to the entries of each profile's page. Only what the user liked can be a reason."""
    for row, (entries, user_id) in enumerate(zip(pages, user_ids, strict=True)):
        items, sources = (
            lists.item_indices[row, request.offset :],
            lists.sources[row, request.offset :] & SOURCE_BITS,
        )
        places = np.flatnonzero((items >= 0) & ((sources == PERSONAL) | (sources == LOOSE)))
        profile = _explained(profiles.records_of(row), user_id, request.leaves_out_seen, context)
        added = np.maximum(contributions(profile, items[places], scratch).T, 0)
        reasons = _reasons(added, profile.preferences["item"][profile.reasons], context.item_index)
        by_place = dict(zip(places.tolist(), reasons, strict=True))
        for place, entry in enumerate(entries):
            entry["because"] = by_place.get(place, [])


def _explained(
    records: np.ndarray, user_id: str | None, exclude_seen: bool, context: RankingContext
) -> ExplainedProfile:
    preferences = with_evidence(condense_profile(records, context.event_weights, context.item_index.lookup))
    scored = np.flatnonzero(preferences["item"] >= 0)[:SCORED_PROFILE_LENGTH]
    liked = scored[preferences["strength"][scored] > 0]
    return ExplainedProfile(records, user_id, preferences, liked, exclude_seen)


def _reasons(added: np.ndarray, liked_items: np.ndarray, item_index: ItemIndex) -> Iterator[list[Reason]]:
    """The greatest few of each row of `added`, which is listed items × liked items."""
    shares = added / np.maximum(added.sum(1, keepdims=True), 1e-30)
    best = np.argsort(-shares, kind="stable")[:, :_MOST_REASONS]
    best_shares = shares[np.arange(len(best))[:, None], best]
    for indices, own_shares in zip(liked_items[best].tolist(), best_shares.tolist(), strict=True):
        yield [
            {"item_id": item_index.item_ids[index], "share": share, "title": item_index.items[index].title}
            for index, share in zip(indices, own_shares, strict=True)
            if share >= _LEAST_SHARE
        ]
