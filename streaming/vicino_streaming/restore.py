"""Brings Redis level with the log: new and undone imports, withdrawn rows, or all after a loss."""

import logging
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import redis

from vicino_core.arrow_rows import rows_in, table_of
from vicino_core.eventlog.log import Import, Log
from vicino_core.eventlog.log_links import read_links
from vicino_core.eventlog.withdrawals import standing_batches
from vicino_core.events.columns import EVENT_SCHEMA
from vicino_core.events.event import DELETE, ERASE, MICROSECONDS, RESERVED_TYPES, Event, now, owner_digest
from vicino_core.events.links import Links, is_among, logins_in, with_user_ids
from vicino_core.home import Home
from vicino_core.home.locks import Lock
from vicino_core.progress import Progress, silent
from vicino_core.redis_store.claim import claim
from vicino_core.redis_store.keys import Keys
from vicino_core.redis_store.lua import write_even_if_full
from vicino_core.redis_store.merged_imports import LIVE, MergedImports, mark
from vicino_core.redis_store.retained import retained_events
from vicino_streaming.pacing import Pace
from vicino_streaming.profiles import ProfileWriter
from vicino_streaming.withdrawn_rows import take_back

# Large, so that a batch has several events of each user even where the file is in order of time.
_ROWS_PER_BATCH = 2**20
_MARKS_AT_ONCE = 1_000

logger = logging.getLogger("vicino.restore")


class Restorer:
    """Merges the log into Redis.

    The merge takes any order, so this runs beside live traffic and deletes no stream.
    """

    def __init__(
        self,
        client: redis.Redis,
        home: Home,
        keys: Keys,
        progress: Progress = silent,
        pace: Pace | None = None,
    ) -> None:
        self._client, self._keys, self._log, self._progress = client, keys, Log(home), progress
        self._writer = ProfileWriter(client, keys, pace)
        self._level_at: object = None

    def catch_up(self, *, everything: bool = False) -> int:
        """Merge what Redis lacks, or `everything`. Returns how many events were read."""
        client, keys, log = self._client, self._keys, self._log
        # All that can leave something to do, at a cost that does not follow the number of imports.
        seen = client.hget(keys.meta, "epoch"), client.hlen(keys.merged), log.import_ids(), log.undone_ids()
        if not seen[0] or (seen == self._level_at and not everything):
            return 0
        self._level_at = None
        with log.home.lock(Lock.RESTORE), log.reading():
            merged = MergedImports.of(client.hget(keys.meta, "epoch"), client.hgetall(keys.merged))
            everything = everything or not merged.has(LIVE)
            imports = log.imports()
            gone = merged.arrivals.keys() - {LIVE, *(manifest.id for manifest in imports)}
            # An import that is only missing, as on a disk that is not mounted, stays in the profiles.
            undone = gone if everything else gone.intersection(log.undone_ids())
            stale = self._stale(imports, merged)
            # What an undone import had replaced is only in the log now.
            everything = everything or bool(undone or stale)
            lacking = [manifest for manifest in imports if everything or not merged.has(manifest.id)]
            if not lacking and not everything:
                count = self._refill()
                self._level_at = seen
                return count

            claim(client, log.home, keys)
            for import_id in undone | stale:
                # Its mark is voided first, in case it is put back after a crash half way.
                first, last = merged.arrivals[import_id]
                self._mark([Import(import_id, first_arrival=first, last_arrival=last)], "")
                self._retract(first, last)
            # Marked before they are merged, so that one undone after a crash half way is still retracted.
            self._mark(lacking, "")
            paths = [path for manifest in lacking for path in log.import_files("events", manifest.id)]
            count = self._merge_all() if everything else self._merge_imports(paths)
            withdrawals = [path for found in lacking for path in log.import_files("withdrawals", found.id)]
            if withdrawals and merged.arrivals:
                take_back(log, withdrawals, self._retained_rows(), self._writer, self._merge_rows)
            self._mark([*lacking, Import(LIVE)], merged.epoch)
            if undone:
                client.hdel(keys.merged, *undone)
        logger.info("Merged %d events from the log into Redis.", count)
        return count

    def _stale(self, imports: list[Import], merged: MergedImports) -> set[str]:
        """The imports of which Redis may have withdrawn rows that a tidy has since taken out of the log."""
        missed = [
            found.id
            for found in imports
            if found.withdrawn
            and not merged.epochs.get(found.id)
            and not self._log.import_files("withdrawals", found.id)
        ]
        return {
            found.id for found in imports if missed and found.id < missed[-1] and found.id in merged.arrivals
        }

    def _retained_rows(self) -> pa.Table:
        retained = [event for events in retained_events(self._client, self._keys) for event in events]
        # An archiver may hold entries that Redis has lost. Its lock waits until they are in the log.
        with self._log.home.lock(Lock.ARCHIVE):
            return table_of(retained, EVENT_SCHEMA)

    def _refill(self) -> int:
        """Merge the whole log if a migration asks for it. No mark is voided, so servers stay ready."""
        if not self._client.hexists(self._keys.meta, "refill"):
            return 0
        count = self._merge_all()
        self._client.hdel(self._keys.meta, "refill")
        return count

    def _merge_all(self) -> int:
        log = self._log
        rows, paths = self._retained_rows(), log.files("events")
        # Tombstones go first, so that nothing deleted is visible even for a moment.
        links, waiting = (
            read_links(paths, rows),
            rows_in(rows.filter(is_among(rows["type"], [DELETE, ERASE])), Event),
        )
        self._writer.merge_events([*rows_in(log.tombstones(), Event), *waiting, *links.inherited])
        self._writer.relink(link for link in links.parents.values() if link.session_id is None)
        self._merge_rows(rows, links)
        return self._merge_files(paths, links) + len(rows)

    def _merge_imports(self, paths: list[Path]) -> int:
        links = read_links(self._log.files("events"), among=paths)
        self._writer.merge_events(links.inherited)
        return self._merge_files(paths, links)

    def _merge_files(self, paths: list[Path], links: Links) -> int:
        count = 0
        for number, path in enumerate(paths):
            for events in standing_batches(path, _ROWS_PER_BATCH):
                self._merge_rows(events, links)
                count += len(events)
            self._progress("Restoring", number + 1, len(paths))
        return count

    def _merge_rows(self, rows: pa.Table, links: Links) -> None:
        """Merge rows with their logins. An expired guest's events go straight to the user who has them."""
        if rows["session_id"].null_count < len(rows):
            since = now() - self._keys.guest_seconds * MICROSECONDS
            is_fresh = rows["arrival"].to_numpy() > 1_000 * since
            self._link_sessions(rows.filter(is_fresh), links, since)
            if rows["user_id"].null_count:
                parents, _, is_suppressed = links.follow(rows, to_the_end=False)
                is_expired = ~is_fresh & np.asarray(rows["user_id"].is_null())
                user_ids = pc.if_else(
                    is_expired, parents.cast(pa.string()), rows["user_id"].cast(pa.string())
                )
                rows = with_user_ids(rows, user_ids).filter(~is_suppressed)
        self._writer.merge_table(rows.filter(~pc.field("type").isin(RESERVED_TYPES)))

    def _link_sessions(self, fresh: pa.Table, links: Links, since: int) -> None:
        """An old order's number will get no anonymous event, so only recent claims take room beside links."""
        if links.parents:
            names = pc.unique(fresh["session_id"]).drop_null().to_pylist()
            self._writer.relink(filter(None, (links.parents.get(owner_digest(None, name)) for name in names)))
        self._writer.merge_events(
            logins_in(fresh.filter(fresh["timestamp"].cast(pa.int64()).to_numpy() > since))
        )

    def _retract(self, first_arrival: int, last_arrival: int) -> None:
        patterns = (f"{self._keys.prefix}:*:{kind}:*" for kind in ("profile", "links"))
        names: Any = (name for pattern in patterns for name in self._client.scan_iter(pattern, count=1_000))
        while some := list(islice(names, 10_000)):
            owners = (name.decode().rpartition(":")[2] for name in some)
            self._writer.retract(owners, first_arrival, last_arrival)

    def _mark(self, imports: list[Import], epoch: str) -> None:
        for first in range(0, len(imports), _MARKS_AT_ONCE):
            some = imports[first : first + _MARKS_AT_ONCE]
            fields = [part for manifest in some for part in (manifest.id, mark(epoch, manifest))]
            write_even_if_full(self._client, "HSET", self._keys.merged, *fields)
