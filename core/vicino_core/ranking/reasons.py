"""`explain`: the items of a profile that contributed most to each item of its list."""

import numpy as np

from vicino_core.limits import SCORED_PROFILE_LENGTH
from vicino_core.ranking.profile import condense
from vicino_core.ranking.ranker import Asked, Ranker
from vicino_core.ranking.steps import PERSONAL, Lists, Scratch
from vicino_core.requests import RecommendRequest
from vicino_core.results import Entry, Reason

_MOST_REASONS, _LEAST_SHARE = 3, 0.005


def explain(
    entries: list[Entry],
    ranked: Lists,
    ranker: Ranker,
    records: np.ndarray,
    user_id: str | None,
    request: RecommendRequest,
    scratch: Scratch,
) -> None:
    """Adds `because` to the entries of one profile's list. Only what the user liked can be a reason."""
    shelf, items = ranker.scene.shelf, ranked.item_indices[request.offset :]
    places = np.flatnonzero((items >= 0) & (ranked.sources[request.offset :] == PERSONAL))
    opinions = condense(records, ranker.scene.taste, shelf.lookup)
    opinions = opinions[opinions["strength"] != 0]
    scored = np.flatnonzero(opinions["item"] >= 0)[:SCORED_PROFILE_LENGTH]
    liked = scored[opinions["strength"][scored] > 0]
    asked = Asked(records, user_id, opinions, liked, request.exclude_seen)
    added = np.maximum(ranker.contributions(asked, items[places], scratch).T, 0)
    shares = added / np.maximum(added.sum(1, keepdims=True), 1e-30)
    best = np.argsort(-shares, kind="stable")[:, :_MOST_REASONS]
    reasons = opinions["item"][liked[best]].tolist(), shares[np.arange(len(best))[:, None], best].tolist()

    for entry in entries:
        entry["because"] = []
    for place, indices, own_shares in zip(places.tolist(), *reasons, strict=True):
        for index, share in zip(indices, own_shares, strict=True):
            if share >= _LEAST_SHARE:
                reason: Reason = {
                    "item_id": shelf.item_ids[index],
                    "share": share,
                    "title": shelf.items[index].title,
                }
                entries[place]["because"].append(reason)
