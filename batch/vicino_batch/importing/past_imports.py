"""What a home knows from its imports: which files it has, how they were read, and their items."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from vicino_batch.importing.column_names import USUAL_NAMES, plain_name
from vicino_batch.importing.sheets import Sheet
from vicino_batch.importing.sources import File
from vicino_batch.importing.summary import Reading, readings_of
from vicino_batch.importing.tally import Distinct, hash_ids
from vicino_core.errors import VicinoError
from vicino_core.eventlog.log import Import, Log
from vicino_core.eventlog.parquet import read_batches
from vicino_core.eventlog.schemas import Kind
from vicino_core.eventlog.withdrawals import standing_batches
from vicino_core.settings import Settings
from vicino_core.settings.declarations import BUILT_IN_WEIGHTS
from vicino_core.settings.import_options import ImportOptions, flag
from vicino_core.settings.recipe import stated_by

NAMES_FILE = "items-from-events.parquet"
_REMEMBERED: dict[Kind, tuple[str, ...]] = {
    "events": (*USUAL_NAMES["events"], "event_type", "unrated", "date_format", "exact_ids"),
    "items": (*USUAL_NAMES["items"], "exact_ids"),
}
# These act before the columns are known, so there is nothing to remember them by.
_OPENING: dict[Kind, tuple[str, ...]] = {
    "events": ("layout", "no_header", "delimiter", "encoding"),
    "items": ("items_no_header", "encoding"),
}


def content_digest(source: File | Sheet, kind: Kind, options: ImportOptions) -> str:
    """A digest of a source's content, by which it is known when it comes again."""
    digest = xxhash.xxh3_128(f"{kind} {options.items_sheet if kind == 'items' else options.sheet}".encode())
    if isinstance(source, File):
        with source.path.open("rb") as file:
            while block := file.read(2**20):
                digest.update(block)
        return digest.hexdigest()
    digest.update(repr(source.names).encode())
    for chunk in source.chunks():
        for position in range(len(source.names)):
            digest.update(hash_ids(chunk.array(position).cast(pa.string()).fill_null("")).data)
    return digest.hexdigest()


def stated_flags(kind: Kind, options: ImportOptions, settings: Settings) -> dict[str, Any]:
    """What the user said that bears on the rows of this kind."""
    flags = options.model_dump(include={*_REMEMBERED[kind], *_OPENING[kind]}, exclude_defaults=True)
    if kind == "events" and settings.scale:
        flags["scale"] = list(settings.labels or settings.scale)
    if kind == "events" and (types := settings.weights.keys() - BUILT_IN_WEIGHTS):
        flags["weights"] = sorted(types)
    return flags


def restated_flags(kind: Kind, options: ImportOptions, settings: Settings) -> dict[str, Any]:
    """The flags of the command line alone, since the home's recipe may have changed since its first run."""
    flags, stated = stated_flags(kind, options, settings), stated_by(settings)
    flags["weights"] = [
        name for name in flags.get("weights", ()) if stated.get(f"weights.{name}") is not None
    ]
    return {option: value for option, value in flags.items() if option != "scale" or stated.get("scale")}


class PastImports:
    """The files that a home has read, and how. On a `restart` of `up`, undone and replaced ones count too."""

    def __init__(self, log: Log | None, restart: bool = False) -> None:
        self.log, self.restart = log, restart
        self._readings = _readings_of(log.imports() if log else [])
        undone = _readings_of(log.undone_imports() if log and restart else [])
        self._undone_ids = {import_id for import_id, _ in undone}
        # Catalogues replace each other's values, so going back to an older one is a change.
        self._latest = max((import_id for import_id, r in self._readings if r.kind == "items"), default=None)
        self._by_digest: dict[str, list[tuple[str, Reading]]] = defaultdict(list)
        for import_id, reading in reversed([*undone, *self._readings]):
            if restart or reading.kind == "events" or import_id == self._latest:
                for digest in reading.digests:
                    self._by_digest[digest].append((import_id, reading))

    def import_holding(self, name: str, digest: str, flags: dict[str, Any]) -> str | None:
        """The import that has this content. Refuses flags that would read it another way."""
        differing = {
            import_id: [
                flag(option) for option, value in flags.items() if not _agrees(reading, option, value)
            ]
            for import_id, reading in self._by_digest.get(digest, [])
        }
        if same := [import_id for import_id, changed in differing.items() if not changed]:
            return same[0]
        for import_id, changed in differing.items():
            if import_id not in self._undone_ids:
                raise VicinoError(
                    f"{name} is in import {import_id}, which was read with another {' and '.join(changed)}. "
                    f"To read it again, first run `vicino import --undo {import_id}`."
                )
        return None

    def notes_on(self, name: str, import_id: str, kind: Kind) -> Iterator[str]:
        """What a user may not expect of a file that is skipped because this import has it."""
        again = f"`vicino import {'--items ' * (kind == 'items')}{name}`"
        if import_id in self._undone_ids:
            yield f"{name} stays out, since its import {import_id} was undone. {again} reads it again."
        elif kind == "items" and import_id != self._latest:
            yield f"A newer catalogue has been imported since {name}. {again} applies the older one again."

    def remembered_flags(self, sheet: Sheet, kind: Kind) -> dict[str, Any]:
        """The flags of the newest import that had these columns."""
        for _, reading in reversed(self._readings):
            if reading.kind == kind and sorted(reading.header) == sorted(sheet.names):
                flags = {
                    option: value for option, value in reading.flags.items() if option in _REMEMBERED[kind]
                }
                # A column given by its number may have moved.
                return flags | {
                    role: name for role, name in reading.columns.items() if role in flags and name
                }
        return {}

    def item_ids(self, kind: Kind, distinct: Distinct) -> Distinct:
        """Add the items of the log's events, or of its catalogue, to `distinct`."""
        if self.log:
            with self.log.reading():
                for ids in _columns(self.log.files(kind), ["item_id"]):
                    distinct.add(hash_ids(pc.unique(ids[0]).cast(pa.string())))
        return distinct

    def without_titled(self, names: pa.Table) -> pa.Table:
        """The names from events, without those of items that any import's catalogue has given a title."""
        if self.log and len(names):
            with self.log.reading():
                files = [path for path in self.log.files("items") if path.name != NAMES_FILE]
                for batch in _columns(files, ["item_id", "title"]):
                    titled = batch["item_id"].filter(batch["title"].is_valid()).cast(pa.string())
                    names = names.filter(pc.invert(pc.is_in(names["item_id"], titled)))
        return names


def _readings_of(imports: list[Import]) -> list[tuple[str, Reading]]:
    return [(found.id, reading) for found in imports for reading in readings_of(found)]


def _agrees(reading: Reading, option: str, value: Any) -> bool:
    if reading.flags.get(option) == value or (
        option == "weights" and {*value} <= {*reading.flags.get(option, ())}
    ):
        return True
    if option.endswith("_column"):
        name = reading.columns.get(option)
        same = ["none"] if name is None else [plain_name(name), str(reading.header.index(name) + 1)]
        return plain_name(value) in same
    if option == "weights" or (option == "scale" and not isinstance(value[0], str)):
        return not reading.bad_rows  # they decide which rows are bad, and change no other
    return option == "scale" and option not in reading.flags


def _columns(paths: list[Path], names: list[str]) -> Iterable[pa.RecordBatch]:
    for path in paths:
        read = standing_batches if path.name.startswith("events") else read_batches
        for rows in read(path, 2**20, columns=names):
            yield from rows.to_batches()
