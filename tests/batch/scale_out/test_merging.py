"""A snapshot that is merged in parts equals the one that is merged whole."""

import tempfile
from collections import Counter
from dataclasses import fields
from pathlib import Path

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.histories import histories
from tests.support.logins import login_histories
from vicino_batch.engines import run_here
from vicino_batch.scale_out.merging import merge_in_parts
from vicino_core.arrow_rows import rows_in, table_of
from vicino_core.eventlog.parquet import write_file
from vicino_core.eventlog.schemas import join_tables
from vicino_core.events.columns import EVENT_SCHEMA
from vicino_core.events.event import Event
from vicino_core.events.snapshot import Snapshot


def run_twice(function, calls):
    """As Spark does when an executor dies after its work and before its report."""
    run_here(function, calls)
    return run_here(function, calls)


def with_sessions(event):
    """By arrival, so that an event's copies stay equal."""
    if event.type.startswith("$") or event.arrival % 3 == 0:
        return event
    session_id = f"s{event.arrival % 4}"
    return event._replace(session_id=session_id, user_id=event.user_id if event.arrival % 3 == 1 else None)


@settings(max_examples=80)
@given(
    histories().map(lambda events: [*map(with_sessions, events)]) | login_histories(),
    st.integers(1, 12),
    st.sampled_from([run_here, run_twice]),
)
def test_any_history_in_any_parts(events, part_size, engine):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        files = [folder / f"{number}.parquet" for number in range(3)]
        for number, path in enumerate(files):
            write_file(path, table_of(events[number::3], EVENT_SCHEMA), "events")
        merge_in_parts(files, folder, folder / "snapshot", part_size, engine)
        joined = Snapshot.load(folder / "snapshot")
        assert len(list(folder.glob("part-*"))) > 1 or len(events) < 4 * part_size or len(joined.user_ids) < 2

        whole = Snapshot.of(join_tables([table_of(events, EVENT_SCHEMA)], "events"))
        for field in fields(Snapshot):
            ours, theirs = getattr(joined, field.name), getattr(whole, field.name)
            if field.name == "tombstones":
                assert Counter(rows_in(ours, Event)) == Counter(rows_in(theirs, Event))
            elif field.name == "type_names":
                assert sorted(ours.to_pylist()) == sorted(theirs.to_pylist())
            elif isinstance(ours, np.ndarray):
                assert (ours.dtype, ours.tobytes()) == (theirs.dtype, theirs.tobytes()), field.name
            else:
                assert ours.equals(theirs), field.name
