"""The folder that holds everything of one installation."""

import os
import uuid
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from vicino_core.durable import locked, read_json, write_json
from vicino_core.errors import VicinoError

HOME_FORMAT = 1
_MARKER = "home.json"


@dataclass(frozen=True)
class Home:
    path: Path
    id: str

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> Self:
        folder = Path(path).resolve()
        if not (folder / _MARKER).exists():
            raise VicinoError(
                f"There is no Vicino home at {folder}. Run `vicino import FILE`, or pass --home."
            )
        return cls(folder, read_json(folder / _MARKER, HOME_FORMAT)["id"])

    @classmethod
    def create(cls, path: str | os.PathLike[str]) -> Self:
        """Open the home at `path`, making it first if there is none."""
        folder = Path(path).resolve()
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with locked(folder / "locks" / "home"):
            if not (folder / _MARKER).exists():
                # The folder may be the user's own, so privacy rests on the subfolders.
                for name in ("log", "models", "builds", "run"):
                    (folder / name).mkdir(mode=0o700, exist_ok=True)
                write_json(folder / _MARKER, {"id": uuid.uuid4().hex}, HOME_FORMAT)
        return cls.open(folder)

    @property
    def log(self) -> Path:
        return self.path / "log"

    @property
    def models(self) -> Path:
        return self.path / "models"

    @property
    def builds(self) -> Path:
        return self.path / "builds"

    @property
    def run(self) -> Path:
        """Sockets and other things that matter only while processes run."""
        return self.path / "run"

    def lock(self, name: str, *, shared: bool = False, wait: bool = True) -> AbstractContextManager[None]:
        return locked(self.path / "locks" / name, shared=shared, wait=wait)

    def running(self, role: str) -> AbstractContextManager[None]:
        """Each process of a role holds this for as long as it lives."""
        return self.lock(f"running-{role}", shared=True)

    def is_running(self, role: str) -> bool:
        # One asks at a time, or each would take the other for a running process.
        try:
            with self.lock("asking"), self.lock(f"running-{role}", wait=False):
                return False
        except BlockingIOError:
            return True
