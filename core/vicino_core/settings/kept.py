"""The home's record of the model settings that flags and variables gave. Later commands go on using them.

Keys are dotted: `method`, `knn.k`, `weights.hide`. What vicino.toml says is not recorded, so taking a line
out of the file takes its effect away.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

from vicino_core.home.versioned_json import read_json, write_json

KEPT_FORMAT = 1
KEPT_FOLDER = "kept"
# Not a setting, but kept like one: the name of the file that `build --neighbors` was given.
NEIGHBORS = "neighbors"
_FILE = "settings.json"


class KeptValue(NamedTuple):
    """One kept setting."""

    value: Any  # None once it is forgotten
    in_file: Any  # what vicino.toml said at the time. A later edit of that line wins.
    revision: int


@dataclass
class KeptSettings:
    """The record of kept settings.

    `revision` counts its changes, so a process can tell which came after its start.
    """

    revision: int = 0
    values: dict[str, KeptValue] = field(default_factory=dict)

    @classmethod
    def read(cls, home_path: Path) -> Self | None:
        """The home's record, or None if it has none."""
        with suppress(FileNotFoundError, NotADirectoryError):
            stored = read_json(home_path / KEPT_FOLDER / _FILE, KEPT_FORMAT)
            return cls(stored["revision"], {key: KeptValue(*row) for key, row in stored["values"].items()})
        return None

    def write(self, home_path: Path) -> None:
        write_json(home_path / KEPT_FOLDER / _FILE, asdict(self), KEPT_FORMAT)

    def in_force(self, in_file: Mapping[str, Any]) -> dict[str, Any]:
        """The values that nobody has forgotten, or replaced by editing the file."""
        return {
            key: kept.value
            for key, kept in self.values.items()
            if kept.value is not None and kept.in_file == in_file.get(key)
        }

    def changed_since(self, revision: int) -> set[str]:
        return {key for key, kept in self.values.items() if kept.revision > revision}

    def update(self, stated: Mapping[str, Any], in_file: Mapping[str, Any]) -> None:
        """Keep the `stated` values, and forget those stated as None and those whose line was edited."""
        before = self.in_force(in_file)
        edited = [key for key, kept in self.values.items() if kept.value is not None and key not in before]
        changes = dict.fromkeys(edited) | {k: value for k, value in stated.items() if value != before.get(k)}
        self.revision += bool(changes)
        self.values |= {k: KeptValue(value, in_file.get(k), self.revision) for k, value in changes.items()}
