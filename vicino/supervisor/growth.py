"""Watches a young log grow, so that a new site need not wait for the schedule."""

import time
from contextlib import suppress

from vicino_core.eventlog.log import Log
from vicino_core.eventlog.parquet import row_count
from vicino_core.home import Home
from vicino_core.models.versions import Versions, newest_manifest

# A log under this many events is young: it builds in seconds, and every doubling changes the lists.
_YOUNG_EVENTS = 200_000
# An early build waits for a pause in a burst of events, but no longer than this.
_BURST_SECONDS = 20.0


class Growth:
    """Tells when a young log has twice the events of the last build."""

    def __init__(self, home: Home) -> None:
        self._log, self._versions = Log(home), Versions(home)
        self._rows = self._rows_at_build = 0
        self._doubled_at: float | None = None
        self._imported: tuple[list[str], int] = [], 0

    def has_doubled(self) -> bool:
        # A build may remove a version meanwhile, and damage is not for this to name.
        with suppress(OSError, ValueError):
            known = newest_manifest(self._versions).events
            # The log has more rows than a model has events, where events repeat.
            known = max(known, self._rows_at_build)
            if known >= _YOUNG_EVENTS:
                return False
            before, self._rows = self._rows, self._count_rows()
            if self._rows > known and self._rows >= 2 * known:
                self._doubled_at = self._doubled_at or time.monotonic()
                return before == self._rows or time.monotonic() > self._doubled_at + _BURST_SECONDS
        return False

    def note_build(self) -> None:
        self._rows_at_build, self._doubled_at = self._rows, None

    def _count_rows(self) -> int:
        if (import_ids := self._log.import_ids()) != self._imported[0]:
            self._imported = import_ids, sum(found.events for found in self._log.imports())
        with self._log.reading():
            live = sum(row_count(path) for path in self._log.live_files("events"))
        return self._imported[1] + live
