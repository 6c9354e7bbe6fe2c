import numpy as np
import pytest

from tests.support import data
from vicino_batch import steps
from vicino_batch.tidy import tidy_home
from vicino_batch.training import heavy_owners
from vicino_batch.training.heavy_owners import describe_heavy_owners
from vicino_batch.training.ranker.timeline import Timeline
from vicino_batch.training.run import Training
from vicino_core.arrow_rows import table_of
from vicino_core.eventlog.log import Log
from vicino_core.events.columns import EVENT_SCHEMA
from vicino_core.events.event import erasure
from vicino_core.events.snapshot import Snapshot
from vicino_core.models.loading import read_model
from vicino_core.models.versions import Versions
from vicino_core.settings import Settings

MOST = 50
PEOPLE = [data.event(r["user_id"], r["item_id"], r["rating"], r["timestamp"]) for r in data.ratings()]


@pytest.fixture(autouse=True)
def _low_bound(monkeypatch):
    monkeypatch.setattr(heavy_owners, "MOST_EVENTS_PER_OWNER", MOST)


def crawl(user_id, count, session_id=None):
    return [data.event(user_id, f"page-{n}", 4, n + 1, session_id=session_id) for n in range(count)]


def built(home, **settings):
    outcome = steps.build(home, Settings(**settings), gate=False)
    return read_model(Versions(home).folder(outcome.version))


@pytest.mark.parametrize("memory_gb", [None, 0.0002])
def test_no_part_of_a_model_learns_from_an_owners_older_events(home, memory_gb):
    Log(home).append("events", table_of([*PEOPLE, *crawl("a-crawler", 300)], EVENT_SCHEMA))
    model = built(home, memory_gb=memory_gb, predictor="item_knn")
    ids = np.array(model.item_ids.to_pylist())
    newest = {f"page-{n}" for n in range(300 - MOST, 300)}
    learned = [model.table(name).indices for name in ("item_knn", "walk", "ridge", "next")]
    learned += [model.parts["opinions"]["item_indices"]]
    for part in "user_neighbors", "predictor":
        learned.append(np.flatnonzero(np.diff(model.parts[part]["rater_starts"])))
    for indices in learned:
        assert {name for name in ids[indices] if name.startswith("page-")} == newest
    assert model.manifest.events >= 300
    assert "user 'a-crawler' (300 events)" in describe_heavy_owners(model.manifest)


def test_a_sampled_build_notes_what_its_sample_lacks(home):
    events = [*PEOPLE, *crawl("a-crawler", 300), *crawl("b-crawler", 200), data.event("c", "page-0", 5_400)]
    Log(home).append("events", table_of(events, EVENT_SCHEMA))
    notes = built(home, memory_gb=0.0001, method="item_knn").manifest.notes
    assert (notes["sampled_one_user_in"], notes["heavy_owners"]["count"], notes["strays"]["count"]) == (
        4,
        2,
        1,
    )


def test_repeats_push_out_no_item_and_a_heavy_owner_is_not_replayed():
    repeats = [data.event("kiosk", "home page", timestamp=100 + n) for n in range(500)]
    snapshot = Snapshot.of(table_of([*PEOPLE, *crawl("kiosk", 20), *repeats], EVENT_SCHEMA))
    training = Training(snapshot, Settings())
    assert len(training.evidence.records) == len(PEOPLE) + 20 + MOST
    assert training.interactions.lengths[0] == 21
    assert len(Timeline.of(training).records) == len(PEOPLE)


def test_ordinary_data_is_left_as_it_is():
    snapshot = Snapshot.of(table_of([*PEOPLE, *crawl("keen", MOST)], EVENT_SCHEMA))
    training = Training(snapshot, Settings())
    assert (training.evidence is snapshot, training.notes) == (True, {})


def test_an_erased_heavy_owner_leaves_every_file(home):
    events = [*PEOPLE, *crawl("a-crawler", 300), *crawl(None, 200, "guests")]
    Log(home).append("events", table_of(events, EVENT_SCHEMA))
    version = built(home, method="item_knn").manifest.version
    Log(home).append("events", table_of([erasure("a-crawler")], EVENT_SCHEMA))
    tidy_home(home, Settings())
    assert not [path for path in home.path.rglob("*") if path.is_file() and b"a-crawler" in path.read_bytes()]
    said = describe_heavy_owners(read_model(Versions(home).folder(version)).manifest)
    assert "events of session 'guests' (200 events), 1 more." in said
