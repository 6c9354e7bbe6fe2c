import json
import tempfile

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import data
from tests.support.histories import baskets, histories, standing
from vicino_batch.retention import log_rows
from vicino_batch.retention.log_rows import drop_dead_events, drop_overwritten_changes
from vicino_core.arrow_rows import rows_in, table_of
from vicino_core.catalogue.changes import ITEM_SCHEMA, PATCH, PUT, REMOVE, ItemChange
from vicino_core.catalogue.items import Catalogue
from vicino_core.eventlog.log import Log
from vicino_core.eventlog.schemas import join_tables
from vicino_core.events.columns import EVENT_SCHEMA
from vicino_core.events.event import DELETE, ERASE, Event, erasure
from vicino_core.home import Home

CHANGES = st.builds(
    ItemChange,
    item_id=st.sampled_from("xy"),
    action=st.sampled_from([PATCH] * 6 + [PUT, REMOVE]),
    title=st.sampled_from([None, "a", "b"]),
    tags=st.sampled_from([None, [], ["a"]]),
    available=st.sampled_from([None, True, False]),
    blocked=st.sampled_from([None, None, True, False]),
    published_at=st.sampled_from([None, 1, 2]),
    fields=st.none() | st.dictionaries(st.sampled_from("pq"), st.sampled_from([None, 1, 2])).map(json.dumps),
)


@settings(max_examples=40)
@given(histories())
def test_dropping_events_changes_no_profile_and_leaves_nothing_suppressed(events):
    with tempfile.TemporaryDirectory() as folder:
        log = Log(Home.create(folder))
        for some in (events[::2], events[1::2]):
            log.append("events", table_of(some, EVENT_SCHEMA))
        dropped = drop_dead_events(log, set())
        left = rows_in(log.read("events"), Event)
    assert (standing(left), len(left)) == (standing(events), len(events) - dropped)
    assert baskets(left) == baskets(events)
    tombstones = [event for event in events if event.type in (DELETE, ERASE)]
    for event in left:
        assert event in tombstones or standing([event, *tombstones]) == [event]


def test_an_erasure_that_is_archived_during_a_tidy_still_reaches_the_guest(home, monkeypatch):
    log, read_links = Log(home), log_rows.read_links
    visit = [data.event(None, "x", session_id="s"), data.event("ada", "y", session_id="s")]
    log.append("events", table_of(visit, EVENT_SCHEMA))

    def overtaken(paths):
        links = read_links(paths)
        log.append("events", table_of([erasure("ada")], EVENT_SCHEMA))
        return links

    with monkeypatch.context() as patch:
        patch.setattr(log_rows, "read_links", overtaken)
        drop_dead_events(log, set())
    drop_dead_events(log, set())
    assert set(log.read("events")["type"].to_pylist()) == {ERASE}


@settings(max_examples=60)
@given(st.lists(CHANGES, min_size=6, max_size=20))
def test_dropping_catalogue_changes_changes_no_item(changes):
    changes = [change._replace(arrival=number + 1) for number, change in enumerate(changes)]
    imported = table_of(changes[::4], ITEM_SCHEMA)

    def items(log, *more):
        catalogue = Catalogue(join_tables([log.read("items"), *more], "items"))
        values = {
            name: {k: v for k, v in i.field_values().items() if v} for name, i in catalogue.items.items()
        }
        return {name: item._replace(fields=values[name]) for name, item in catalogue.items.items()}

    with tempfile.TemporaryDirectory() as folder:
        log = Log(Home.create(folder))
        log.append("items", table_of([c for n, c in enumerate(changes) if n % 4], ITEM_SCHEMA))
        before = items(log), items(log, imported)
        drop_overwritten_changes(log)
        assert (items(log), items(log, imported)) == before


def test_price_updates_do_not_pile_up(home):
    log = Log(home)
    prices = [ItemChange(str(n % 3), PATCH, fields=f'{{"price": {n}}}', arrival=n + 1) for n in range(300)]
    log.append("items", table_of(prices, ITEM_SCHEMA))
    assert drop_overwritten_changes(log) == 297
    assert log.read("items")["arrival"].to_pylist() == [298, 299, 300]
