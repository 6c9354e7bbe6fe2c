"""The Parquet log: every event, catalogue change and deletion. All else is derived from it.

log/imports/<id>/ holds one import, and log/live/ what came through the streams. Each file gets
a spare beside it, and a reader that meets damage mends the file from that.
"""

import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import asdict, dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import pyarrow as pa

from vicino_core.errors import VicinoError
from vicino_core.eventlog.log_links import RESERVED_ROWS
from vicino_core.eventlog.parquet import is_readable, read_file, write_file
from vicino_core.eventlog.schemas import Kind, join_tables
from vicino_core.eventlog.spares import damaged_files, files_in, mend, staged_with_spare, unpaired_files
from vicino_core.eventlog.withdrawals import IMPORTS_FOLDER, standing_rows
from vicino_core.events.event import MERGE
from vicino_core.events.links import is_among
from vicino_core.home import Home
from vicino_core.home.atomic import move_into_place, staging_folder
from vicino_core.home.listing import names_in
from vicino_core.home.locks import Lock
from vicino_core.home.sortable_names import sortable_name
from vicino_core.home.versioned_json import read_json, write_json

UNDONE_DAYS = 7
_MANIFEST_FORMAT = 1
_MANIFEST, _UNDONE_AT = "import.json", "undone-at"


@dataclass
class Import:
    """The manifest of one import. Its rows have arrivals from `first_arrival` to `last_arrival`."""

    id: str
    sources: list[str] = field(default_factory=list)
    digests: list[str] = field(default_factory=list)  # of the content, to know a file that comes again
    events: int = 0
    items: int = 0
    first_arrival: int = 0
    last_arrival: int = 0
    details: dict[str, Any] = field(default_factory=dict)
    source: str | None = None  # the name of the source that it was synced from
    follows: dict[str, list[str]] = field(default_factory=dict)  # by kind, the source's imports just before
    withdrawn: int = 0  # how many events of the earlier ones it takes back


class Log:
    """A home's log: its imports, its live files, and the locks under which they are read and changed."""

    def __init__(self, home: Home) -> None:
        self.home = home
        self.live_folder = home.log / "live"
        self.imports_folder = home.log / IMPORTS_FOLDER
        self.undone_folder = home.log / "undone"

    def reading(self) -> AbstractContextManager[None]:
        """Hold the log for reading: files may be added meanwhile, but none is removed or rewritten."""
        return self.home.lock(Lock.LOG, shared=True)

    def maintaining(self, *, wait: bool = True) -> AbstractContextManager[None]:
        """Hold the sole right to remove or rewrite files. Readers go on."""
        return self.home.lock(Lock.LOG_MAINTENANCE, wait=wait)

    @contextmanager
    def replacing(self, *, wait: bool = True) -> Iterator[None]:
        """Hold the log alone, to remove files. It waits for the readers, and keeps new ones out."""
        with self.maintaining(wait=wait), self.home.lock(Lock.LOG, wait=wait):
            yield

    def rewriting(self, path: Path) -> AbstractContextManager[Path]:
        """A draft that replaces a file once nobody is reading the log. The caller is `maintaining`."""
        return staged_with_spare(path, self.home.lock(Lock.LOG))

    def import_ids(self) -> list[str]:
        """The ids of the imports, oldest first. Cheap to ask often."""
        return names_in(self.imports_folder)

    def last_import_arrival(self) -> int:
        """The arrival of the newest import's last row, or 0."""
        with suppress(IndexError, OSError, VicinoError):
            return _last_arrival(self.imports_folder / self.import_ids()[-1])
        return 0

    def imports(self) -> list[Import]:
        """The manifests of the imports, oldest first."""
        with self.reading():
            return _imports_in(self.imports_folder)

    @contextmanager
    def new_import(self) -> Iterator[tuple[Import, Path]]:
        """A manifest to fill in, and a folder for its Parquet files.

        The import appears, whole, when the block succeeds. One that withdraws rows waits for the readers.
        """
        manifest = Import(sortable_name())
        with staging_folder(self.imports_folder) as scratch:
            (folder := scratch / manifest.id).mkdir()
            yield manifest, folder
            write_json(folder / _MANIFEST, asdict(manifest), _MANIFEST_FORMAT)
            with self.replacing() if manifest.withdrawn else nullcontext():
                move_into_place(folder, self.imports_folder / manifest.id)

    def undo_import(self, import_id: str) -> None:
        """Set an import aside. Its rows stay for `UNDONE_DAYS`, and its manifest for good."""
        with self.replacing():
            self.undone_folder.mkdir(0o700, exist_ok=True)
            (self.imports_folder / import_id / _UNDONE_AT).touch(0o600)
            move_into_place(self.imports_folder / import_id, self.undone_folder / import_id)

    def redo_import(self, import_id: str) -> None:
        """Put an undone import back, with its id and its arrivals."""
        with self.replacing():
            self.check_can_redo(import_id)
            move_into_place(self.undone_folder / import_id, self.imports_folder / import_id)

    def undone_ids(self) -> list[str]:
        """The ids of the undone imports, oldest first. One that is not in `import_ids` either is lost."""
        return names_in(self.undone_folder)

    def undone_imports(self) -> list[Import]:
        with self.reading():
            return _imports_in(self.undone_folder)

    def can_redo(self, import_id: str) -> bool:
        return (self.undone_folder / import_id / _UNDONE_AT).exists()

    def check_can_redo(self, import_id: str) -> None:
        if not self.can_redo(import_id):
            raise VicinoError(f"Import {import_id} was undone over {UNDONE_DAYS} days ago, and is gone.")

    def expire_undone(self) -> None:
        """Delete the rows of the imports that were undone over `UNDONE_DAYS` ago."""
        with self.replacing():
            for import_id in self.undone_ids():
                folder = self.undone_folder / import_id
                mark = folder / _UNDONE_AT
                if not mark.exists() or time.time() - mark.stat().st_mtime > UNDONE_DAYS * 86_400:
                    # The mark goes first, so that a kill never leaves half an import to put back.
                    for path in [mark, *folder.iterdir()]:
                        if path.name != _MANIFEST and not path.is_dir():
                            path.unlink(missing_ok=True)

    def append(self, kind: Kind, rows: pa.Table) -> None:
        with staged_with_spare(self.live_folder / f"{kind}-{sortable_name()}.parquet") as path:
            write_file(path, rows, kind)

    def import_files(self, kind: Kind, import_id: str = "[!.]*") -> list[Path]:
        return files_in(self.imports_folder, f"{import_id}/{kind}*")

    def live_files(self, kind: Kind) -> list[Path]:
        return files_in(self.live_folder, f"{kind}*")

    def undone_files(self, kind: Kind) -> list[Path]:
        return files_in(self.undone_folder, f"[!.]*/{kind}*")

    def files(self, kind: Kind) -> list[Path]:
        return self.import_files(kind) + self.live_files(kind)

    def folders(self) -> list[Path]:
        imports = [self.imports_folder / name for name in self.import_ids()]
        return [self.live_folder, *imports, *(self.undone_folder / name for name in self.undone_ids())]

    def pair_files(self, folders: Iterable[Path] | None = None) -> None:
        """Give a spare to each file that has none, and bring back a file of which only the spare is left."""
        with self.reading():
            for folder in self.folders() if folders is None else folders:
                for path in set(unpaired_files(folder)) - set(damaged_files(folder)):
                    mend(path, is_readable)

    def damaged_files(self) -> list[Path]:
        return [path for folder in self.folders() for path in damaged_files(folder)]

    def read(self, kind: Kind) -> pa.Table:
        with self.reading():
            paths = self.files(kind)
            return join_tables(
                [standing_rows(p) if kind == "events" else read_file(p, kind) for p in paths], kind
            )

    def tombstones(self) -> pa.Table:
        """Deletions and erasures alone."""
        reserved = self.reserved()
        return reserved.filter(~is_among(reserved["type"], [MERGE]))

    def reserved(self) -> pa.Table:
        """Tombstones and merges, without reading the files and row groups that hold none."""
        with self.reading():
            found = [read_file(path, "events", RESERVED_ROWS) for path in self.files("events")]
        return join_tables(found, "events")


def _imports_in(folder: Path) -> list[Import]:
    return [Import(**read_json(folder / name / _MANIFEST, _MANIFEST_FORMAT)) for name in names_in(folder)]


@lru_cache(maxsize=4)
def _last_arrival(import_folder: Path) -> int:
    return int(read_json(import_folder / _MANIFEST, _MANIFEST_FORMAT)["last_arrival"])
