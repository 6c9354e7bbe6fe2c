"""How hard a backlog may press on Redis, which answers no read while a script runs.

Redis syncs to disk after each round of scripts, so long ones, sent side by side, merge fastest. While
profiles are being read, scripts are short and take turns.
"""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import redis

SHORT_SCRIPT, LONG_SCRIPT = 150, 1_000  # in events; about 1 ms and 6 ms
_LOOK_SECONDS, _QUIET_SECONDS = 0.1, 10.0


class Pace:
    def __init__(self, client: redis.Redis) -> None:
        self._client = client
        # A cluster's scripts go to several servers, and one that is down must not hold up the others.
        self._turns = None if isinstance(client, redis.RedisCluster) else ThreadPoolExecutor(1, "scripts")
        self._reads: int | None = None
        self._looked_at = self._read_at = -_QUIET_SECONDS

    def events_per_script(self) -> int:
        """For a caller who has a backlog."""
        if self._turns and time.monotonic() > self._looked_at + _LOOK_SECONDS:
            self._look()
        return (
            LONG_SCRIPT if self._turns and time.monotonic() > self._read_at + _QUIET_SECONDS else SHORT_SCRIPT
        )

    def send(self, script: Callable[[], Any]) -> Any:
        is_quiet = time.monotonic() > self._read_at + _QUIET_SECONDS
        return script() if self._turns is None or is_quiet else self._turns.submit(script).result()

    def _look(self) -> None:
        self._looked_at = time.monotonic()
        try:
            counts: Any = self._client.info("commandstats")
        except redis.ResponseError:
            # A server that keeps this to itself may be read at any time.
            self._read_at = self._looked_at
            return
        reads = counts.get("cmdstat_hvals", {}).get("calls", 0)
        if self._reads not in (None, reads):
            self._read_at = self._looked_at
        self._reads = reads
