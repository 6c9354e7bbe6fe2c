"""Requests that bring their own candidates, such as search results to be put in order."""

from collections.abc import Sequence

import numpy as np

from vicino_core.ranking.lookup import lookup_of
from vicino_core.ranking.profile import condense
from vicino_core.ranking.scene import Scene
from vicino_core.ranking.steps import Lists
from vicino_core.records import item_keys
from vicino_core.requests import PersonalRequest, RecommendRequest
from vicino_core.results import Entry


class _Reordering(RecommendRequest):
    """A request for which the profile orders the candidates, and takes none away."""


def for_candidates(request: PersonalRequest) -> RecommendRequest:
    """All the candidates come back, unless the caller gave `n` or `exclude_seen`."""
    if request.candidates is None:
        return request
    given = request.model_fields_set
    values = {name: getattr(request, name) for name in RecommendRequest.model_fields}
    if "n" not in given:
        values["n"] = max(len(request.candidates), 1)
    kind = RecommendRequest
    if "exclude_seen" not in given:
        kind, values["exclude_seen"] = _Reordering, False
    # Built without a check, since there may be more candidates than the greatest `n`.
    return kind.model_construct(**values)


def unranked(
    scene: Scene, candidates: Sequence[str], records: np.ndarray, request: RecommendRequest, lists: Lists
) -> list[Entry]:
    """What follows the ranked candidates, in the order given: the unknown ones, and then the disliked."""
    shelf, taken = scene.shelf, int(np.count_nonzero(lists.item_indices >= 0))
    if taken == request.offset + request.n:
        return []
    excluded = set(request.exclude)
    item_ids = [item_id for item_id in dict.fromkeys(candidates) if item_id not in excluded]
    opinions = condense(records, scene.taste, lookup_of(item_keys(item_ids)))
    opinions = opinions[opinions["item"] >= 0]
    is_seen, is_disliked = np.zeros((2, len(item_ids)), bool)
    is_seen[opinions["item"]], is_disliked[opinions["item"]] = True, opinions["strength"] < 0

    indices = shelf.indices(item_ids)
    is_known, passes = indices >= 0, np.full(len(item_ids), not request.tag)
    passes[is_known] = shelf.filters.passing(request.tag, request.not_tag).allowed[indices[is_known]]
    places = np.flatnonzero(passes & ~is_known & ~(is_seen if request.exclude_seen else is_disliked)).tolist()
    if isinstance(request, _Reordering):
        places += np.flatnonzero(passes & is_disliked).tolist()

    entries: list[Entry] = []
    for place in places[max(0, request.offset - taken) : request.offset + request.n - taken]:
        item = shelf.catalogue.get(item_ids[place])
        entries.append(
            {"item_id": item_ids[place], "score": 0.0, "source": "candidates", "title": item.title}
        )
        if item.fields:
            entries[-1]["fields"] = item.field_values()
    return entries
