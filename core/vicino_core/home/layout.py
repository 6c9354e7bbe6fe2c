"""The folder that holds everything of one installation."""

import os
import stat
import time
import uuid
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from vicino_core.errors import VicinoError
from vicino_core.home.locks import InUse, Lock, locked
from vicino_core.home.migrations import MARKER, current_formats, migrate, read_marker, write_marker


@dataclass(frozen=True)
class Home:
    """An installation's folder: the paths of its parts, and its locks."""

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
        _keep_private(folder / SETTINGS_FILE)
        return home

    @classmethod
    def create(cls, path: str | os.PathLike[str]) -> Self:
        """Open the home at `path`, making it first if there is none."""
        folder = Path(path).resolve()
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with cls(folder, "").lock(Lock.HOME):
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
        """The folder of sockets, and of other things that matter only while processes run."""
        return self.path / "run"

    @property
    def redis(self) -> Path:
        """The folder that names the home's Redis, and has a private one's files. A backup leaves it out."""
        return self.path / "redis"

    def lock(
        self, lock: Lock | InUse, of: str = "", *, shared: bool = False, wait: bool = True
    ) -> AbstractContextManager[None]:
        """Hold one of the home's locks. With `wait=False`, raises BlockingIOError if another has it."""
        return locked(self.lock_path(lock, of), shared=shared, wait=wait)

    def lock_path(self, lock: Lock | InUse, of: str = "") -> Path:
        return self.path / "locks" / lock.format(of)


def _keep_private(settings_file: Path) -> None:
    """Make vicino.toml its owner's alone, since it may hold keys.

    A link or a read-only mount is left as it is.
    """
    with suppress(OSError):
        mode = settings_file.lstat().st_mode
        if stat.S_ISREG(mode) and mode & (stat.S_IRWXG | stat.S_IRWXO):
            settings_file.chmod(mode & stat.S_IRWXU)


SETTINGS_FILE = "vicino.toml"

ITEM_KNN_FILE = "tables/item_knn.parquet"
