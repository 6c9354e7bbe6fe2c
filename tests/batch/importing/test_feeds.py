"""`--replace` and named sources, as the log and the catalogue have them."""

import uuid

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from tests.support import data
from vicino_batch.importing import Feed, ImportOptions, import_files
from vicino_batch.importing.feeds.hash_set import HashSet
from vicino_batch.tidy import tidy_home
from vicino_core.arrow_rows import table_of
from vicino_core.catalogue.changes import ITEM_SCHEMA, ItemChange
from vicino_core.catalogue.items import Catalogue
from vicino_core.errors import VicinoError
from vicino_core.eventlog.log import Log
from vicino_core.events.columns import EVENT_SCHEMA
from vicino_core.events.event import deletion, erasure, stamp_arrivals
from vicino_core.home import Home
from vicino_core.settings import Settings
from vicino_ops.health import check_health


@pytest.fixture
def sync(home, write):
    def sync(events=None, items=None, name=None, file="orders.csv", into=home, dry_run=False, **feed):
        sources = [] if events is None else [write(events, file)]
        feed = Feed(name, **{"replace": True} | feed)
        return import_files(
            into, sources, write(items, "items.csv"), ImportOptions(), Settings(), feed=feed, dry_run=dry_run
        )

    return sync


def lines(*pairs, header="user,item"):
    return "\n".join([header, *pairs]) + "\n"


def pairs_in(home):
    return sorted(f"{row['user_id']},{row['item_id']}" for row in Log(home).read("events").to_pylist())


def catalogue_of(home):
    return Catalogue(Log(home).read("items")).items


def shown_in(home):
    return {name for name, item in catalogue_of(home).items() if item.shown}


def change_live(home, item_id, action, **values):
    Log(home).append(
        "items", table_of([ItemChange(item_id, action, **values, arrival=stamp_arrivals(1))], ITEM_SCHEMA)
    )


def test_only_what_changed_is_stored_and_it_can_be_undone(home, sync):
    sync(lines("a,x", "a,y", "b,x"))
    assert not sync(lines("b,x", "a,y", "a,x")).stored
    assert sync(lines("a,x", "b,x", "c,z"), dry_run=True).changes == {"events_added": 1, "events_removed": 1}
    summary, log = sync(lines("a,x", "b,x", "c,z")), Log(home)
    assert "Changes    1 event added, 1 event removed" in summary.lines()
    assert [(found.events, found.withdrawn) for found in log.imports()] == [(3, 0), (1, 1)]
    assert pairs_in(home) == ["a,x", "b,x", "c,z"]
    log.undo_import(summary.import_id)
    assert pairs_in(home) == ["a,x", "a,y", "b,x"]
    log.redo_import(summary.import_id)
    assert pairs_in(home) == ["a,x", "b,x", "c,z"]


def test_a_source_replaces_only_its_own_rows(home, sync, store):
    store(lines("old,x", header="customer,product"))
    Log(home).append("events", table_of([data.event("a", "x", timestamp=0)], EVENT_SCHEMA))
    sync(lines("a,x", "a,y"), name="uk")
    sync(lines("a,x", "b,y"), name="fr")
    sync(lines("c,x"), file="monday.csv")
    sync(lines("d,x"), file="tuesday.csv")
    sync(lines("a,z"), name="uk")
    assert pairs_in(home) == ["a,x", "a,x", "a,z", "b,y", "d,x", "old,x"]


@pytest.mark.parametrize("name", [None, "shop"])
def test_a_source_goes_on_from_a_plain_import_of_its_file(home, sync, store, name):
    store(lines("a,x", "b,y"))
    sync(lines("a,x,", "c,x,", header="user,item,note"), file="data0.csv", name=name)
    sync(lines("c,x,", header="user,item,note"), file="renamed.csv", name=name)
    assert pairs_in(home) == ["c,x"]


def test_a_named_source_without_replace_only_adds(home, sync):
    sync(lines("a,x"), "id,title,price\nx,X,1\ny,Y,2\n", name="shop", replace=False)
    sync(lines("a,x", "b,y"), "id,price\nx,3\n", name="shop", replace=False)
    sync(lines("c,y"), name="shop", replace=False)
    assert pairs_in(home) == ["a,x", "b,y", "c,y"]
    assert (shown_in(home), catalogue_of(home)["x"].title, catalogue_of(home)["x"].fields) == (
        {"x", "y"},
        "X",
        '{"price":3}',
    )


@pytest.mark.parametrize("kind", ["events", "items"])
def test_an_empty_or_much_smaller_source_is_refused_and_status_says_so(home, sync, kind):
    def feed(count, **flags):
        rows = (f"{number},x" for number in range(count))
        return sync(
            **{kind: lines(*rows, header="user,item" if kind == "events" else "id,title")},
            name="shop",
            **flags,
        )

    def problems():
        return [problem for problem in check_health(home, Settings()).problems if "source shop" in problem]

    feed(100)
    for count, cause in (0, f"Found no {kind}"), (60, f"from 100 to 60 {kind}"):
        with pytest.raises(VicinoError, match=cause):
            feed(count)
        assert cause in problems()[0]
    assert len(Log(home).imports()) == 1
    assert feed(80).changes[f"{kind}_removed"] == 20
    assert not problems()
    assert feed(8, allow_shrink=True).changes[f"{kind}_removed"] == 72


def test_a_feed_revives_nothing_that_was_deleted_or_blocked(home, sync):
    def feed(price, *names):
        return sync(
            items=lines(*(f"{name},{name},true,{price}" for name in names), header="id,title,available,price")
        )

    feed(1, "deleted", "blocked", "hidden", "renamed", "gone")
    change_live(home, "deleted", "remove")
    change_live(home, "blocked", "patch", blocked=True)
    change_live(home, "hidden", "patch", available=False)
    change_live(home, "renamed", "patch", title="Better")
    change_live(home, "live", "put")
    first = catalogue_of(home)["renamed"].arrival
    feed(2, "deleted", "blocked", "hidden", "renamed")
    assert shown_in(home) == {"renamed", "live"}
    renamed = catalogue_of(home)["renamed"]
    assert (renamed.title, renamed.field_values(), renamed.arrival) == ("Better", {"price": 2}, first)
    feed(2, "renamed")
    feed(3, "deleted", "blocked", "renamed", "gone")
    assert shown_in(home) == {"renamed", "live", "gone"}


def test_deleted_and_erased_rows_are_not_stored_again(home, sync):
    text = lines("ann,x", "ann,y", "erased-one,x")
    sync(text)
    Log(home).append("events", table_of([deletion("ann", "x"), erasure("erased-one")], EVENT_SCHEMA))
    tidy_home(home, Settings())
    assert sync(text + "bob,x\n").changes == {"events_added": 1, "events_removed": 0}
    events = Log(home).read("events").to_pylist()
    assert [(e["user_id"], e["item_id"]) for e in events if e["type"] == "view"] == [
        ("ann", "y"),
        ("bob", "x"),
    ]


def test_a_tidy_does_not_make_a_replaced_rating_new_again(home, sync):
    text = lines("a,x,1", "a,x,5", header="user,item,rating")
    sync(text)
    Log(home).append("events", table_of([deletion("b", "y")], EVENT_SCHEMA))
    tidy_home(home, Settings())
    assert not sync(text).stored


def test_a_complete_catalogue_hides_the_items_that_only_old_orders_have(home, sync):
    change_live(home, "live", "put")
    summary = sync(lines("a,x", "a,y", "a,z", "a,old", "a,live"), "id\nx\ny\nz\n")
    assert not catalogue_of(home)["old"].shown
    assert shown_in(home) == {"x", "y", "z", "live"}
    assert any("such as 'old'" in note for note in summary.notes)


def test_a_catalogue_of_a_few_items_hides_no_other(home, sync):
    sync(lines("a,x", "a,y", "a,z"), "id\nx\n")
    assert set(catalogue_of(home)) == {"x"}


def test_a_year_of_exports_takes_little_more_room_than_one(home, sync):
    def size():
        return sum(path.stat().st_size for path in home.log.rglob("*") if path.is_file())

    rows = pa.Table.from_pylist(data.ratings(users=5_000))
    sync(rows[:50_000])
    first = size()
    for night in range(1, 6):
        sync(rows[night : 50_000 + 10 * night])
    assert size() < 1.2 * first


maybe = st.sampled_from
ITEMS = st.dictionaries(
    maybe("wxyz"),
    st.fixed_dictionaries(
        {
            "title": maybe([None, "A", "B"]),
            "tags": maybe([None, ["t"], ["t", "u"]]),
            "available": maybe([None, True, False]),
            "description": maybe([None, "long"]),
            "published_at": maybe([None, "2020-01-01"]),
            "vector": maybe([None, [1.0, 2.0]]),
            "price": maybe([None, 1, 2.5]),
        }
    ),
    min_size=1,
)


@hypothesis_settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=40)
@given(nights=st.lists(ITEMS, min_size=2, max_size=4))
def test_a_synced_catalogue_is_that_of_the_last_night(tmp_path, sync, nights):
    def after(some):
        home = Home.create(tmp_path / uuid.uuid4().hex)
        for night in some:
            sync(
                items=[{"item_id": name, **values} for name, values in night.items()], into=home, name="shop"
            )
        listed = ((name, item) for name, item in catalogue_of(home).items() if not item.removed)
        return {name: (item._replace(arrival=0, fields=None), item.field_values()) for name, item in listed}

    assert after(nights) == after(nights[-1:])


@given(held=st.lists(st.integers(0, 2**64 - 1), min_size=1), others=st.lists(st.integers(0, 2**64 - 1)))
def test_a_hash_set_finds_just_what_it_holds(held, others):
    hashes, asked = HashSet(np.array(held, np.uint64)), np.array(held + others, np.uint64)
    places, is_held = hashes.find(asked)
    assert is_held.tolist() == [one in held for one in held + others]
    assert (hashes.values[places[is_held]] == asked[is_held]).all()
