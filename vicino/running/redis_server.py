"""The private Redis of a home."""

import asyncio
import fcntl
import os
import shutil
from contextlib import suppress
from pathlib import Path

import redis

from vicino.output import say
from vicino.running.supervisor import Child
from vicino_core.durable import locked
from vicino_core.errors import VicinoError
from vicino_core.home import Home
from vicino_core.settings import Settings
from vicino_core.store.connection import REDIS_ERRORS, UNREACHABLE, connect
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
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "vicino"
    prefix = cache / f"valkey-{VALKEY_VERSION}"
    with locked(cache / "lock"):
        if not (prefix / "installed").exists():
            say(f"No Redis on PATH: installing Valkey {VALKEY_VERSION} from conda-forge into {prefix}.")
            shutil.rmtree(prefix, ignore_errors=True)
            asyncio.run(_install_valkey(prefix))
            (prefix / "installed").touch()
    return str(prefix / "bin" / "valkey-server")


async def _install_valkey(prefix: Path) -> None:
    import rattler

    try:
        wanted, system = [f"valkey-server =={VALKEY_VERSION}"], rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], wanted, virtual_packages=system)
        await rattler.install(records, prefix, show_progress=False)
    except Exception as error:
        raise VicinoError(
            f"Valkey could not be installed ({error}). Put redis-server on PATH, or set VICINO_REDIS_URL."
        ) from None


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


def answers(client: redis.Redis) -> bool:
    try:
        return bool(client.ping())
    except UNREACHABLE:
        return False
