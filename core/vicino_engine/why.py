"""Why an item has its place in a list, or why it has none."""

from collections.abc import Iterator
from typing import Any, NotRequired

import numpy as np
from pydantic import Field
from typing_extensions import TypedDict

from vicino_core import limits
from vicino_core.errors import FieldError, some_of
from vicino_core.events.event import DAY
from vicino_core.events.records import IMPRESSION_CODE, item_key
from vicino_core.inputs import Id
from vicino_engine.items.columns import values_in
from vicino_engine.items.matching import holds_for
from vicino_engine.pipeline.seen_items import SeenItems
from vicino_engine.preferences import one_profile
from vicino_engine.requests import AnyList, ListRequest, RecommendRequest, Seeds, WithHistory
from vicino_engine.results import Entry, Reason
from vicino_engine.rules.base import Objection
from vicino_engine.scorer import Scorer

_DEPTH = 1_000
_SOURCES = {
    "trending": "it is trending",
    "popular": "it is popular",
    "catalogue": "it is in the catalogue, and nothing better is left",
    "new": "it is new",
    "candidates": "it is a candidate that could not be ranked",
}


class WhyRequest(WithHistory, AnyList):
    """An item, and the fields of the list in question."""

    item_id: Id
    similar_to: Seeds | None = Field(default=None, description="The `item_id` of a list of similar items.")

    def of_the_list(self) -> ListRequest:
        given = self.given()
        del given["item_id"]
        name = given.pop("list", "similar-items" if self.similar_to else "recommendations")
        if (name == "similar-items") != bool(seeds := given.pop("similar_to", None)):
            raise FieldError("similar_to", "goes with the list similar-items, which needs it")
        return self.request_of(name, given | ({"item_id": seeds} if seeds else {}))


class Why(TypedDict):
    """An item's standing in a list.

    `place` counts from 1, and may lie past the page. `reason` is given if the page does not have the item.
    """

    item_id: str
    listed: bool
    place: int | None
    reason: str | None
    detail: str
    source: NotRequired[str]
    score: NotRequired[float]
    rule: NotRequired[str | None]
    because: NotRequired[list[Reason]]
    unruled_place: NotRequired[int | None]  # without boosts, pins, promotions, caps and impressions


def why(scorer: Scorer, records: np.ndarray, request: ListRequest, item_id: str) -> Why:
    """`records` and `request` are as `Scorer.resolve` gave them."""
    [item] = scorer.item_index.indices([item_id]).tolist()
    entries = _deep_list(scorer, records, request)
    place = _place_of(item_id, entries)
    if place is None:
        reason, detail = next(_objections(scorer, records, request, item, entries))
        return Why(item_id=item_id, listed=False, place=None, reason=reason, detail=detail)

    entry, is_listed = entries[place - 1], request.offset < place <= request.length
    plain = request.model_copy(update={"boost": [], "pin": {}, "promote": [], "max_per": {}})
    unruled = _place_of(item_id, _deep_list(scorer, records[records["type"] != IMPRESSION_CODE], plain))
    found = Why(item_id=item_id, listed=is_listed, place=place, reason=None, detail="")
    found.update({"source": entry["source"], "score": entry["score"], "unruled_place": unruled})
    if "rule" in entry:
        found["rule"] = entry["rule"]
    if isinstance(request, RecommendRequest):
        found["because"] = _deep_list(scorer, records, request, place)[0].get("because", [])
    said = [
        f"It is at place {place}: {_cause(scorer, request, found)}.",
        *_influences(scorer, records, request, item),
    ]
    if unruled != place:
        said.append(
            f"The ranking alone gives it place {unruled}." if unruled else "The ranking alone omits it."
        )
    if not is_listed:
        found["reason"] = "outranked" if place > request.length else "earlier_page"
        said.append(f"The page has places {request.offset + 1} to {request.length}.")
    found["detail"] = " ".join(said)
    return found


def _deep_list(scorer: Scorer, records: np.ndarray, request: ListRequest, place: int = 0) -> list[Entry]:
    """The list from its start to well past the page, or else from one place on, with reasons."""
    own, records = vars(request), np.frombuffer(records.tobytes(), records.dtype)
    whose, candidates = (one_profile(records), (own.get("user_id"),)), own.get("candidates")
    length = place or max(request.length, _DEPTH)
    lists = scorer.rank(*whose, request, candidates, length)
    page = {
        "offset": max(place - 1, 0),
        "n": 1 if place else length,
        "explain": bool(place),
        "predict": False,
    }
    shown = request.model_copy(update={name: value for name, value in page.items() if name in own})
    return scorer.entries(lists, *whose, shown, candidates)[0]


def _place_of(item_id: str, entries: list[Entry]) -> int | None:
    return next((place for place, entry in enumerate(entries, 1) if entry["item_id"] == item_id), None)


def _cause(scorer: Scorer, request: ListRequest, found: Why) -> str:
    if found.get("rule") in ("pin", "promote"):
        return "it is pinned" if found["rule"] == "pin" else "a promotion has that place"
    if because := found.get("because"):
        return f"the profile has {some_of([one['title'] or one['item_id'] for one in because])}"
    if found["source"] in _SOURCES:
        return _SOURCES[found["source"]]
    if found["source"] != scorer.source_of(request):
        return "it has a picked tag"
    return "it is like the items asked about" if request.has_seeds else f"{found['source']} ranks it there"


def _influences(scorer: Scorer, records: np.ndarray, request: ListRequest, item: int) -> Iterator[str]:
    if item < 0:
        return
    for boost in request.boost:
        condition = request.condition(boost.where, scorer)
        if boost.holds_at(scorer.clock()) and holds_for(condition, item, scorer.item_index.columns):
            yield f"`{boost.where}` {'boosts' if boost.by >= 1 else 'buries'} it, by {boost.by:g}."
    own = records[records["key"] == item_key(scorer.item_index.item_ids[item])]
    since = own["timestamp"][own["type"] != IMPRESSION_CODE].max(
        initial=scorer.clock() - limits.IMPRESSION_DAYS * DAY
    )
    if (shown := np.count_nonzero(own["timestamp"] > since)) > 1:
        yield f"It was shown {shown} times with no response."


def _objections(
    scorer: Scorer, records: np.ndarray, request: Any, item: int, entries: list[Entry]
) -> Iterator[Objection]:
    """The reasons why a list lacks an item, in the order in which the scorer applies them."""
    if item < 0:
        yield Objection("unknown", "Neither the catalogue nor any event has this item.")
    item_index = scorer.item_index
    stored, item_id = item_index.items[item], item_index.item_ids[item]
    own = SeenItems(scorer, "", True)(records)[1]
    own = own[own["item"] == item]

    def is_among(field: str) -> bool:
        return item in SeenItems(scorer, field, getattr(request, field))(records)[1]["item"]

    checks = [
        (stored.blocked, "blocked", "It is blocked."),
        (stored.removed, "removed", "It was removed from the catalogue."),
        (not stored.available, "unavailable", "It is not available."),
        (
            not item_index.filter_cache.passing().allowed[item],
            "unlisted",
            "The catalogue lacks it, and too few events show that it is real.",
        ),
    ]
    yield from (Objection(*words) for holds, *words in checks if holds)
    yield from request.objections(item, scorer)
    candidates = vars(request).get("candidates")
    checks = [
        (item in request.seeds(scorer), "seed", "The list is of the items like this one."),
        (candidates is not None and item_id not in candidates, "candidates", "It is not a candidate."),
        ((own["strength"] < 0).any(), "disliked", "The user has turned it down."),
        (request.only_seen and not is_among("only_seen"), "only_seen", "It is not one of the user's own."),
        (
            (request.leaves_out_seen or isinstance(request.exclude_seen, list)) and is_among("exclude_seen"),
            "seen",
            "The user has had it already.",
        ),
    ]
    yield from (Objection(*words) for holds, *words in checks if holds)
    listed = item_index.indices(entry["item_id"] for entry in entries).tolist()
    for name, most in request.max_per.items():
        cells = item_index.columns[name].cells
        for value in values_in(cells[item]):
            holders = [item_index.item_ids[i] for i in listed if i >= 0 and value in values_in(cells[i])]
            if len(holders) >= most:
                yield Objection("max_per", f"The places for its {name} go to {some_of(holders)}.")
    if len(entries) >= _DEPTH:
        yield Objection("outranked", f"It is not among the first {len(entries):,} items.")
    if not request.fill:
        yield Objection("fill", "Nothing leads to it, and `fill` is off.")
    yield Objection("unlisted", "The catalogue lacks it, no build has met it, and it is not trending.")
