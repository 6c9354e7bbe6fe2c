"""`explain`: the items of a profile that contributed most to each item of its list."""

import numpy as np

from vicino_core.limits import SCORED_PROFILE_LENGTH
from vicino_core.ranking.profile import condense
from vicino_core.ranking.ranker import Asked, Ranker
from vicino_core.ranking.steps import Scratch
from vicino_core.results import Reason

_MOST_REASONS, _LEAST_SHARE = 3, 0.005


def reasons_for(
    ranker: Ranker,
    records: np.ndarray,
    user_id: str | None,
    items: np.ndarray,
    exclude_seen: bool,
    scratch: Scratch,
) -> list[list[Reason]]:
    """Only what the user liked can be a reason. A share is of all that such items contributed."""
    shelf = ranker.scene.shelf
    opinions = condense(records, ranker.scene.taste, shelf.lookup)
    scored = np.flatnonzero(opinions["item"] >= 0)[:SCORED_PROFILE_LENGTH]
    liked = scored[opinions["strength"][scored] > 0]
    added = ranker.contributions(Asked(records, user_id, opinions, liked, exclude_seen), items, scratch).clip(
        0
    )
    shares = added / np.maximum(added.sum(0), 1e-30)

    def reason(row: int, share: float) -> Reason:
        item_id = shelf.item_ids[opinions["item"][liked[row]]]
        return {"item_id": item_id, "share": share, "title": shelf.catalogue.get(item_id).title}

    return [
        [reason(row, float(column[row])) for row in best if column[row] >= _LEAST_SHARE]
        for column, best in zip(
            shares.T, np.argsort(-shares.T, kind="stable")[:, :_MOST_REASONS], strict=True
        )
    ]
