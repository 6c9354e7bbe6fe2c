"""The published versions, and the pointer that says which one is live."""

from contextlib import AbstractContextManager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from vicino_core.errors import VicinoError
from vicino_core.home import Home
from vicino_core.home.atomic import move_into_place, remove_folder, staging_folder
from vicino_core.home.locks import InUse, Lock
from vicino_core.home.versioned_json import read_json, write_json
from vicino_core.models.loading import read_manifest
from vicino_core.models.model import Manifest
from vicino_core.settings import load_settings

POINTER_FORMAT = 1
_NEXT = ".next-"


@dataclass(frozen=True)
class Pointer:
    """Which version is live. It is stored as models/live.json."""

    version: str
    held: bool = False  # after a rollback: builds are stored, but do not go live
    newest_passed: str = ""  # the newest version that was ever live; only a newer one may go live by itself


class Versions:
    """A home's stored model versions, and the pointer to the live one.

    Names sort by their snapshot's time.
    """

    def __init__(self, home: Home) -> None:
        self.home = home
        self._pointer_path = home.models / "live.json"
        self._rewritten_path = home.models / "rewritten.json"

    def folder(self, version: str) -> Path:
        return self.home.models / version

    def all(self) -> list[str]:
        """The names of the stored versions, oldest first."""
        return sorted(path.name for path in self.home.models.glob("[!.]*") if path.is_dir())

    def pointer(self) -> Pointer | None:
        return (
            Pointer(**read_json(self._pointer_path, POINTER_FORMAT)) if self._pointer_path.exists() else None
        )

    def live(self) -> Pointer:
        """The pointer. Refuses a home that has no model yet."""
        pointer = self.pointer()
        if pointer is None:
            raise VicinoError(f"{self.home.path} has no model yet. Run `vicino build`.")
        return pointer

    def publish(self, version: str, built: Path) -> bool:
        """Take in a built version, and say whether it is live. Safe to call again."""
        with self.home.lock(Lock.MODELS):
            if not self.folder(version).exists():
                move_into_place(built, self.folder(version))
            pointer = self.pointer()
            if pointer is None or (not pointer.held and version > pointer.newest_passed):
                self._point(Pointer(version, newest_passed=version))
            return self.live().version == version

    def roll_back(self, version: str | None = None) -> str:
        """Hold `version`, or by default the one before the live one."""
        with self.home.lock(Lock.MODELS):
            pointer, stored = self.live(), self.all()
            if version is None:
                version = max((name for name in stored if name < pointer.version), default=None)
                if version is None:
                    raise VicinoError(f"There is no version before {pointer.version} to go back to.")
            elif version not in stored:
                raise VicinoError(f"There is no version {version}. `vicino models` lists them.")
            self._point(Pointer(version, held=True, newest_passed=pointer.newest_passed))
            return version

    def release(self) -> str:
        """End a hold. A version built since goes live, and those that were rolled back do not."""
        with self.home.lock(Lock.MODELS):
            pointer, newest = self.live(), self.all()[-1]
            version = newest if newest > pointer.newest_passed else pointer.version
            self._point(Pointer(version, newest_passed=max(version, pointer.newest_passed)))
            return version

    def reject(self, version: str, reason: str) -> None:
        write_json(self.home.models / "rejected.json", {"version": version, "reason": reason}, POINTER_FORMAT)

    def last_rejected(self) -> dict[str, str] | None:
        """The version and reason of the newest build, if that was rejected."""
        path = self.home.models / "rejected.json"
        rejected = read_json(path, POINTER_FORMAT) if path.exists() else None
        return rejected if rejected and rejected["version"] > max(self.all(), default="") else None

    def pinning(self, version: str) -> AbstractContextManager[None]:
        """Hold a version, so that it is not removed."""
        return self.home.lock(InUse.PINNED, version, shared=True)

    def is_pinned(self, version: str) -> bool:
        """Whether an experiment needs it: one that a server runs, or one that waits in the settings."""
        try:
            if self.home.lock_path(InUse.PINNED, version).exists():
                with self.home.lock(InUse.PINNED, version, wait=False):
                    pass
            experiment = load_settings(self.home.path).experiment
        except BlockingIOError, VicinoError:
            # Settings that cannot be read may name it too.
            return True
        return experiment is not None and version in experiment.versions

    def remove(self, versions: list[str]) -> list[str]:
        """Delete these versions, except the live and pinned ones. Servers keep the pages they mapped."""
        with self.home.lock(Lock.MODELS):
            live = self.live().version if versions else None
            removed = [name for name in versions if name != live and self.folder(name).exists()]
            removed = [name for name in removed if not self.is_pinned(name)]
            for name in removed:
                remove_folder(self.folder(name))
            return removed

    def nearest_to(self, version: str) -> list[str]:
        """The others, in the order in which they would stand in for it: back in time, and then forward."""
        stored = self.all()
        return [name for name in reversed(stored) if name < version] + [n for n in stored if n > version]

    def rewrite(self, version: str, built: Path) -> None:
        """Replace a version by one without erased users, under the same name.

        Nothing else ever changes one.
        """
        with self.home.lock(Lock.MODELS):
            if self.folder(version).exists():
                move_into_place(built, self.home.models / f"{_NEXT}{version}")
        self.finish_rewrites()

    def finish_rewrites(self) -> None:
        """Swap in the rewritten versions. That takes two renames, so a crash may leave it to do."""
        with self.home.lock(Lock.MODELS):
            for rewritten in self.home.models.glob(f"{_NEXT}*"):
                folder = self.folder(rewritten.name.removeprefix(_NEXT))
                with staging_folder(self.home.models) as scratch:
                    with suppress(FileNotFoundError):
                        folder.rename(scratch / "old")
                    rewritten.rename(folder)
                    write_json(self._rewritten_path, {}, POINTER_FORMAT)

    def rewritten_at(self) -> int:
        """When versions were last rewritten. Servers then load again, and so let go of the old files."""
        return self._rewritten_path.stat().st_mtime_ns if self._rewritten_path.exists() else 0

    def _point(self, pointer: Pointer) -> None:
        write_json(self._pointer_path, asdict(pointer), POINTER_FORMAT)


def live_manifest(versions: Versions) -> Manifest | None:
    """The live version's manifest, or None if there is none or it cannot be read."""
    with suppress(ValueError, OSError):
        return read_manifest(versions.folder(versions.live().version))
    return None


def newest_manifest(versions: Versions) -> Manifest:
    """The newest version's manifest, live or not. Raises IndexError if there is none."""
    return read_manifest(versions.folder(versions.all()[-1]))
