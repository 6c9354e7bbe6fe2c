"""The private Redis of a home."""

import fcntl
import os
import shutil
from contextlib import suppress
from pathlib import Path

from vicino.running.programs import install_once
from vicino.running.supervisor import Child
from vicino_core.home import Home
from vicino_core.settings import Settings
from vicino_core.store.connection import REDIS_ERRORS, connect
from vicino_core.store.urls import private_socket

VALKEY_VERSION = "9.1.0"
CONFIGURATION = {
    "appendonly": "yes",
    # Under `everysec`, a well-timed kill loses events that the API has acknowledged.
    "appendfsync": "always",
    "maxmemory-policy": "noeviction",
    "save": "",
}


def find_server() -> str:
    """The Redis program on PATH, or else a Valkey that is installed into the user's cache."""
    if found := shutil.which("valkey-server") or shutil.which("redis-server"):
        return found
    otherwise = "Put redis-server on PATH, or set VICINO_REDIS_URL."
    return str(install_once("valkey-server", VALKEY_VERSION, otherwise) / "valkey-server")


def server_command(folder: Path, socket: Path) -> list[str]:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    options = {**CONFIGURATION, "port": "0", "unixsocket": socket, "unixsocketperm": "600", "dir": folder}
    return [find_server(), *(str(part) for name, value in options.items() for part in (f"--{name}", value))]


def redis_child(home: Home) -> Child:
    """The caller holds the home's `up` lock, so any Redis still on this socket is an earlier run's orphan."""
    socket = private_socket(home)
    command = server_command(home.path / "redis", socket)
    with suppress(*REDIS_ERRORS), connect(home, Settings()) as orphan:
        orphan.shutdown()
    # Redis inherits this lock, so that two never write to one append-only file.
    descriptor = os.open(home.path / "redis", os.O_RDONLY)
    fcntl.flock(descriptor, fcntl.LOCK_EX)
    return Child("Redis", command, log=home.run / "redis.log", descriptors=[descriptor])
