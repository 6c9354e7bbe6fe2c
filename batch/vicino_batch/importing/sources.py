"""From what the user named (paths, globs, folders, archives, URLs, standard input) to files and queries."""

import bz2
import glob
import gzip
import lzma
import os
import re
import sys
import uuid
import zipfile
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import IO, Any

import xxhash

from vicino_batch.user_files.databases import SERVERS, SQLITE_START, Database
from vicino_batch.user_files.s3 import download, is_s3, objects_under, size_of
from vicino_batch.user_files.scratch import Allowance
from vicino_batch.user_files.urls import Url, scheme_of
from vicino_core.errors import VicinoError
from vicino_core.eventlog.schemas import Kind
from vicino_core.settings.import_options import ImportOptions

_COMPRESSED: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh9": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_ZIP = b"PK\x03\x04"
_DEEPEST_NESTING = 3
_BLOCK_BYTES = 2**22

# In a folder or an archive, names tell the events from the catalogue and from what is neither.
_NOT_DATA = re.compile(r"(readme|licen[cs]e|changelog)\b.*|.*\.(md|pdf|html?|png|jpe?g|docx?|sh|pl|py)", re.I)
_CATALOGUE = re.compile(r"(movies|movie_titles|items|products|books|catalog(ue)?)\..*|u\.item|.*\.item", re.I)
_RATINGS = re.compile(r"ratings\..*|u\.data|.*\.inter|(mv|combined_data)_\d+\.txt", re.I)
_BESIDE_RATINGS = re.compile(
    r"(tags|links|users|genome-\w+|probe|qualifying)\..*|u\w?\.(?!data|item).*|.*\.(kg|link|user)", re.I
)


@dataclass(frozen=True)
class File:
    """A source that has become a plain local file."""

    name: str  # as the user knows it
    path: Path  # unpacked


@dataclass(frozen=True)
class Query:
    """A source in a database."""

    name: str  # without a password
    database: Database
    sql: str | None  # None for the one table that fits


@dataclass
class Sources:
    """Files, queries and in-memory tables by kind, in the order of reading."""

    scratch: Callable[[], Path]
    options: ImportOptions
    events: list[Any] = field(default_factory=list)
    items: list[Any] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    _catalogue_named: bool = False
    _allowance: Allowance = field(default_factory=Allowance)

    def add(self, source: Any, kind: Kind) -> None:
        """Add a source. Add the items first: a catalogue among the events counts only if none was named."""
        self._catalogue_named |= kind == "items"
        chosen = self.items if kind == "items" else self.events
        if not is_path(source):
            chosen.append(source)
        elif scheme_of(source) in SERVERS:
            self._add_queries(str(Url(source)), Url(source), kind)
        else:
            for file in self._files(source, kind):
                if first_bytes(file.path) == SQLITE_START:
                    self._add_queries(file.name, file.path, kind)
                else:
                    chosen.append(file)

    def _add_queries(self, name: str, database: Database, kind: Kind) -> None:
        def query(sql: str | None) -> Query:
            # The name tells two queries of one database apart.
            mark = f" query {xxhash.xxh32_hexdigest(' '.join(sql.split()).encode())}" if sql else ""
            return Query(name + mark, database, sql)

        events_sql, items_sql = self.options.query, self.options.items_query
        gives_items = kind == "items" or (items_sql and not self._catalogue_named)
        if gives_items:
            self.items.append(query(items_sql))
        if kind == "events" and (events_sql or not gives_items):
            self.events.append(query(events_sql))

    def _files(self, source: Any, kind: Kind) -> Iterator[File]:
        scheme = scheme_of(source)
        if source == "-":
            yield from self._unpack(self._copy("standard input", _blocks(sys.stdin.buffer)), kind)
        elif is_s3(source):
            yield from self._files_in_s3(source, kind)
        elif scheme in ("http", "https"):
            from vicino_batch.user_files.web import fetch  # slow to load

            yield from self._unpack(self._copy(str(url := Url(source)), fetch(url, _BLOCK_BYTES)), kind)
        elif scheme in (None, "sqlite"):
            for path in _matches(local_path(source)):
                yield from self._files_at(path, kind)
        else:
            raise VicinoError(
                f"{Url(source)}: Vicino reads URLs of postgresql, mysql, sqlite, s3, http and https."
            )

    def _files_at(self, path: Path, kind: Kind) -> Iterator[File]:
        if path.is_dir():
            inside = [p for p in path.rglob("*") if p.is_file() and _is_visible(p.relative_to(path))]
            yield from self._choose(str(path), [File(str(p), p) for p in inside], kind, 0)
        elif path.is_file():
            yield from self._unpack(File(str(path), path), kind)
        else:
            with path.open("rb") as pipe:
                yield from self._unpack(self._copy(str(path), _blocks(pipe)), kind)

    def _files_in_s3(self, url: str, kind: Kind) -> Iterator[File]:
        inside = objects_under(url)
        if inside is None:
            return self._unpack(self._download(url), kind)
        visible = [self._download(name) for name, path in inside.items() if _is_visible(path)]
        return self._choose(url, visible, kind, 0)

    def _download(self, url: str) -> File:
        file = File(url, self.scratch() / uuid.uuid4().hex)
        self._allowance.write(url, size_of(url), file.path.parent)
        download(url, file.path)
        return file

    def _choose(self, folder: str, files: list[File], kind: Kind, depth: int) -> Iterator[File]:
        def named(pattern: re.Pattern[str]) -> set[File]:
            return {file for file in files if pattern.fullmatch(PurePath(file.name).name)}

        data = set(files) - named(_NOT_DATA)
        catalogues = data & named(_CATALOGUE)
        if kind == "items":
            wanted = catalogues or data
        else:
            wanted = data - catalogues - (named(_BESIDE_RATINGS) if named(_RATINGS) else set()) or data
        if not wanted:
            raise VicinoError(f"{folder} holds no data files.")
        for file in sorted(files, key=lambda file: _natural_order(file.name)):
            if file in wanted:
                yield from self._unpack(file, kind, depth)
            elif file in catalogues and not self._catalogue_named:
                self.items.extend(self._unpack(file, "items", depth))
            elif kind == "events" and file in data and file not in catalogues:
                self.left_out.append(file.name)

    def _unpack(self, file: File, kind: Kind, depth: int = 0) -> Iterator[File]:
        if depth > _DEEPEST_NESTING:
            raise VicinoError(f"{file.name} is packed more than {_DEEPEST_NESTING} times. Unpack it first.")
        start = first_bytes(file.path)
        opener = next((opener for magic, opener in _COMPRESSED.items() if start.startswith(magic)), None)
        if not depth and (opener or start.startswith(_ZIP)):
            self._allowance.add_packed(file.path.stat().st_size)
        try:
            if opener:
                with opener(file.path) as stream:
                    unpacked = self._copy(file.name, self._unpacked(file.name, stream))
                yield from self._unpack(unpacked, kind, depth + 1)
            elif start.startswith(_ZIP) and (members := self._members(file)) is not None:
                yield from self._choose(file.name, members, kind, depth + 1)
            else:
                yield file
        except (
            EOFError,
            RuntimeError,
            gzip.BadGzipFile,
            lzma.LZMAError,
            zipfile.BadZipFile,
            zlib.error,
        ) as error:
            raise VicinoError(f"{file.name} cannot be unpacked: {error}") from None

    def _members(self, file: File) -> list[File] | None:
        """The files in a zip archive, or None if it is a workbook."""
        with zipfile.ZipFile(file.path) as archive:
            names = archive.namelist()
            if "[Content_Types].xml" in names or "mimetype" in names:
                # A workbook is unpacked in memory, by a reader that knows no limit. So it is measured first.
                for member in archive.infolist():
                    with archive.open(member) as stream:
                        deque(self._unpacked(file.name, stream), maxlen=0)
                return None
            members = []
            for name in names:
                if not name.endswith("/") and _is_visible(PurePath(name)):
                    with archive.open(name) as stream:
                        members.append(self._copy(f"{file.name}/{name}", self._unpacked(file.name, stream)))
            return members

    def _unpacked(self, name: str, stream: IO[bytes]) -> Iterator[bytes]:
        for block in _blocks(stream):
            self._allowance.unpack(name, len(block))
            yield block

    def _copy(self, name: str, blocks: Iterable[bytes]) -> File:
        path = self.scratch() / uuid.uuid4().hex
        with path.open("wb") as copy:
            for block in blocks:
                self._allowance.write(name, len(block), path.parent)
                copy.write(block)
        return File(name, path)


def _blocks(stream: IO[bytes]) -> Iterator[bytes]:
    return iter(lambda: stream.read(_BLOCK_BYTES), b"")


def is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def local_path(source: Any) -> str:
    """A path, or that of an SQLite URL. After three slashes it is absolute if that exists, or relative."""
    if scheme_of(source) != "sqlite":
        return str(os.fspath(source))
    path = source.partition("://")[2]
    return str(path if os.path.exists(path) else path.removeprefix("/"))


def first_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(8)


def _matches(pattern: str) -> list[Path]:
    pattern = os.path.expanduser(pattern)
    found = [pattern] if os.path.exists(pattern) else glob.glob(pattern, recursive=True)
    if not found:
        # It may be a database's address in a form that is not read.
        shown = re.sub(r"(?i)(password=|pwd=)\S+|(?<=:)[^:]*(?=@)", r"\1***", pattern)
        raise VicinoError(f"There is no file {shown}.")
    return [Path(name) for name in sorted(found, key=_natural_order)]


def _is_visible(path: PurePath) -> bool:
    """Whether it may be data, unlike `.DS_Store`, `__MACOSX`, Spark's `_SUCCESS` or Excel's `~$` files."""
    return not any(part.startswith((".", "_", "~$")) for part in path.parts)


def _natural_order(name: str) -> list[str]:
    """A sort key that puts part 2 before part 10.

    Order matters, since among undated rows the later one wins.
    """
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)]
