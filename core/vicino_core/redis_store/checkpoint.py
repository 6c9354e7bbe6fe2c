"""How far the log has come in each stream, and whether a Redis has come as far.

Redis replicates and replays its writes in order. So one that has an entry, or has noted it as archived, has
all those before it. One that has neither is behind the log: a lagging replica that took over, an old backup,
or a server that the home has left and come back to. It would serve what has been deleted since.
"""

from contextlib import suppress
from dataclasses import asdict, dataclass, field
from enum import Enum, auto
from typing import Any, Self

import pyarrow as pa
import pyarrow.compute as pc
import redis

from vicino_core.errors import VicinoError
from vicino_core.events.event import ERASE
from vicino_core.home import Home
from vicino_core.home.versioned_json import read_json, write_json
from vicino_core.redis_store.cursors import START, read_cursors
from vicino_core.redis_store.keys import Keys
from vicino_core.redis_store.stream_entries import id_parts

CHECKPOINT_FORMAT = 1
_HOUR, _HOURS_KEPT = 3_600 * 10**9, 48


class SyncState(Enum):
    """How a Redis stands against the log."""

    LEVEL = auto()
    EMPTY = auto()  # new or wiped: it lacks profiles, but has nothing outdated
    BEHIND = auto()
    AHEAD = auto()  # the log is an older backup, or an archiver has just moved on


@dataclass
class Checkpoint:
    """How far the log has come in each stream. It is stored as log/checkpoint.json.

    It is written before the rows that it counts, under the archive lock.
    """

    epoch: str = ""  # of the Redis that is level with the log
    cursors: list[str] = field(default_factory=list)  # the last entry of each of `Keys.archived_streams`
    hourly_arrivals: list[int] = field(default_factory=list)  # the last of each recent hour that had events
    last_erasure_arrival: int = 0

    @classmethod
    def read(cls, home: Home) -> Self:
        """The stored checkpoint. Without one it is empty, and no Redis counts as level."""
        with suppress(FileNotFoundError, VicinoError):
            return cls(**read_json(home.log / "checkpoint.json", CHECKPOINT_FORMAT))
        return cls()

    def write(self, home: Home) -> None:
        write_json(home.log / "checkpoint.json", asdict(self), CHECKPOINT_FORMAT)

    def advance(self, keys: Keys, last_ids: dict[str, bytes]) -> None:
        """Move each stream's cursor up to its entry in `last_ids`."""
        self.cursors = [
            max(cursor.encode(), last_ids.get(stream, START), key=id_parts).decode()
            for stream, cursor in zip(keys.archived_streams, self.cursors, strict=False)
        ]

    def note_events(self, events: pa.Table) -> None:
        """Keep what tells how long a model has been stale, and whether an erasure waits for a tidy."""
        arrivals = events["arrival"].to_numpy()
        erasures = arrivals[pc.equal(events["type"], ERASE).to_numpy()]
        self.last_erasure_arrival = int(erasures.max(initial=self.last_erasure_arrival))
        in_order = sorted([*self.hourly_arrivals, int(arrivals.max())])
        self.hourly_arrivals = [*{one // _HOUR: one for one in in_order}.values()][-_HOURS_KEPT:]

    def sync_state_of(self, client: redis.Redis, keys: Keys) -> SyncState:
        """Whether this Redis is level with the log, empty, behind it or ahead."""
        epoch, cursors = read_cursors(client, keys)
        if not epoch:
            return SyncState.EMPTY
        if epoch != self.epoch:
            return SyncState.BEHIND
        standing = SyncState.LEVEL
        for (stream, state), ours, theirs in zip(
            keys.archived_streams.items(), map(str.encode, self.cursors), cursors, strict=True
        ):
            if id_parts(theirs) > id_parts(ours):
                standing = SyncState.AHEAD
            elif theirs != ours and not client.xrange(stream, ours, ours):
                # An archiver may have acknowledged and trimmed the entry since the cursors were read.
                again: Any = client.hget(state, "archived") or START
                if id_parts(again) < id_parts(ours):
                    return SyncState.BEHIND
        return standing
