"""What a list makes of the order of undated events, and of types without a weight."""

import pandas as pd
import pytest

from tests.support import data
from vicino import Recommender
from vicino_batch.training.parts import model_of
from vicino_batch.training.run import Training
from vicino_core.arrow_rows import table_of
from vicino_core.catalogue.items import Catalogue
from vicino_core.events.columns import EVENT_SCHEMA
from vicino_core.events.snapshot import Snapshot
from vicino_core.settings import Settings
from vicino_engine.in_process import InProcessRecommender
from vicino_engine.memory_profiles import MemoryProfiles
from vicino_engine.scorer import Scorer

THREE = ["horror-0", "western-0", "comedy-0"]
METHODS = ["auto", "item_knn", "user_knn", "walk", "ridge", "trending", "popular"]


@pytest.mark.parametrize("way", ["history", "list", "table"])
@pytest.mark.parametrize("names", [THREE, THREE[::-1]])
def test_the_last_of_some_undated_events_is_the_newest(way, names):
    films = Recommender.fit(pd.DataFrame(data.ratings(users=80)).query("rating >= 4").drop(columns="rating"))
    rows = [{"user_id": "ada", "item_id": name} for name in names]
    if way != "history":
        films.observe(rows if way == "list" else pd.DataFrame(rows))
    found = films.recommend("ada", n=1, history=names if way == "history" else [])
    assert data.genres_of(result.item_id for result in found) == data.genres_of(names[-1:])


def recommender_of(events):
    snapshot, settings = Snapshot.of(table_of(events, EVENT_SCHEMA)), Settings()
    model = model_of(Training(snapshot, settings), "trial")
    return Recommender(InProcessRecommender(Scorer(model, Catalogue(), settings), MemoryProfiles(snapshot)))


def test_a_type_of_no_known_weight_makes_its_item_seen_and_nothing_more():
    rated = [data.event(r["user_id"], r["item_id"], r["rating"], r["timestamp"]) for r in data.ratings(80)]
    # Twice each, so that every item keeps its place among the others.
    names = sorted({event.item_id for event in rated})
    hidden = [
        data.event(f"hider-{(number + turn) % 7}", name, kind="hide", timestamp=2 * data.START + number)
        for number, name in enumerate(names)
        for turn in range(2)
    ]
    plain, with_hidden = recommender_of(rated), recommender_of(rated + hidden)
    own = [event.item_id for event in hidden if event.user_id == "hider-0"]
    for method in METHODS:
        assert with_hidden.recommend("hider-0", method=method) == plain.recommend(exclude=own, method=method)
    for method in "auto", "item_knn", "walk", "trending":
        found, expected = (one.recommend("u1", method=method) for one in (with_hidden, plain))
        assert [r.item_id for r in found] == [r.item_id for r in expected]
    assert len(recommender_of(hidden).recommend("hider-0")) == 10
