"""How hard a backlog may press on Redis, which answers no read while a script runs.

Redis syncs to disk after each round of scripts, so long ones, sent side by side, merge fastest. While
profiles are being read, scripts are short and take turns. While they are read heavily, the worker also rests.
"""

import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import redis

SHORT_SCRIPT, LONG_SCRIPT = 150, 1_000  # in events; about 1 ms and 6 ms
# Scripts are long, and go side by side, once no profile has been read for `_QUIET_SECONDS`. On a cluster they
# are always short.
_LOOK_SECONDS, _QUIET_SECONDS = 0.1, 10.0
# With a backlog and more reads than this, scripts take a third of the time, and archiving a tenth of a core.
_BUSY_READS_PER_SECOND = 1_000
_REST_PER_SCRIPT, _REST_PER_WORK, _LONGEST_REST_SECONDS = 2, 8, 0.02


class Pace:
    """Sizes and spaces the worker's scripts by how much the profiles are being read."""

    def __init__(self, client: redis.Redis) -> None:
        self._client = client
        # A cluster's scripts go to several servers, and one that is down must not hold up the others.
        self._turns = None if isinstance(client, redis.RedisCluster) else ThreadPoolExecutor(1, "scripts")
        self._reads: int | None = None
        self._looked_at = self._read_at = -_QUIET_SECONDS
        self._busy_until = self._next_script_at = 0.0
        self._resting = threading.Lock()

    def events_per_script(self) -> int:
        """How many events the next script may merge, for a caller who has a backlog."""
        if self._turns and time.monotonic() > self._looked_at + _LOOK_SECONDS:
            self._look()
        return (
            LONG_SCRIPT if self._turns and time.monotonic() > self._read_at + _QUIET_SECONDS else SHORT_SCRIPT
        )

    def send(self, script: Callable[[], Any]) -> Any:
        """Run a script: at once while nobody reads, and otherwise in its turn."""
        is_quiet = time.monotonic() > self._read_at + _QUIET_SECONDS
        if self._turns is None or is_quiet:
            return script()
        return self._turns.submit(self._run_after_rest, script).result()

    @property
    def is_busy(self) -> bool:
        """Whether there is a backlog, and reads are so many that they may be waiting for a core."""
        return time.monotonic() < self._busy_until

    def rest_after(self, cpu_seconds: float) -> None:
        """Rest after this much work, if reads are many.

        All threads' rests add up to a fixed share of one core.
        """
        if self.is_busy:
            with self._resting:
                time.sleep(_REST_PER_WORK * cpu_seconds)

    def _run_after_rest(self, script: Callable[[], Any]) -> Any:
        time.sleep(max(0, self._next_script_at - time.monotonic()))
        start, reply, end = time.monotonic(), script(), time.monotonic()
        if self.is_busy:
            self._next_script_at = end + min(_REST_PER_SCRIPT * (end - start), _LONGEST_REST_SECONDS)
        return reply

    def _look(self) -> None:
        looked_before, self._looked_at = self._looked_at, time.monotonic()
        try:
            counts: Any = self._client.info("commandstats")
        except redis.ResponseError:
            # A server that keeps this to itself may be read at any time.
            self._read_at = self._looked_at
            return
        reads = counts.get("cmdstat_hvals", {}).get("calls", 0)
        if self._reads is not None and reads != self._reads:
            self._read_at = self._looked_at
            if reads - self._reads > _BUSY_READS_PER_SECOND * (self._looked_at - looked_before):
                self._busy_until = self._looked_at + 3 * _LOOK_SECONDS
        self._reads = reads
