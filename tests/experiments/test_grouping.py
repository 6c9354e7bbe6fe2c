"""Results are worked out a few users at a time."""

import numpy as np
import pyarrow as pa

from tests.support import data
from vicino_core.arrow_rows import table_of
from vicino_core.eventlog.log import Log
from vicino_core.eventlog.schemas import EXPOSURE_SCHEMA
from vicino_core.events.columns import EVENT_SCHEMA
from vicino_core.events.event import erasure
from vicino_core.settings.experiment import Experiment
from vicino_ops.experiments import crediting, grouping

SHOWN = 1_700_000_000_000_000
TRIAL = Experiment(name="trial", variants=[{"name": "a"}, {"name": "b"}])


def test_a_large_log_is_credited_in_little_memory_and_as_a_whole(home, settings, monkeypatch):
    """User n clicks n % 4 of their listed items, among many others, and each click is in another file."""
    users, log = [f"user-{number}" for number in range(4_000)], Log(home)
    shown = [
        (user, "trial", "ab"[n % 2], user, "v", ["i0", "i1", "i2"], SHOWN, None)
        for n, user in enumerate(users)
    ]
    log.append("exposures", table_of(shown, EXPOSURE_SCHEMA))
    logged_bytes = 0
    for turn in range(40):
        events = [
            data.event(user, f"i{turn}" if turn < n % 4 else f"other-{turn}", timestamp=SHOWN + 1)
            for n, user in enumerate(users)
        ]
        log.append("events", table := table_of(events, EVENT_SCHEMA))
        logged_bytes += table.nbytes
    last = [erasure("user-3"), data.event("user-7", "i0", timestamp=SHOWN + 2, kind="$delete")]
    log.append("events", table_of(last, EVENT_SCHEMA))

    monkeypatch.setattr(grouping, "GROUP_BYTES", 2**18)
    monkeypatch.setattr(crediting, "GROUP_BYTES", 2**18)
    held, before, merge = [], pa.total_allocated_bytes(), crediting.Snapshot.of
    monkeypatch.setattr(
        crediting.Snapshot, "of", lambda rows: held.append(pa.total_allocated_bytes() - before) or merge(rows)
    )
    credited = crediting.credit_users(home, settings, TRIAL)
    assert np.bincount(credited["items"]).tolist() == [1_000, 1_000, 1_001, 998]
    assert set(credited["lists"].to_pylist()) == {1}
    assert max(held) < logged_bytes / 4
