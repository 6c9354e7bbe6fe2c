"""The rows of a home page, for a site that names none. They follow what is known of the visitor."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from vicino_core.events.event import DAY
from vicino_core.events.records import type_code
from vicino_engine.conditions.tree import TAGS
from vicino_engine.context import RankingContext
from vicino_engine.preferences import condense_profile

_NEWEST_ITEMS, _FADING = 50, 0.93
_ITEMS_FOR_TWO_ROWS = 5  # with fewer, one row of each kind says all that is known
_HALF_LIFE = 14 * DAY  # so that today's view leads a row before last year's favourite
_LIKES_OF_THE_KNOWN = 20
_NEWCOMERS_DIVERSITY = 0.5
_VERBS = {
    type_code(name): verb
    for name, verb in [("view", "viewed"), ("click", "viewed"), ("cart", "picked"), ("purchase", "bought")]
}


def home_rows(
    context: RankingContext, records: np.ndarray, picked_tags: Sequence[str], defaults: Mapping[str, Any]
) -> list[dict[str, Any]]:
    """The fields of each row: for you, because you liked, favourite tags, trending and new."""
    item_index = context.item_index
    own = condense_profile(records, context.event_weights, item_index.lookup)
    liked = own[(own["item"] >= 0) & (own["strength"] > 0)][:_NEWEST_ITEMS]
    weights = liked["strength"] * _FADING ** np.arange(len(liked))
    count = 2 if len(liked) >= _ITEMS_FOR_TWO_ROWS else 1
    if len(liked) or picked_tags:
        first: dict[str, Any] = {"list": "recommendations"}
        tags = [*picked_tags[:3]] or _favourite_tags(context, liked["item"].tolist(), weights.tolist())[
            :count
        ]
        by_tag = [{"list": "recommendations", "tag": [tag], "title": f"{tag} for you"} for tag in tags]
    else:
        first = {"list": "popular", "diversity": defaults.get("diversity", _NEWCOMERS_DIVERSITY)}
        popular = item_index.filter_cache.passing().popular.item_indices[:_NEWEST_ITEMS].tolist()
        tags = _favourite_tags(context, popular, [1] * len(popular))[:2]
        by_tag = [{"list": "popular", "tag": [tag]} for tag in tags]
    weights *= 0.1 + np.exp2((liked["timestamp"] - liked["timestamp"][:1]) / _HALF_LIFE)
    # What is like a little-known item is a guess.
    weights *= (item_index.likes[liked["item"]] + 1) / (item_index.likes[liked["item"]] + _LIKES_OF_THE_KNOWN)
    because = [_because(context, liked[place]) for place in _unlike(context, liked["item"], weights, count)]
    # A page that is for one tag keeps it in every row.
    by_tag = [] if defaults.get("tag") else by_tag
    return [first, *because, *by_tag, {"list": "trending", "fill": False}, {"list": "new-items"}]


def _unlike(context: RankingContext, items: np.ndarray, weights: np.ndarray, count: int) -> list[int]:
    """The places of the weightiest items, of which none is a close neighbour of another."""
    table, chosen, near = context.model.table("item_knn"), list[int](), set[int]()
    for place in np.argsort(-weights, kind="stable").tolist():
        if len(chosen) < count and (item := int(items[place])) not in near:
            chosen.append(place)
            near.update(table.row(item)[0][:20].tolist())
    return chosen


def _because(context: RankingContext, preference: np.void) -> dict[str, Any]:
    item_id, item = (
        names[preference["item"]] for names in (context.item_index.item_ids, context.item_index.items)
    )
    title = f"Because you {_VERBS.get(int(preference['type']), 'liked')} {item.title or item_id}"
    return {"list": "similar-items", "item_id": [item_id], "fill": False, "title": title}


def _favourite_tags(context: RankingContext, items: list[int], weights: Iterable[float]) -> list[str]:
    """These items' tags, best first. A tag that most of the catalogue has says little."""
    item_index, sums, spelled = context.item_index, defaultdict[str, float](float), dict[str, str]()
    for item, weight in zip(items, weights, strict=True):
        for tag in item_index.items[item].tags:
            sums[spelled.setdefault(tag.casefold(), tag)] += weight
    if not sums:
        return []
    column, total = item_index.columns[TAGS], len(item_index.catalogue.items) + 1
    often = sorted(sums, key=sums.__getitem__, reverse=True)[:8]
    worth = {tag: sums[tag] * math.log(total / max(column.holders_of(tag.casefold()), 1)) for tag in often}
    return sorted(worth, key=worth.__getitem__, reverse=True)
