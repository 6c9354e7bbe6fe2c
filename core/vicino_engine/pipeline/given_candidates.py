"""Requests that bring their own candidates, such as search results to be put in order."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from vicino_core.events.records import item_keys
from vicino_core.numeric.hash_table import lookup_of
from vicino_engine.context import RankingContext
from vicino_engine.lists import Filters
from vicino_engine.pipeline.seen_items import SeenItems
from vicino_engine.preferences import condense_profile
from vicino_engine.requests import PersonalRequest, RecommendRequest
from vicino_engine.results import Entry


class _Reordering(PersonalRequest):
    """A request for which the profile orders the candidates, and takes none away."""


def with_candidate_defaults(request: PersonalRequest) -> PersonalRequest:
    """The request for its own candidates: all come back, unless it gave `n` or a field on seen items."""
    if request.candidates is None:
        return request
    given, values = request.model_fields_set, dict(vars(request))
    if "n" not in given:
        values["n"] = max(len(request.candidates), 1)
    kind = PersonalRequest
    if "exclude_seen" not in given:
        kind, values["exclude_seen"] = _Reordering, False
    # Built without a check, since there may be more candidates than the greatest `n`.
    return kind.model_construct(**values)


def unranked_candidates(
    context: RankingContext,
    candidates: Sequence[str],
    records: np.ndarray,
    request: RecommendRequest,
    filters: Filters,
    ranked: np.ndarray,
) -> list[Entry]:
    """The entries after the ranked candidates, in the order given: the unknown, and then the disliked."""
    ranked_count = len(ranked)
    if ranked_count == request.length or request.only_seen or not request.fill:
        return []
    item_index, item_ids = context.item_index, list(dict.fromkeys(candidates))
    preferences = condense_profile(records, context.event_weights, lookup_of(item_keys(item_ids)))
    preferences = preferences[preferences["item"] >= 0]
    is_seen, is_disliked = np.zeros((2, len(item_ids)), bool)
    is_seen[preferences["item"]], is_disliked[preferences["item"]] = True, preferences["strength"] < 0
    if isinstance(request.exclude_seen, list):
        counted = SeenItems(context, "exclude_seen", request.exclude_seen)(records)[0]
        is_seen = is_disliked | np.isin(item_keys(item_ids), counted["key"], kind="sort")

    indices = item_index.indices(item_ids)
    is_known = indices >= 0
    # A doubted id could not be ranked either.
    is_known[is_known] = filters.allowed[indices[is_known]] | (item_index.arrivals[indices[is_known]] >= 0)
    admitted = set(request.restrict_unknown([*compress(item_ids, ~is_known)]))
    passes = np.array([item_id in admitted for item_id in item_ids], bool)
    passes[is_known] = filters.allowed[indices[is_known]] & ~np.isin(indices[is_known], filters.excluded)
    places = np.flatnonzero(passes & ~is_known & ~(is_seen if request.exclude_seen else is_disliked)).tolist()
    if isinstance(request, _Reordering) and not request.max_per:
        places += np.flatnonzero(passes & is_disliked & ~np.isin(indices, ranked)).tolist()

    entries: list[Entry] = []
    for place in places[max(0, request.offset - ranked_count) : request.length - ranked_count]:
        item = item_index.catalogue.get(item_ids[place])
        entries.append(
            {"item_id": item_ids[place], "score": 0.0, "source": "candidates", "title": item.title}
        )
        if item.fields:
            entries[-1]["fields"] = item.field_values()
    return entries
