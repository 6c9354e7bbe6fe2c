"""The Parquet log: every event, catalogue change and deletion. All else is derived from it.

log/imports/<id>/ holds one import, and log/live/ what came through the streams. Each file gets
a spare beside it, and a reader that meets damage mends the file from that.
"""

import calendar
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import asdict, dataclass, field
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, Literal, TypeVar

import pyarrow as pa
import pyarrow.parquet as pq

from vicino_core.durable import check_format, move_into_place, read_json, staged, write_json
from vicino_core.errors import VicinoError
from vicino_core.events import Event
from vicino_core.folders import names_in
from vicino_core.home import Home
from vicino_core.schemas import EVENT_SCHEMA, EXPOSURE_SCHEMA, FORMAT_KEY, ITEM_SCHEMA, LOG_FORMAT
from vicino_core.spares import damaged_files, files_in, mend, staged_with_spare, unpaired_files

Kind = Literal["events", "items", "exposures"]
SCHEMAS: dict[Kind, pa.Schema] = {"events": EVENT_SCHEMA, "items": ITEM_SCHEMA, "exposures": EXPOSURE_SCHEMA}
_REPEATING_COLUMNS = {"events": ["user_id", "session_id", "item_id", "type"], "items": [], "exposures": []}
UNDONE_DAYS = 7
_MANIFEST, _UNDONE_AT = "import.json", "undone-at"
_DAMAGE = (pa.ArrowException, OSError, UnicodeDecodeError)

Content = TypeVar("Content")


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


def sortable_name() -> str:
    """A unique name that sorts by the time at which it was made."""
    seconds, nanoseconds = divmod(time.time_ns(), 10**9)
    moment = time.strftime("%Y%m%dT%H%M%S", time.gmtime(seconds))
    return f"{moment}-{nanoseconds // 1_000:06d}{uuid.uuid4().hex[:2]}"


def time_of(name: str) -> float:
    """When a `sortable_name` was made, in Unix seconds."""
    moment, _, rest = name.partition("-")
    return calendar.timegm(time.strptime(moment, "%Y%m%dT%H%M%S")) + int(rest[:6]) / 1e6


class Log:
    def __init__(self, home: Home) -> None:
        self.home = home
        self.live_folder = home.log / "live"
        self.imports_folder = home.log / "imports"
        self.undone_folder = home.log / "undone"

    def reading(self) -> AbstractContextManager[None]:
        """While this is held, files may be added, but none is removed or rewritten."""
        return self.home.lock("log", shared=True)

    def maintaining(self, *, wait: bool = True) -> AbstractContextManager[None]:
        """While this is held, only its holder removes or rewrites files. Readers go on."""
        return self.home.lock("log-maintenance", wait=wait)

    @contextmanager
    def replacing(self, *, wait: bool = True) -> Iterator[None]:
        """For removing files. It waits for the readers, and keeps new ones out."""
        with self.maintaining(wait=wait), self.home.lock("log", wait=wait):
            yield

    def rewriting(self, path: Path) -> AbstractContextManager[Path]:
        """A draft that replaces a file once nobody is reading the log. The caller is `maintaining`."""
        return staged_with_spare(path, self.home.lock("log"))

    def import_ids(self) -> list[str]:
        """Oldest first. Cheap to ask often."""
        return names_in(self.imports_folder)

    def last_import_arrival(self) -> int:
        """Of the newest import's last row; 0 without one."""
        with suppress(IndexError, OSError, VicinoError):
            return _last_arrival(self.imports_folder / self.import_ids()[-1])
        return 0

    def imports(self) -> list[Import]:
        """Oldest first."""
        with self.reading():
            return _imports_in(self.imports_folder)

    @contextmanager
    def new_import(self) -> Iterator[tuple[Import, Path]]:
        """A manifest to fill in, and a folder for `events*.parquet` and `items*.parquet`.

        The import appears, whole, when the block succeeds.
        """
        manifest = Import(sortable_name())
        with staged(self.imports_folder / manifest.id) as folder:
            folder.mkdir()
            yield manifest, folder
            write_json(folder / _MANIFEST, asdict(manifest), LOG_FORMAT)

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
        """Oldest first. An import that is neither here nor in `import_ids` has been lost."""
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
                    mend(path, _is_whole)

    def damaged_files(self) -> list[Path]:
        return [path for folder in self.folders() for path in damaged_files(folder)]

    def read(self, kind: Kind) -> pa.Table:
        with self.reading():
            return join_tables([read_file(path, kind) for path in self.files(kind)], kind)

    def tombstones(self) -> pa.Table:
        """Deletions and erasures alone, without reading the files and row groups that hold none."""
        with self.reading():
            # Reserved types start with `$`, which sorts before `%` and every other type.
            found = [read_file(path, "events", [("type", "<", "%")]) for path in self.files("events")]
        return join_tables(found, "events")


def _imports_in(folder: Path) -> list[Import]:
    return [Import(**read_json(folder / name / _MANIFEST, LOG_FORMAT)) for name in names_in(folder)]


@lru_cache(maxsize=4)
def _last_arrival(import_folder: Path) -> int:
    return int(read_json(import_folder / _MANIFEST, LOG_FORMAT)["last_arrival"])


def compact_schema(kind: Kind) -> pa.Schema:
    """The log's columns with repeating strings dictionary-encoded, which saves most of the memory."""
    coded = pa.dictionary(pa.int32(), pa.string())
    return pa.schema([c.with_type(coded) if c.name in _REPEATING_COLUMNS[kind] else c for c in SCHEMAS[kind]])


def join_tables(tables: list[pa.Table], kind: Kind) -> pa.Table:
    schema = compact_schema(kind)
    return pa.concat_tables([table.cast(schema) for table in tables or [schema.empty_table()]])


def events_in(table: pa.Table) -> list[Event]:
    plain = table.set_column(5, "timestamp", table["timestamp"].cast(pa.int64()))
    return list(map(Event._make, zip(*plain.to_pydict().values(), strict=True)))


def write_file(path: Path, rows: pa.Table, kind: Kind) -> None:
    with open_writer(path, kind) as writer:
        for batch in rows.to_batches(2**20):
            writer.write_batch(batch.cast(SCHEMAS[kind]))


def open_writer(path: Path, kind: Kind) -> pq.ParquetWriter:
    return pq.ParquetWriter(path, SCHEMAS[kind], compression="zstd", write_page_checksum=True)


def read_file(path: Path, kind: Kind, filters: list[tuple[str, str, Any]] | None = None) -> pa.Table:
    return _mending(
        path,
        lambda: pq.read_table(
            path,
            filters=filters,
            read_dictionary=None if filters else _REPEATING_COLUMNS[kind],
            page_checksum_verification=True,
            partitioning=None,
        ),
    )


def row_group_sizes(path: Path) -> list[int]:
    metadata = _mending(path, lambda: pq.read_metadata(path))
    return [metadata.row_group(number).num_rows for number in range(metadata.num_row_groups)]


def read_batches(
    path: Path, rows: int = 2**18, row_groups: list[int] | None = None, columns: list[str] | None = None
) -> Iterator[pa.Table]:
    """A file in parts, so that memory does not follow its size. Among `columns`, item ids come coded."""
    given = 0
    try:
        for batch in _batches(path, rows, row_groups, columns):
            given += 1
            yield batch
    except _DAMAGE:
        mend_file(path)
        yield from islice(_batches(path, rows, row_groups, columns), given, None)


def mend_file(path: Path) -> None:
    """Make a file and its spare whole, or refuse: going on without it could bring back what was deleted."""
    if not mend(path, _is_whole):
        raise VicinoError(
            f"The log file {path} is damaged, and has no whole spare. Put it back from a backup, "
            "or delete it and its spare to go on without its rows."
        )


def _mending(path: Path, read: Callable[[], Content]) -> Content:
    try:
        _check_footer(path)
        return read()
    except _DAMAGE:
        mend_file(path)
        return read()


def _batches(
    path: Path, rows: int, row_groups: list[int] | None = None, columns: list[str] | None = None
) -> Iterator[pa.Table]:
    _check_footer(path)
    coded = columns and ["item_id"]
    with pq.ParquetFile(
        path, read_dictionary=coded, page_checksum_verification=True, pre_buffer=False
    ) as file:
        for batch in file.iter_batches(rows, row_groups, columns):
            yield pa.Table.from_batches([batch])


def _is_whole(path: Path) -> bool:
    try:
        return sum(map(len, _batches(path, 2**16))) == pq.read_metadata(path).num_rows
    except _DAMAGE:
        return False


def _check_footer(path: Path) -> None:
    """Pages have checksums, but the footer has none."""
    metadata = pq.read_metadata(path)
    found = (metadata.metadata or {}).get(FORMAT_KEY.encode(), b"")
    if found.isdigit():
        check_format(int(found), LOG_FORMAT, path)
    names = metadata.schema.to_arrow_schema().names
    if not found.isdigit() or all(names != schema.names for schema in SCHEMAS.values()):
        raise pa.ArrowInvalid("the footer is not that of a log file")
