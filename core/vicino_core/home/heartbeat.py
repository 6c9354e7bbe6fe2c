"""Which long-running processes a home has, whether they still work, and what troubles them.

Each has a file in run/. Its lock says that the process lives, its time that the process works, and its lines
name the process's problems.
"""

import os
import socket
import time
import uuid
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from typing import Literal, NamedTuple, Self

from vicino_core.home.layout import Home
from vicino_core.home.locks import InUse, is_locked, take_lock

Role = Literal["api", "worker", "scheduler", "airflow"]

BEAT_SECONDS = 1.0
HUNG_SECONDS = 10.0
_SUFFIX = ".heartbeat"


class Process(NamedTuple):
    """A running process, as its heartbeat file shows it."""

    name: str
    host: str
    pid: int
    beat_at: float
    problems: list[str]

    @property
    def is_hung(self) -> bool:
        return time.time() - self.beat_at > HUNG_SECONDS


class Heartbeat:
    """This process's sign of life, for as long as the block lasts. Call `beat` every `BEAT_SECONDS`."""

    def __init__(self, home: Home, role: Role) -> None:
        self.name = f"{role}@{socket.gethostname()}@{os.getpid()}@{uuid.uuid4().hex[:8]}"
        self._home, self._role, self._path = home, role, home.run / (self.name + _SUFFIX)
        self._held, self._said = ExitStack(), b""

    def __enter__(self) -> Self:
        # A migration waits for this lock.
        self._held.enter_context(self._home.lock(InUse.RUNNING, self._role, shared=True))
        self._descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600)
        self._held.callback(os.close, self._descriptor)
        self._held.callback(self._path.unlink, missing_ok=True)
        take_lock(self._descriptor)
        return self

    def __exit__(self, *_: object) -> None:
        self._held.close()

    def beat(self, problems: Iterable[str] = ()) -> None:
        """Show that this process still works, and name its problems."""
        text = "\n".join(" ".join(problem.split()) for problem in problems).encode()
        # A full disk takes no text, and is reported anyway.
        with suppress(OSError):
            os.utime(self._descriptor)
            if text != self._said:
                os.pwrite(self._descriptor, text, 0)
                os.ftruncate(self._descriptor, len(text))
                self._said = text


def lives_in(home: Home, name: str) -> bool:
    """Whether the process of this name runs on this very folder, and not on a copy of it."""
    return is_locked(home.run / (name + _SUFFIX))


def processes(home: Home, role: Role) -> list[Process]:
    """The home's living processes of one role."""
    found = []
    for path in filter(is_locked, home.run.glob(f"{role}@*{_SUFFIX}")):
        with suppress(FileNotFoundError):
            _, host, pid, _ = path.stem.split("@")
            problems = path.read_text("utf-8", "replace").splitlines()
            found.append(Process(path.stem, host, int(pid), path.stat().st_mtime, problems))
    return found


def is_working(home: Home, role: Role) -> bool:
    return any(not process.is_hung for process in processes(home, role))


def remove_dead_heartbeats(home: Home) -> None:
    for path in home.run.glob(f"*{_SUFFIX}"):
        with suppress(FileNotFoundError):
            if time.time() - path.stat().st_mtime > HUNG_SECONDS and not is_locked(path):
                path.unlink()
