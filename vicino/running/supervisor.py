"""Starts child processes, restarts those that die, and leaves none behind."""

import os
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from vicino.output import say
from vicino_core.errors import VicinoError

# Each child leads a process group, beside a shell that waits on a pipe from the supervisor. The pipe
# closes however the supervisor ends, `kill -9` included, and the shell then ends the group.
_TETHER = (
    'exec 3<&0 </dev/null; (trap "" TERM; read _ <&3; kill -TERM 0; sleep 3; kill -KILL 0) >/dev/null 2>&1 & '
    'exec "$@" 3<&-'
)
_STOP_SECONDS = 10.0
_STEADY_SECONDS = 10.0
_LONGEST_PAUSE_SECONDS = 5.0
_FAILED_STARTS = 3


@dataclass
class Child:
    name: str
    command: Sequence[str | Path]
    env: Mapping[str, str] = field(default_factory=dict)  # added to this process's
    log: Path | None = None  # where its output goes, if not to ours
    descriptors: Sequence[int] = ()  # open files that it inherits
    process: subprocess.Popen[bytes] | None = None
    started_at: float = 0.0
    restart_at: float = 0.0
    quick_deaths: int = 0


class Supervisor:
    def __init__(self) -> None:
        self._children: list[Child] = []

    def __enter__(self) -> Self:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.default_int_handler)
        return self

    def __exit__(self, *_: object) -> None:
        """Last started, first stopped: the API takes no more writes, and the worker archives the rest."""
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.SIG_IGN)
        for child in reversed(self._children):
            _stop(child)

    def start(self, child: Child) -> None:
        self._children.append(child)
        _launch(child)

    def run_once(self, child: Child) -> None:
        """Run a command to its end, while the others are looked after."""
        _launch(child)
        try:
            self.wait_until(
                lambda: child.process is not None and child.process.poll() is not None, patient=True
            )
            if child.process and child.process.returncode:
                raise VicinoError(f"{child.name} failed. {_where_to_look(child)}")
        finally:
            _stop(child)

    def wait_until(self, is_done: Callable[[], bool], *, patient: bool = False) -> None:
        """Restart children until `is_done`. Unless `patient`, one that cannot start is an error."""
        while not is_done():
            for child in self._children:
                self._look_after(child)
                if not patient and child.quick_deaths >= _FAILED_STARTS:
                    raise VicinoError(f"{child.name} does not start. {_where_to_look(child)}")
            time.sleep(0.05)

    def _look_after(self, child: Child) -> None:
        now = time.monotonic()
        if child.process is None:
            if now >= child.restart_at:
                _launch(child)
        elif (status := child.process.poll()) is not None:
            _stop(child)
            child.quick_deaths = child.quick_deaths + 1 if now - child.started_at < _STEADY_SECONDS else 0
            child.restart_at = now + min(0.1 * child.quick_deaths**2, _LONGEST_PAUSE_SECONDS)
            say(f"{child.name} ended with status {status}; starting it again.")


def _launch(child: Child) -> None:
    with ExitStack() as stack:
        output = stack.enter_context(child.log.open("ab")) if child.log else None
        child.started_at = time.monotonic()
        child.process = subprocess.Popen(
            ["/bin/sh", "-c", _TETHER, "vicino-tether", *child.command],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            env={**os.environ, **child.env},
            pass_fds=child.descriptors,
            start_new_session=True,
        )


def _stop(child: Child) -> None:
    process, child.process = child.process, None
    if process is None:
        return
    if process.poll() is None:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(_STOP_SECONDS)
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    process.communicate()


def _where_to_look(child: Child) -> str:
    return f"See {child.log}." if child.log else "Its messages are above."
