"""Starts child processes, restarts those that die, and leaves none behind."""

import os
import signal
import subprocess
import sys
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from vicino.supervisor.sessions import kill_session
from vicino.terminal import say
from vicino_core.errors import VicinoError

# Each child leads a session, beside a shell that waits on a pipe from the supervisor. The pipe
# closes however the supervisor ends, `kill -9` included, and the shell then ends the session.
_TETHER = (
    'exec 3<&0 </dev/null; (trap "" TERM; read _ <&3; kill -TERM 0; sleep 3; '
    '"$0" -P -m vicino.supervisor.sessions; kill -KILL 0) >/dev/null 2>&1 & exec "$@" 3<&-'
)
_STEADY_SECONDS = 10.0
_LONGEST_PAUSE_SECONDS = 5.0
_FAILED_STARTS = 3


@dataclass
class Child:
    """A process that the supervisor runs."""

    name: str
    command: Sequence[str | Path]
    env: Mapping[str, str | None] = field(default_factory=dict)  # added to this process's; None removes
    log: Path | None = None  # where its output goes, if not to ours
    descriptors: Sequence[int] = ()  # open files that it inherits; the supervisor closes them at its end
    stop_seconds: float = 10.0  # how long it may take to end by itself
    restarts: bool = True
    process: subprocess.Popen[bytes] | None = None
    started_at: float = 0.0
    restart_at: float = 0.0
    quick_deaths: int = 0

    @property
    def status(self) -> int | None:
        """The exit status, once it has ended."""
        return self.process.poll() if self.process else None

    @property
    def cannot_start(self) -> bool:
        return self.quick_deaths >= _FAILED_STARTS


@dataclass
class _Chore:
    run: Callable[[], None]
    seconds: float
    due_at: float
    last_fault: str | None = None


class Supervisor:
    """Runs children and chores. As a context manager, it turns signals into Ctrl-C and stops the children."""

    def __init__(self) -> None:
        self._children: list[Child] = []
        self._chores: list[_Chore] = []

    def __enter__(self) -> Self:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.default_int_handler)
        return self

    def __exit__(self, *_: object) -> None:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.SIG_IGN)
        self.close()

    def close(self) -> None:
        """Stop the children, last started first: the API takes no more writes, and the worker archives the
        rest.
        """
        for child in reversed(self._children):
            _stop(child)
            for descriptor in child.descriptors:
                os.close(descriptor)
        self._children = []

    def start(self, child: Child) -> None:
        self._children.append(child)
        _launch(child)

    def stop(self, child: Child) -> None:
        self._children = [other for other in self._children if other is not child]
        _stop(child)

    def child_of(self, pid: int) -> Child | None:
        """The child that is this process, or has started it."""
        with suppress(OSError):
            session = os.getsid(pid)
            return next((c for c in self._children if c.process and c.process.pid == session), None)
        return None

    def every(self, seconds: float, chore: Callable[[], None]) -> None:
        """Run `chore` at this interval. If it fails, that is reported once and everything keeps running."""
        self._chores.append(_Chore(chore, seconds, time.monotonic() + seconds))

    def run_once(self, child: Child) -> None:
        """Run a command to its end, while the others are looked after."""
        child.restarts = False
        self.start(child)
        try:
            self.wait_until(lambda: child.status is not None, patient=True)
            if child.status:
                raise VicinoError(f"{child.name} failed. {_where_to_look(child)}")
        finally:
            self.stop(child)

    def wait_until(self, is_done: Callable[[], bool], *, patient: bool = False) -> None:
        """Restart children until `is_done`. Unless `patient`, one that cannot start is an error."""
        while not is_done():
            for child in (child for child in self._children if child.restarts):
                self._look_after(child)
                if not patient and child.cannot_start:
                    raise VicinoError(f"{child.name} does not start. {_where_to_look(child)}")
            self._do_chores()
            time.sleep(0.05)

    def _do_chores(self) -> None:
        for chore in self._chores:
            if time.monotonic() >= chore.due_at:
                chore.due_at = time.monotonic() + chore.seconds
                try:
                    chore.run()
                except Exception as error:
                    if str(error) != chore.last_fault:
                        say(
                            str(error) if isinstance(error, VicinoError | OSError) else traceback.format_exc()
                        )
                    chore.last_fault = str(error)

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
        if child.log:
            child.log.touch(0o600)
        output = stack.enter_context(child.log.open("ab")) if child.log else None
        child.started_at = time.monotonic()
        child.process = subprocess.Popen(
            ["/bin/sh", "-c", _TETHER, sys.executable, *child.command],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            env={name: value for name, value in {**os.environ, **child.env}.items() if value is not None},
            pass_fds=child.descriptors,
            start_new_session=True,
            umask=0o077,
        )


def _stop(child: Child) -> None:
    process, child.process = child.process, None
    if process is None:
        return
    if process.poll() is None:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(child.stop_seconds)
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    kill_session(process.pid)
    process.communicate()


def _where_to_look(child: Child) -> str:
    return f"See {child.log}." if child.log else "Its messages are above."
