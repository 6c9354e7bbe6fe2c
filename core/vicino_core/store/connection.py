"""Where a home's Redis is, and clients for it."""

import os
import stat
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

import redis
import redis.asyncio
from redis.asyncio.retry import Retry as AsyncRetry
from redis.backoff import NoBackoff
from redis.retry import Retry

from vicino_core.errors import VicinoError
from vicino_core.home import Home
from vicino_core.settings import Settings

# Unix socket paths end at 108 bytes on Linux, and at 104 on macOS.
_LONGEST_SOCKET_PATH = 100
_OPTIONS: dict[str, Any] = {"protocol": 2, "socket_connect_timeout": 2}

Client = TypeVar("Client", redis.Redis, redis.asyncio.Redis)


def private_socket(home: Home) -> Path:
    """Where the Redis that `vicino up` starts for this home listens."""
    path = home.run / "redis.sock"
    if len(bytes(path)) <= _LONGEST_SOCKET_PATH:
        return path
    # Not the temporary folder of the moment: every process must find the same place.
    folder = Path(f"/tmp/vicino-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if found.st_uid != os.getuid() or stat.S_IMODE(found.st_mode) != 0o700:
        raise VicinoError(f"{folder} is not private to you, so Redis cannot listen there.")
    # A copied home keeps its id, but must not share the original's Redis.
    return folder / f"{home.id}-{home.path.stat().st_ino}.sock"


def redis_url(home: Home, settings: Settings) -> str:
    url = settings.redis_url or f"unix://{quote(str(private_socket(home)))}"
    if not url.startswith(("redis://", "rediss://", "unix://")):
        raise VicinoError("redis_url must start with redis://, rediss:// or unix://.")
    return url


def connect(home: Home, settings: Settings) -> redis.Redis:
    """One immediate retry replaces a stale connection. Every command that Vicino sends is safe to repeat."""
    url, retry = redis_url(home, settings), Retry(NoBackoff(), 1)
    return _with_raw_entries(redis.from_url(url, retry=retry, socket_timeout=30, **_OPTIONS))


def connect_async(home: Home, settings: Settings) -> redis.asyncio.Redis:
    """Without a timeout per reply, which costs more than the reply: callers set one per round trip."""
    url, retry = redis_url(home, settings), AsyncRetry(NoBackoff(), 1)
    client = redis.asyncio.from_url(url, retry=retry, socket_timeout=None, max_connections=2**14, **_OPTIONS)
    return _with_raw_entries(client)


def _with_raw_entries(client: Client) -> Client:
    """Turning each stream entry into a dict would take longer than all else that is done with it."""
    for command in ("XRANGE", "XREVRANGE", "XREAD"):
        client.set_response_callback(command, lambda reply, **_: reply)
    return client
