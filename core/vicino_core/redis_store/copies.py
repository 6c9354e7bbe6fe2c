"""Tells a copy of a home from the home itself, where both name one Redis.

A copy has the home's id, and so do a moved home and a restored backup. What marks a copy is that the other
folder is still in use: its processes beat in Redis, or it still lies where it did on this host.
"""

import socket
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import orjson
import redis

from vicino_core.errors import VicinoError
from vicino_core.home import Home
from vicino_core.home.heartbeat import BEAT_SECONDS, lives_in
from vicino_core.home.migrations import read_marker
from vicino_core.redis_store.keys import Keys
from vicino_core.redis_store.lua import EVEN_IF_FULL, load_script, write_even_if_full

_QUIET_SECONDS = 3 * BEAT_SECONDS
# Notes a process's beat, if ARGV names one, and returns the others'. A value is the time of the process's
# first beat and of its last, in microseconds on Redis's clock. Those of dead processes go after ten seconds.
_BEAT = """
local clock = redis.call('TIME')
local now, all, others = clock[1] * 1e6 + clock[2], redis.call('HGETALL', KEYS[1]), {}
local started = now
for at = 1, #all, 2 do
  local first, last = string.match(all[at + 1], '(%d+) (%d+)')
  if all[at] == ARGV[1] then started = tonumber(first)
  elseif math.abs(now - last) > 1e7 then redis.call('HDEL', KEYS[1], all[at])
  else others[#others + 1] = { all[at], tonumber(first), tonumber(last) } end
end
if ARGV[1] then redis.call('HSET', KEYS[1], ARGV[1], string.format('%.0f %.0f', started, now)) end
return { started, others }
"""


class CopyWatch:
    """Refuses a Redis that another folder with this home's id is using."""

    def __init__(self, client: redis.Redis, home: Home, keys: Keys, address: str) -> None:
        self._client, self._home, self._keys = client, home, keys
        self._place = {"host": socket.gethostname(), "path": str(home.path), "address": address}
        self._place["inode"] = str(home.path.stat().st_ino)
        self._beat = load_script(client, EVEN_IF_FULL + _BEAT)
        # The other processes: None for one of this folder, and otherwise its last beat when first seen.
        self._seen: dict[str, int | None] = {}

    def check(self) -> None:
        """Refuse a copy before it stores anything. After a crash elsewhere, this waits a few seconds."""
        stored: Any = self._client.hget(self._keys.meta, "place")
        before = orjson.loads(stored) if stored else {}
        is_here = all(before.get(part) == self._place[part] for part in ("host", "address"))
        if is_here and self._is_original(Path(before["path"])):
            raise self._refusal(f"at {before['path']}", "move that folder away")
        # In the same place, unknown beats are those of killed processes. If not, `beat` soon says so.
        deadline = time.monotonic() + (0 if before == self._place else _QUIET_SECONDS)
        while self.beat(None) and time.monotonic() < deadline:
            time.sleep(0.1)
        if before != self._place:
            write_even_if_full(self._client, "HSET", self._keys.meta, "place", orjson.dumps(self._place))

    def beat(self, name: str | None) -> bool:
        """Give the process `name`'s sign of life, and refuse if another folder's process was here first.

        Returns whether there are beats of processes that may be dead, or may be another folder's.
        """
        started, others = self._beat([self._keys.running], [name] if name else [])
        seen, self._seen = self._seen, {}
        for raw_name, first, last in others:
            other = raw_name.decode()
            if other not in seen:
                seen[other] = None if lives_in(self._home, other) else last
            self._seen[other] = seen[other]
            if seen[other] not in (None, last) and first < started:
                raise self._refusal(f"that runs on {other.split('@')[1]}", "stop that one")
        return any(self._seen.values())

    def leave(self, name: str) -> None:
        self._client.hdel(self._keys.running, name)

    def _is_original(self, folder: Path) -> bool:
        with suppress(OSError, VicinoError):
            return bool(not folder.samefile(self._home.path) and read_marker(folder)["id"] == self._home.id)
        return False

    def _refusal(self, original: str, how_to_replace: str) -> VicinoError:
        return VicinoError(
            f"This home is a copy of the one {original}, and both name the Redis keys under "
            f"`{self._keys.prefix}:`. To make it an installation of its own, give it another redis_prefix. "
            f"To have it take the other's place, {how_to_replace} first."
        )
