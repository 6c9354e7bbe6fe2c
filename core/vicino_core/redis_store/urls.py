"""Where a home's Redis is: one server, a cluster, or a primary behind sentinels."""

import os
import re
import stat
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from redis.connection import parse_url

from vicino_core.errors import VicinoError
from vicino_core.home import Home
from vicino_core.redis_store.link import check_is_named, is_private
from vicino_core.settings import Settings

# Unix socket paths end at 108 bytes on Linux, and at 104 on macOS.
_LONGEST_SOCKET_PATH = 100
_UNREADABLE = "redis_url has a host, a port or an option that cannot be read."
_SEVERAL_SERVERS = re.compile(
    r"(?P<scheme>rediss?)\+(?P<kind>cluster|sentinel)://(?P<login>[^/]*@)?(?P<hosts>[^/?]+)"
    r"/?(?P<service>[^/?]*)(?P<rest>.*)"
)


class Servers(NamedTuple):
    """The parts of the URL of a cluster, or of sentinels."""

    kind: str
    addresses: list[tuple[str, int]]
    service: str
    options: dict[str, Any]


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
    check_is_named(home, settings)
    return f"unix://{quote(str(private_socket(home)))}" if is_private(settings) else str(settings.redis_url)


def several_servers(url: str) -> Servers | None:
    """The parts of a `+cluster` or `+sentinel` URL, or None for a URL of one server."""
    # No message repeats the URL, which may hold a password.
    if not url.startswith("unix:") and re.search(r"://[^@/?#]*[/?#][^=]*@|://[^@]*#", url):
        raise VicinoError("In redis_url, write a password's /, ? and # as %2F, %3F and %23.")
    if url.startswith(("redis://", "rediss://", "unix://")):
        try:
            parse_url(url)
        except ValueError:
            raise VicinoError(_UNREADABLE) from None
        return None
    parts = _SEVERAL_SERVERS.fullmatch(url)
    if parts is None:
        raise VicinoError(
            "redis_url must start with redis://, rediss://, unix://, redis+cluster:// or the like."
        )
    if (parts["kind"] == "sentinel") != bool(parts["service"]):
        raise VicinoError(
            "In redis_url, the name of a primary follows the hosts of sentinels, and only those."
        )
    try:
        each = [
            parse_url(f"{parts['scheme']}://{parts['login'] or ''}{host}{parts['rest']}")
            for host in parts["hosts"].split(",")
        ]
        addresses = [
            (one.pop("host"), one.pop("port", 6379 if parts["kind"] == "cluster" else 26379)) for one in each
        ]
    except ValueError, KeyError:
        raise VicinoError(_UNREADABLE) from None
    options = each[0] | {"ssl": parts["scheme"] == "rediss"}
    options.pop("connection_class", None)
    return Servers(parts["kind"], addresses, parts["service"], options)
