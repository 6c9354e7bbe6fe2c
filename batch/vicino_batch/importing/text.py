"""Text files: their bytes as UTF-8, and their first lines."""

import codecs
import shutil
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self, TextIO

from vicino_batch.importing.sources import File
from vicino_core.errors import VicinoError

# Legacy code pages cannot be told apart from a few names, so only the commonest is a candidate.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_SAMPLE_BYTES = 2**16
_HEAD_LINES, _HEAD_CHARACTERS = 200, 2**20


@dataclass(frozen=True)
class Text:
    """A text file, as UTF-8."""

    name: str
    path: Path  # in UTF-8
    encoding: str  # of the user's file

    @classmethod
    def of(cls, file: File, encoding: str | None, scratch: Callable[[], Path]) -> Self:
        """The file as UTF-8, copied if it has another encoding."""
        if encoding is None and (sample := _sample(file.path)):
            import chardet  # slow to load, and of no use for ASCII

            encoding = chardet.detect(sample, include_encodings=_ENCODINGS)["encoding"]
        encoding = codecs.lookup(encoding or "utf-8").name
        if encoding.startswith("utf-8"):
            return cls(file.name, file.path, "utf-8")
        path = scratch() / uuid.uuid4().hex
        with file.path.open(encoding=encoding, newline="") as source, _create(path) as copy:
            shutil.copyfileobj(source, copy)
        return cls(file.name, path, encoding)

    def open(self) -> TextIO:
        return self.path.open(encoding="utf-8-sig", newline="")

    def head(self) -> list[str]:
        """The first lines, down to enough that hold something. A very long one is cut, and is the last."""
        lines: list[str] = []
        filled = characters = 0
        with self.open() as file:
            while filled < _HEAD_LINES and characters < _HEAD_CHARACTERS:
                if not (line := file.readline(_HEAD_CHARACTERS)):
                    break
                lines.append(line)
                if is_filled(line):
                    filled, characters = filled + 1, characters + len(line)
        if lines and "\0\0\0\0" in lines[0]:
            raise VicinoError(f"{self.name} is not CSV, JSON, Parquet or a workbook.")
        return lines

    def blocks(self, characters: int) -> Iterator[tuple[list[str], int, float]]:
        """Runs of lines, each with the number of its first line and the share of the file read."""
        size, first = self.path.stat().st_size, 1
        with self.open() as file:
            while lines := file.readlines(characters):
                yield lines, first, file.buffer.tell() / size
                first += len(lines)

    def holds(self, character: str) -> bool:
        return any(character.encode() in block for block in _byte_blocks(self.path))

    def form(self, layout: str) -> str:
        return layout if self.encoding == "utf-8" else f"{layout}, {self.encoding}"


def is_filled(line: str) -> bool:
    return bool(line.strip(" ,;|\t\r\n\x1a"))


def _create(path: Path) -> TextIO:
    return path.open("w", encoding="utf-8", newline="")


def _sample(path: Path) -> bytes:
    """The first block that is not all ASCII, since ASCII says nothing of the encoding."""
    return next((block for block in _byte_blocks(path) if not block.isascii()), b"")


def _byte_blocks(path: Path) -> Iterator[bytes]:
    """Blocks that end with a line, and so not within a character."""
    with path.open("rb") as file:
        yield from iter(lambda: file.read(_SAMPLE_BYTES) + file.readline(_SAMPLE_BYTES), b"")
