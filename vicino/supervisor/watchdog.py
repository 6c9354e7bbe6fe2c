"""Ends a worker or an API server that has hung, so that the supervisor starts a new one."""

import socket
import time

from vicino.supervisor.children import Supervisor
from vicino.supervisor.sessions import kill_session
from vicino.terminal import say
from vicino_core.home import Home
from vicino_core.home.heartbeat import processes

# Far above any pause of a process that is only busy, as with loading a large catalogue.
SILENT_SECONDS = 60.0


class Watchdog:
    """Kills a child whose heartbeat has stopped, so that the supervisor starts it again."""

    def __init__(self, supervisor: Supervisor, home: Home) -> None:
        self._supervisor, self._home = supervisor, home
        # When each heartbeat was first seen, on a clock that stands still while the machine sleeps.
        self._seen_at: dict[tuple[str, float], float] = {}

    def check(self) -> None:
        now, before, self._seen_at = time.monotonic(), self._seen_at, {}
        for process in [*processes(self._home, "worker"), *processes(self._home, "api")]:
            beat = process.name, process.beat_at
            self._seen_at[beat] = before.get(beat, now)
            if now - self._seen_at[beat] > SILENT_SECONDS and process.host == socket.gethostname():
                child = self._supervisor.child_of(process.pid)
                if child and child.process:
                    say(f"{child.name} has hung for {SILENT_SECONDS:.0f} s.")
                    kill_session(child.process.pid)
