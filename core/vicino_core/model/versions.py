"""The published versions, and the pointer that says which one is live."""

from dataclasses import asdict, dataclass
from pathlib import Path

from vicino_core.durable import move_into_place, read_json, remove_folder, write_json
from vicino_core.errors import VicinoError
from vicino_core.home import Home

POINTER_FORMAT = 1


@dataclass(frozen=True)
class Pointer:
    version: str
    held: bool = False  # after a rollback: builds are stored, but do not go live
    newest_passed: str = ""  # the newest version that was ever live; only a newer one may go live by itself


class Versions:
    """Version names sort by the time of their snapshot."""

    def __init__(self, home: Home) -> None:
        self.home = home
        self._pointer_path = home.models / "live.json"

    def folder(self, version: str) -> Path:
        return self.home.models / version

    def all(self) -> list[str]:
        """Oldest first."""
        return sorted(path.name for path in self.home.models.glob("[!.]*") if path.is_dir())

    def pointer(self) -> Pointer | None:
        return (
            Pointer(**read_json(self._pointer_path, POINTER_FORMAT)) if self._pointer_path.exists() else None
        )

    def live(self) -> Pointer:
        pointer = self.pointer()
        if pointer is None:
            raise VicinoError(f"{self.home.path} has no model yet. Run `vicino build`.")
        return pointer

    def publish(self, version: str, built: Path) -> bool:
        """Take in a built version, and say whether it is live. Safe to call again."""
        with self.home.lock("models"):
            if not self.folder(version).exists():
                move_into_place(built, self.folder(version))
            pointer = self.pointer()
            if pointer is None or (not pointer.held and version > pointer.newest_passed):
                self._point(Pointer(version, newest_passed=version))
            return self.live().version == version

    def roll_back(self, version: str | None = None) -> str:
        """Hold `version`, or by default the one before the live one."""
        with self.home.lock("models"):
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
        with self.home.lock("models"):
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

    def remove(self, versions: list[str]) -> list[str]:
        """Delete these versions, except the live one. Servers that have one mapped keep its pages."""
        with self.home.lock("models"):
            live = self.live().version if versions else None
            removed = [name for name in versions if name != live and self.folder(name).exists()]
            for name in removed:
                remove_folder(self.folder(name))
            return removed

    def _point(self, pointer: Pointer) -> None:
        write_json(self._pointer_path, asdict(pointer), POINTER_FORMAT)
