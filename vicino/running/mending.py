"""Replaces a live model that has been damaged while Vicino runs."""

import sys
import time
from contextlib import suppress

from vicino.output import say
from vicino.running.supervisor import Child, Supervisor
from vicino_core.home import Home
from vicino_core.model.damage import is_whole
from vicino_core.model.files import read_manifest
from vicino_core.model.versions import Versions

_RETRY_SECONDS = 10.0


class ModelMender:
    def __init__(self, supervisor: Supervisor, home: Home) -> None:
        self._supervisor, self._home, self._versions = supervisor, home, Versions(home)
        self._suspect: str | None = None
        self._not_before = 0.0

    def check(self) -> None:
        """Act on the second sight of damage: a version that a tidy rewrites is missing for an instant."""
        pointer = self._versions.live()
        if pointer.held or time.monotonic() < self._not_before:
            return
        seen_before = self._suspect == pointer.version
        self._suspect = None if is_whole(self._versions.folder(pointer.version)) else pointer.version
        if self._suspect and seen_before:
            self._rebuild(pointer.version)

    def _rebuild(self, version: str) -> None:
        say(f"Model {version} is damaged; building a new one.")
        command = [sys.executable, "-P", "-m", "vicino", "build", "--force", "--home", str(self._home.path)]
        with suppress(ValueError, OSError):
            recipe = read_manifest(self._versions.folder(version)).recipe
            command += ["--method", recipe["method"], "--predictor", recipe["predictor"]]
        # The supervisor does its chores while it waits, and this is one of them.
        self._not_before = float("inf")
        try:
            self._supervisor.run_once(Child("The build", command))
            self._not_before = 0.0
        finally:
            self._not_before = min(self._not_before, time.monotonic() + _RETRY_SECONDS)
