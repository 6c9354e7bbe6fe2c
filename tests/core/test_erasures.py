import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from vicino_core.arrow_rows import table_of
from vicino_core.events.columns import EVENT_SCHEMA
from vicino_core.events.erasures import SNAPSHOT_BLUR_SECONDS, Erasures
from vicino_core.events.event import ERASE, Event, owner_digest
from vicino_core.events.records import pack_record

ADA, SECOND = owner_digest("ada"), 1_700_000_000 * 10**6
ERASED_AT = SECOND + 500_000
ERASED = Erasures({ADA: ERASED_AT * 1_000})


@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(1, 9))))
def test_the_latest_erasure_counts_in_any_order(pairs):
    added = Erasures()
    for owner, arrival in pairs:
        added.add({owner: arrival})
    rows = table_of([Event(owner, None, "", ERASE, None, at, at) for owner, at in pairs], EVENT_SCHEMA)
    assert added == Erasures.of(rows) == dict(sorted(pairs))


def test_rows_are_covered_up_to_the_erasure():
    times = pa.array([ERASED_AT, ERASED_AT + 1, 1], pa.timestamp("us"))
    rows = pa.table({"user_id": ["ada", "ada", "bo"], "timestamp": times})
    assert ERASED.covers_rows(rows).tolist() == [True, False, False]
    assert ERASED.for_ever_except([]).covers_rows(rows).tolist() == [True, True, False]
    assert ERASED.for_ever_except([ADA]) == ERASED


def test_a_profile_is_covered_until_its_user_comes_back():
    def view(timestamp, arrival):
        return pack_record(Event("ada", None, "a", "view", None, timestamp, arrival * 1_000))

    before, late_copy, since = view(SECOND, SECOND), view(1, ERASED_AT + 1), view(SECOND, ERASED_AT + 1)
    assert ERASED.covers_profile(ADA, [before, late_copy])
    assert not ERASED.covers_profile(ADA, [before, since])
    assert not ERASED.covers_profile(owner_digest("bo"), [])


def test_an_event_of_the_same_second_is_a_return_only_in_a_model_that_knew_the_erasure():
    def covered(seconds_later):
        last_arrival = ERASED[ADA] + seconds_later * 10**9
        return ERASED.covers_model_users(["ada", "bo"], np.arange(3), np.array([SECOND, 1]), last_arrival)

    assert covered(1).tolist() == [True, False]
    assert covered(SNAPSHOT_BLUR_SECONDS + 1).tolist() == [False, False]
