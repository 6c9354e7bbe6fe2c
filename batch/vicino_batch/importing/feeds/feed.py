"""What is asked of a feed, and which earlier imports are of the same source."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePath

from vicino_batch.importing.summary import Reading, readings_of
from vicino_core.errors import VicinoError
from vicino_core.eventlog.log import Import
from vicino_core.eventlog.schemas import Kind
from vicino_core.settings.sources import SOURCE_NAME

_SHRINK_SHARE, _SHRINK_ROWS = 1 / 3, 5


@dataclass(frozen=True)
class Feed:
    """How an import relates to the earlier ones of its source."""

    name: str | None = None
    replace: bool = False  # what they had, and this one lacks, goes
    allow_shrink: bool = False

    def __post_init__(self) -> None:
        if self.name is not None and not re.fullmatch(SOURCE_NAME, self.name):
            raise VicinoError("A source's name has up to 64 letters, digits, dots, dashes and underscores.")

    def earlier(self, imports: list[Import], kind: Kind, readings: list[Reading]) -> list[Import]:
        """The imports that gave this source's rows of one kind. `imports` has the undone ones too.

        A named source starts from the unnamed imports of the same path or content. An unnamed one that
        replaces goes on from those of the same file name or columns.
        """
        own = {found.id: [r for r in readings_of(found) if r.kind == kind] for found in imports}
        imports = [found for found in imports if own[found.id]]
        if self.name and (named := [found for found in imports if found.source == self.name]):
            return _with_ancestors(named, imports, kind)
        taken = {found.id for found in _with_ancestors((i for i in imports if i.source), imports, kind)}
        marks = self._marks(readings)
        alike = (found for found in imports if found.id not in taken and marks & self._marks(own[found.id]))
        return _with_ancestors(alike, imports, kind)

    def _marks(self, readings: list[Reading]) -> set[object]:
        names = [name for reading in readings for name in reading.sources]
        if self.replace and not self.name:
            return {*(PurePath(name).name for name in names), *(frozenset(r.header) for r in readings)}
        paths = (
            os.path.realpath(name)
            for name in names
            if "://" in name or os.path.exists(name.split(" query ")[0])
        )
        return {*paths, *(digest for reading in readings for digest in reading.digests)}

    def check_size(self, what: str, before: int, now: int) -> None:
        """Refuse a source that has shrunk by much, which is most often an export that broke off."""
        if (
            self.replace
            and not self.allow_shrink
            and before - now > max(_SHRINK_SHARE * before, _SHRINK_ROWS)
        ):
            raise VicinoError(
                f"The source has shrunk from {before:,} to {now:,} {what}, so nothing was changed. "
                "If that is right, give --allow-shrink."
            )


def newest_of(earlier: list[Import], kind: Kind) -> list[str]:
    """The ids from which all of these are reached. A manifest keeps them."""
    followed = {import_id for found in earlier for import_id in found.follows.get(kind, ())}
    return [found.id for found in earlier if found.id not in followed]


def _with_ancestors(some: Iterable[Import], imports: list[Import], kind: Kind) -> list[Import]:
    wanted, found = {one.id for one in some}, []
    for one in sorted(imports, key=lambda one: one.id, reverse=True):
        if one.id in wanted:
            wanted.update(one.follows.get(kind, ()))
            found.append(one)
    return found[::-1]
