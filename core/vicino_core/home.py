"""The folder that holds everything of one installation."""

import os
import time
import uuid
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from vicino_core.durable import locked
from vicino_core.errors import VicinoError
from vicino_core.migrations import MARKER, current_formats, migrate, read_marker, write_marker


@dataclass(frozen=True)
class Home:
    path: Path
    id: str
    created_at: float = 0  # Unix seconds; 0 where it is not known

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> Self:
        """The home at `path`, brought up to this release's formats."""
        folder = Path(path).resolve()
        if not (folder / MARKER).exists():
            raise VicinoError(
                f"There is no Vicino home at {folder}. Run `vicino import FILE`, or pass --home."
            )
        marker = read_marker(folder)
        home = cls(folder, marker["id"], marker.get("created_at", 0))
        migrate(home)
        # A backup lacks some of these. The folder may be the user's own, so privacy rests on them.
        for subfolder in (home.log, home.models, home.builds, home.run):
            subfolder.mkdir(mode=0o700, exist_ok=True)
        return home

    @classmethod
    def create(cls, path: str | os.PathLike[str]) -> Self:
        """Open the home at `path`, making it first if there is none."""
        folder = Path(path).resolve()
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with locked(folder / "locks" / "home"):
            if not (folder / MARKER).exists():
                write_marker(folder, {**current_formats(), "id": uuid.uuid4().hex, "created_at": time.time()})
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

    @property
    def redis(self) -> Path:
        """Which Redis the home uses, and the files of a private one. A backup leaves it out."""
        return self.path / "redis"

    def lock(self, name: str, *, shared: bool = False, wait: bool = True) -> AbstractContextManager[None]:
        return locked(self.path / "locks" / name, shared=shared, wait=wait)
