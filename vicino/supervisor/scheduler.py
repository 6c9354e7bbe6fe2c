"""Decides when `vicino up` builds and tidies. Each job runs in a child process, one at a time."""

import sys
import time
from contextlib import ExitStack
from typing import Literal

from vicino.supervisor.children import Child, Supervisor
from vicino.supervisor.growth import Growth
from vicino.terminal import say
from vicino_core.home import Home
from vicino_core.home.heartbeat import Heartbeat
from vicino_core.home.last_tidy import last_tidy
from vicino_core.home.sortable_names import time_of
from vicino_core.models.loading import is_whole
from vicino_core.models.versions import Versions
from vicino_core.settings import Settings
from vicino_core.settings.schedules import DAILY, next_time

Job = Literal["build", "tidy"]

_LOOK_SECONDS = 2.0
_FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 5.0, 1_800.0
_SLOW_JOB_SECONDS = 24 * 3600


class Scheduler:
    """Starts the builds and tidies that are due.

    Until it is told to `take_charge`, it only replaces a damaged model.
    """

    def __init__(self, supervisor: Supervisor, home: Home, settings: Settings) -> None:
        self._supervisor, self._home, self._schedule = supervisor, home, settings.schedule
        self._versions, self._held = Versions(home), ExitStack()
        self._heartbeat: Heartbeat | None = None
        self._running: tuple[Job, Child, float] | None = None
        self._failures: dict[Job, int] = {}  # in a row
        self._retry_at: dict[Job, float] = {}
        self._looked_at = self._built_at = 0.0
        self._suspect: str | None = None
        self._growth = Growth(home)

    def take_charge(self) -> None:
        self._heartbeat = self._held.enter_context(Heartbeat(self._home, "scheduler"))

    def close(self) -> None:
        self._held.close()

    def take_turn(self) -> None:
        """Beat, and collect the running job or start one that is due."""
        if self._heartbeat:
            self._heartbeat.beat(self._problems())
        if self._running:
            self._collect(*self._running)
        elif time.monotonic() > self._looked_at + _LOOK_SECONDS:
            self._looked_at = time.monotonic()
            if job := self.due_job():
                self._start(job)

    def due_job(self) -> Job | None:
        """The job to run now.

        Times count from what the home has on record, so what was missed while down is due.
        """
        resting = {job for job, retry_at in self._retry_at.items() if time.monotonic() < retry_at}
        is_in_charge = self._heartbeat is not None
        # First, so that no trouble with the models holds up an erasure.
        tidy_at = next_time(DAILY, max(last_tidy(self._home), self._home.created_at))
        if is_in_charge and "tidy" not in resting and tidy_at <= time.time():
            return "tidy"
        if "build" in resting:
            return None
        return "build" if self._is_damaged() or (is_in_charge and self._is_build_due()) else None

    def _is_build_due(self) -> bool:
        return self._growth.has_doubled() or next_time(self._schedule, self._last_build()) <= time.time()

    def _last_build(self) -> float:
        """The time of the last build of any kind: by hand, rejected, or one that found nothing new."""
        rejected = self._versions.last_rejected()
        names = [*self._versions.all()[-1:], *([rejected["version"]] if rejected else [])]
        return max([self._built_at, *map(time_of, names)])

    def _is_damaged(self) -> bool:
        """Whether the live version is damaged at two looks in a row.

        One that a tidy rewrites is missing for an instant.
        """
        pointer, suspect = self._versions.live(), self._suspect
        is_fine = pointer.held or is_whole(self._versions.folder(pointer.version))
        self._suspect = None if is_fine else pointer.version
        return suspect == self._suspect == pointer.version

    def _start(self, job: Job) -> None:
        if job == "build" and self._suspect:
            say(f"Model {self._suspect} is damaged; building a new one.")
        command = [sys.executable, "-P", "-m", "vicino.supervisor.jobs", job, str(self._home.path)]
        # Both jobs are safe to cut off, so Ctrl-C does not wait for them.
        child = Child(f"The {job}", command, stop_seconds=1.0, restarts=False)
        self._supervisor.start(child)
        self._running, self._suspect = (job, child, time.time()), None

    def _collect(self, job: Job, child: Child, started_at: float) -> None:
        if (status := child.status) is None:
            return
        self._supervisor.stop(child)
        self._running = None
        if status:
            failures = self._failures[job] = self._failures.get(job, 0) + 1
            pause = min(_FIRST_RETRY_SECONDS * 4 ** min(failures - 1, 10), _LONGEST_RETRY_SECONDS)
            self._retry_at[job] = time.monotonic() + pause
            say(f"{child.name} failed with status {status}, and will be tried again in {pause:.0f} s.")
            return
        self._failures.pop(job, None)
        if job == "build":
            self._built_at = started_at
            self._growth.note_build()

    def _problems(self) -> list[str]:
        problems = [
            f"The scheduled {job} failed. The output of `vicino up` says why." for job in self._failures
        ]
        if self._running and time.time() > self._running[2] + _SLOW_JOB_SECONDS:
            problems.append(f"The scheduled {self._running[0]} has been running for over a day.")
        return problems
