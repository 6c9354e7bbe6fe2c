"""Loads a model version with the catalogue, and warms it before any request meets it."""

import time
from contextlib import suppress
from dataclasses import dataclass, field

from vicino_core.errors import FieldError
from vicino_core.events import RATING, Event
from vicino_core.history import read_listing
from vicino_core.home import Home
from vicino_core.merge import merge
from vicino_core.model.files import read_model
from vicino_core.model.versions import Versions
from vicino_core.ranking.rankers import RANKERS
from vicino_core.ranking.scorer import Scorer
from vicino_core.records import pack_record, view_records
from vicino_core.requests import RecommendRequest
from vicino_core.settings import Settings
from vicino_core.store.entries import Entry, decode_notice, readable


@dataclass
class Loaded:
    """What a request is answered from. It is replaced whole, so each request sees one version."""

    scorer: Scorer
    erased: dict[str, int]
    position: bytes  # in the catalogue stream
    checked_at: float = field(default_factory=time.monotonic)

    def catch_up(self, entries: list[Entry]) -> None:
        notices = readable(entries, decode_notice)
        if changes := [change for notice in notices for change in notice.items]:
            self.scorer.shelf.apply(changes)
        for notice in notices:
            self.erased |= notice.erased
        self.position = entries[-1][0]


def load(home: Home, settings: Settings, version: str) -> Loaded:
    model, listing = read_model(Versions(home).folder(version)), read_listing(home, settings)
    scorer = Scorer(model, listing.catalogue, settings)
    warm(scorer)
    return Loaded(scorer, listing.erased, listing.position)


def warm(scorer: Scorer) -> None:
    """Give every kind of answer once, so that nothing is compiled or read from disk during a request."""
    item_ids = scorer.shelf.item_ids[:3] or [""]
    events = [Event("", None, item_id, RATING, scorer.taste.high, 1, 1) for item_id in item_ids]
    records = merge(view_records([pack_record(event) for event in events]))
    for method, (_, needed) in RANKERS.items():
        if needed in scorer.model.parts:
            scorer.recommend(records, RecommendRequest.model_validate({"method": method}))
    scorer.similar_items(item_ids[0], RecommendRequest())
    scorer.similar_users(records, None, 1, {})
    with suppress(FieldError):
        scorer.predict(records, None, item_ids)
