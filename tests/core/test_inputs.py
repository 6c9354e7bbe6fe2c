import time

import pytest

from tests.support.histories import standing
from vicino_batch.importing import ImportOptions, read_tables
from vicino_core.arrow_rows import rows_in
from vicino_core.errors import FieldError
from vicino_core.events.event import DELETE, Event, now
from vicino_core.events.validation import EventInput, accept_events
from vicino_core.inputs import checked, checked_list
from vicino_core.settings import Settings

VIEW = {"user_id": "ada", "item_id": "x"}


@pytest.mark.parametrize(
    "spelling",
    ["20240104", 20240104, 20240104.0, "2024-01-04", "2024-01-04 10:15", "1704363300", 1704363300123, 2024],
)
def test_a_time_is_read_as_an_import_reads_it(spelling):
    row = {**VIEW, "timestamp": spelling}
    [imported] = rows_in(read_tables([row], None, ImportOptions(), Settings())[0], Event)
    assert checked(EventInput, row).timestamp == imported.timestamp


@pytest.mark.parametrize(
    "spelling", ["2024", "202401", "04012024", "20241341", "202401041015", 202401041015, "45295", "45295.5"]
)
def test_digits_that_may_be_a_date_are_refused(spelling):
    with pytest.raises(FieldError, match=r"timestamp: .* may be a date or Unix time"):
        checked(EventInput, {**VIEW, "timestamp": spelling})


@pytest.mark.parametrize("sent_at", [None, 10**15])
def test_undated_events_that_enter_together_are_dated_in_their_order(sent_at):
    before = now()
    inputs = checked_list(EventInput, [{**VIEW, "item_id": number} for number in range(2_000)])
    times = [event.timestamp for event in accept_events(inputs, Settings(), sent_at=sent_at)]
    assert times == sorted(set(times))
    assert (times[0] == sent_at) if sent_at else (before < times[0] and times[-1] <= now())


@pytest.mark.parametrize("is_dated", [False, True])
def test_against_a_deletion_it_counts_when_a_record_was_sent_and_not_when_it_is_delivered(is_dated):
    second = int(time.time()) - 1
    inputs = checked_list(EventInput, [{**VIEW, "timestamp": second if is_dated else None}])
    deletion = Event("ada", None, "x", DELETE, None, second * 10**6 + 500, second * 10**9 + 500_000)
    for delay, count in (400, 0), (600, 1):
        events = accept_events(inputs, Settings(), sent_at=second * 10**6 + delay)
        assert len(standing([deletion, *events])) == count
