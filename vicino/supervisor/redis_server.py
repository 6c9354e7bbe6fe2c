"""The private Redis of a home."""

import fcntl
import os
import re
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

from vicino.supervisor.children import Child, Supervisor
from vicino.supervisor.programs import install_once
from vicino_core.home import Home
from vicino_core.home.locks import InUse
from vicino_core.redis_store.connection import REDIS_ERRORS, answers, connect
from vicino_core.redis_store.fitness import OLDEST_VERSION
from vicino_core.redis_store.link import PRIVATE
from vicino_core.redis_store.urls import private_socket
from vicino_core.settings import Settings

VALKEY_VERSION = "9.1.0"
CONFIGURATION = {
    "appendonly": "yes",
    # Under `everysec`, a well-timed kill loses events that the API has acknowledged.
    "appendfsync": "always",
    "maxmemory-policy": "noeviction",
    "save": "",
}


def find_server() -> str:
    """The Redis program on PATH, unless it is too old, or else a Valkey installed into the user's cache."""
    for found in filter(None, map(shutil.which, ("valkey-server", "redis-server"))):
        said = subprocess.run([found, "--version"], capture_output=True, text=True).stdout
        if (version := re.search(r"v=(\d+)", said)) and int(version[1]) >= OLDEST_VERSION:
            return found
    otherwise = f"Put a redis-server of version {OLDEST_VERSION} or later on PATH, or set VICINO_REDIS_URL."
    return str(install_once("valkey-server", VALKEY_VERSION, otherwise) / "valkey-server")


def server_command(folder: Path, socket: Path) -> list[str]:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    options = {**CONFIGURATION, "port": "0", "unixsocket": socket, "unixsocketperm": "600", "dir": folder}
    return [find_server(), *(str(part) for name, value in options.items() for part in (f"--{name}", value))]


def start_private_redis(supervisor: Supervisor, home: Home) -> None:
    """Start the home's private Redis, and return once it has loaded its data."""
    supervisor.start(_redis_child(home))
    with connect(home, Settings(redis_url=PRIVATE)) as client:
        supervisor.wait_until(lambda: answers(client))


def _redis_child(home: Home) -> Child:
    """The child for the private Redis, after stopping any orphan on its socket.

    The caller holds the `up` lock.
    """
    socket = private_socket(home)
    command = server_command(home.redis, socket)
    with suppress(*REDIS_ERRORS), connect(home, Settings(redis_url=PRIVATE)) as orphan:
        orphan.shutdown()
    # Redis inherits this lock, so that two never write to one append-only file.
    descriptor = os.open(home.lock_path(InUse.REDIS), os.O_RDWR | os.O_CREAT, 0o600)
    fcntl.flock(descriptor, fcntl.LOCK_EX)
    return Child("Redis", command, log=home.run / "redis.log", descriptors=[descriptor])
