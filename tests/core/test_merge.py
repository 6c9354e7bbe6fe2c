import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.data import event
from tests.support.histories import SECOND, USERS, baskets, histories, kept_in_profiles, standing
from vicino_core.arrow_rows import rows_in, table_of
from vicino_core.events.columns import EVENT_SCHEMA
from vicino_core.events.event import DELETE, ERASE, Event, owner_digest
from vicino_core.events.merge import newest_first
from vicino_core.events.records import RECORD, type_code
from vicino_core.events.snapshot import Snapshot
from vicino_core.numeric.arrays import read_only
from vicino_engine.memory_profiles import MemoryProfiles, memory_for


def snapshot_of(events):
    return Snapshot.of(table_of(events, EVENT_SCHEMA))


def current(snapshot):
    events = rows_in(snapshot.to_table(np.flatnonzero(snapshot.current)), Event)
    return sorted(events, key=lambda event: (event.timestamp, event.arrival))


@given(histories())
def test_a_snapshot_follows_the_rules_in_any_order(events):
    assert current(snapshot_of(events)) == standing(events)


@given(histories(prompt=False), st.integers(0, 25))
def test_observing_later_equals_one_snapshot(events, cut):
    memory = MemoryProfiles(snapshot_of(events[:cut]))
    memory.recent()
    memory.observe(events[cut:])
    expected = standing(events)
    for user in USERS:
        profile = memory.profile(user)
        kept = profile[~np.isin(profile["type"], [type_code(DELETE), type_code(ERASE)])]
        assert kept["arrival"].tolist() == [e.arrival for e in kept_in_profiles(events) if e.user_id == user]
    assert memory.recent().records["arrival"].tolist() == [e.arrival for e in expected[::-1] if e.timestamp]


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), max_size=70))
def test_newest_first_sorts_by_time_and_then_arrival(moments):
    records = np.zeros(len(moments), RECORD)
    records["timestamp"], records["arrival"] = np.array(moments).reshape(-1, 2).T
    assert [moments[position] for position in newest_first(read_only(records))] == sorted(
        moments, reverse=True
    )


def test_a_memory_for_some_users_has_their_profiles_and_the_whole_window():
    # Most of the newest events are repeats, so the first guess at how many to read falls short.
    rows = np.random.default_rng(0).integers([300, 100], size=(90_000, 2)).tolist()
    events = [
        event(str(user), str(item if n < 50_000 else 0), timestamp=n) for n, (user, item) in enumerate(rows)
    ]
    table = table_of([*events, event("7", "3", kind=DELETE, timestamp=10**6)], EVENT_SCHEMA)
    whole, part = MemoryProfiles(Snapshot.of(table)), memory_for(table, ["7"])
    assert part.profile("7").tobytes() == whole.profile("7").tobytes()
    assert part.recent().records.tobytes() == whole.recent().records.tobytes()


def test_a_replaced_event_stays_in_the_snapshot_once():
    first, second = event("ada", "x", 2, timestamp=1), event("ada", "x", 5, timestamp=2)
    snapshot = snapshot_of([second, first, first, second])
    assert snapshot.records["rating"].tolist() == [2, 5]
    assert snapshot.current.tolist() == [False, True]


@given(histories())
def test_a_snapshot_has_each_basket_whole_and_no_event_twice(events):
    kept = rows_in(snapshot_of(events).to_table(), Event)
    assert baskets(kept) == baskets(events)
    assert len({(e.user_id, e.session_id, e.item_id, e.type, e.timestamp) for e in kept}) == len(kept)


@pytest.mark.parametrize("kind", [DELETE, ERASE])
@pytest.mark.parametrize(("delay", "counts"), [(0.4, False), (0.6, True), (1.5, True), (2.1, False)])
def test_a_whole_second_outlives_a_tombstone_if_it_promptly_arrives_after_it(kind, delay, counts):
    def at(seconds):
        return SECOND + round(seconds * 10**6)

    user_id, item_id = ("ada", "x") if kind == DELETE else (owner_digest("ada"), "")
    first = Event("ada", None, "x", "rating", 1.0, at(0.2), 1_000 * at(0.2))
    tombstone = Event(user_id, None, item_id, kind, None, at(0.5), 1_000 * at(0.5))
    again = Event("ada", None, "x", "rating", 5.0, SECOND, 1_000 * at(delay))
    imported = Event("ada", None, "x", "rating", 1.0, SECOND, 1_000 * at(60))
    assert current(snapshot_of([first, tombstone, again, imported])) == [again] * counts


def test_a_late_correction_replaces_a_prompt_event_of_the_same_time():
    prompt = Event("ada", None, "x", "rating", 1.0, SECOND, 1_000 * SECOND + 10**8)
    correction = prompt._replace(rating=5.0, arrival=prompt.arrival + 10**11)
    assert current(snapshot_of([correction, prompt])) == [correction]


def test_ids_are_opaque_and_sessions_are_nobody():
    events = [event("7", "7", 0), event("007", "7", 0.1), event(None, "007", session_id="7")]
    snapshot = snapshot_of(events)
    assert (snapshot.user_ids.to_pylist(), snapshot.owner_count) == (["007", "7"], 3)
    assert current(snapshot) == events


def test_a_saved_snapshot_loads_whole(tmp_path):
    events = [event("ada", "x", 4, 5), event("ada", "y", kind=DELETE), event(None, "x", session_id="s")]
    snapshot_of(events).save(tmp_path / "snapshot")
    loaded = Snapshot.load(tmp_path / "snapshot")
    assert current(loaded) == standing(events)
    assert rows_in(loaded.tombstones, Event) == [events[1]]
