"""`explain`: the items of a profile that contributed most to each item of its list."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from vicino_core.limits import SCORED_PROFILE_LENGTH
from vicino_engine.context import RankingContext
from vicino_engine.lists import PERSONAL, Lists, Scratch
from vicino_engine.preferences import condense_profile
from vicino_engine.requests import RecommendRequest
from vicino_engine.results import Entry, Reason

_MOST_REASONS, _LEAST_SHARE = 3, 0.005


class ExplainedProfile(NamedTuple):
    """A profile whose list is to be explained."""

    records: np.ndarray
    user_id: str | None
    preferences: np.ndarray
    reasons: np.ndarray  # the positions of the opinions that may be named
    exclude_seen: bool


# What each of a profile's reasons adds to each item's score, as reasons × items.
Contributions = Callable[[ExplainedProfile, np.ndarray, Scratch], np.ndarray]


def explain(
    entries: list[Entry],
    ranked: Lists,
    context: RankingContext,
    contributions: Contributions,
    records: np.ndarray,
    user_id: str | None,
    request: RecommendRequest,
    scratch: Scratch,
) -> None:
    """Adds `because` to the entries of one profile's list. Only what the user liked can be a reason."""
    item_index, items = context.item_index, ranked.item_indices[request.offset :]
    places = np.flatnonzero((items >= 0) & (ranked.sources[request.offset :] == PERSONAL))
    preferences = condense_profile(records, context.event_weights, item_index.lookup)
    preferences = preferences[preferences["strength"] != 0]
    scored = np.flatnonzero(preferences["item"] >= 0)[:SCORED_PROFILE_LENGTH]
    liked = scored[preferences["strength"][scored] > 0]
    asked = ExplainedProfile(records, user_id, preferences, liked, request.exclude_seen)
    added = np.maximum(contributions(asked, items[places], scratch).T, 0)
    shares = added / np.maximum(added.sum(1, keepdims=True), 1e-30)
    best = np.argsort(-shares, kind="stable")[:, :_MOST_REASONS]
    reasons = preferences["item"][liked[best]].tolist(), shares[np.arange(len(best))[:, None], best].tolist()

    for entry in entries:
        entry["because"] = []
    for place, indices, own_shares in zip(places.tolist(), *reasons, strict=True):
        for index, share in zip(indices, own_shares, strict=True):
            if share >= _LEAST_SHARE:
                reason: Reason = {
                    "item_id": item_index.item_ids[index],
                    "share": share,
                    "title": item_index.items[index].title,
                }
                entries[place]["because"].append(reason)
