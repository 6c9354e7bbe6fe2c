"""The one path from sources to the log's rows, whether they are then stored or not."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import xxhash

from vicino_batch.importing.event_rows import EventReader
from vicino_batch.importing.formats import naming_faults, open_sheets
from vicino_batch.importing.item_rows import ItemReader
from vicino_batch.importing.known_exports import as_known_export
from vicino_batch.importing.matrices import as_matrix
from vicino_batch.importing.past_imports import PastImports, content_digest, restated_flags, stated_flags
from vicino_batch.importing.product_names import ProductNames
from vicino_batch.importing.rejects import Rejects
from vicino_batch.importing.sheets import Sheet
from vicino_batch.importing.sources import File, Query, Sources
from vicino_batch.importing.summary import ImportSummary, Reading
from vicino_batch.importing.tally import Distinct
from vicino_batch.importing.typed_sources import table_sheet
from vicino_core.errors import VicinoError
from vicino_core.eventlog.schemas import Kind
from vicino_core.progress import Progress, silent
from vicino_core.settings import Settings
from vicino_core.settings.import_options import ImportOptions, flag

_THREADS_FROM_BYTES = 2**23


class SourceReader:
    """Reads the sources of one import, and notes in `summary` how. With a history, it skips what that has."""

    def __init__(
        self,
        events: Iterable[Any],
        items: Any,
        options: ImportOptions,
        settings: Settings,
        scratch: Callable[[], Path],
        past: PastImports | None = None,
        progress: Progress = silent,
        reads_all: bool = False,
    ) -> None:
        """With `reads_all`, it skips nothing that the history has."""
        self._reads_all = reads_all
        self.options, self.settings, self.scratch = options, settings, scratch
        self.past, self.progress = past, progress
        self.summary = ImportSummary()
        self.rejects = Rejects(options.skip_bad_rows)
        self.names = ProductNames()

        sources = Sources(scratch, options)
        if items is not None:
            sources.add(items, "items")
        for source in events:
            sources.add(source, "events")
        for option, found in ("query", sources.events), ("items_query", sources.items):
            if getattr(options, option) and not any(isinstance(source, Query) for source in found):
                raise VicinoError(f"{flag(option)} needs a database: its URL, or an SQLite file.")
        if sources.left_out:
            self._note(f"Left out, by their names: {', '.join(sources.left_out[:10])}.")
        self.new: dict[Kind, dict[str, File | Query | Sheet]] = {
            "events": self._new(sources.events, "events"),
            "items": self._new(sources.items, "items"),
        }

    def digest(self) -> str | None:
        """A digest of what will be read, and how. None with a query, whose rows are not known beforehand."""
        if any(isinstance(source, Query) for new in self.new.values() for source in new.values()):
            return None
        how = [([*new], stated_flags(kind, self.options, self.settings)) for kind, new in self.new.items()]
        return xxhash.xxh3_128_hexdigest(repr((how, self._reads_all)).encode())

    def events(self, compact: bool = True) -> Generator[pa.RecordBatch]:
        """The events of all the sources, in batches.

        Unless `compact`, a dictionary may list an id more than once.
        """
        count = 0
        for sheet, options, digest, report, large in self._sheets("events"):
            with naming_faults(sheet.name):
                reader = EventReader(sheet, options, self.settings, compact)
                reading = self._reading("events", sheet, reader.mapping, options, digest)
                # Parsing and converting each get a thread.
                stage = _ahead if large else _in_turn
                with (
                    closing(stage(sheet.chunks())) as chunks,
                    closing(stage(map(reader.convert, chunks))) as parts,
                ):
                    for converted in parts:
                        reading.bad_rows += converted.faults.bad_count()
                        self.rejects.add(converted.faults)
                        self.names.add(reader, converted)
                        count += len(converted.events)
                        yield converted.events
                        report(converted.faults.chunk.done)
                self._note(*reader.notes())
        self._refuse_if_empty("events", count)
        if self._reads_all:
            self.rejects.stop_if_any()  # or they would count as gone

    def items(self, event_items: Callable[[], Distinct]) -> Iterator[pa.Table]:
        """The catalogue changes of all the sources.

        `event_items` helps to choose among several id columns.
        """
        count = 0
        for sheet, options, digest, report, _ in self._sheets("items"):
            with naming_faults(sheet.name):
                reader = ItemReader(sheet, options, event_items)
                self._reading("items", sheet, reader.mapping, options, digest)
                for chunk in sheet.chunks():
                    changes, faults = reader.convert(chunk)
                    self.rejects.add(faults)
                    count += len(changes)
                    yield changes
                    report(chunk.done)
                self._note(*reader.notes())
        self._refuse_if_empty("items", count)
        self.rejects.stop_if_any()

    def _refuse_if_empty(self, kind: Kind, count: int) -> None:
        """Refuse files without any row, which are most often a failed export.

        One among others is just a quiet day.
        """
        files = [
            source.name
            for source in self.new[kind].values()
            if self._reads_all or not isinstance(source, Sheet)
        ]
        if files and not count and (self.rejects.count or not self.summary.already_imported):
            self.rejects.stop_if_any()
            skipped = "".join(f" ({rows:,} skipped: {why})" for why, rows in self.rejects.skipped.items())
            raise self.rejects.refusal(f"Found no {kind} in {', '.join(files[:3])}{skipped}")

    def _new(self, sources: list[Any], kind: Kind) -> dict[str, File | Query | Sheet]:
        """The sources to read, by digest."""
        new: dict[str, File | Query | Sheet] = {}
        flags_of = restated_flags if self.past and self.past.restart else stated_flags
        flags = flags_of(kind, self.options, self.settings)
        for position, given in enumerate(sources):
            if isinstance(given, Query):
                new[given.name] = given  # its content is not known until it is read
                continue
            name = given.name if isinstance(given, File) else f"the table of {kind}"
            with naming_faults(name):
                source = given if isinstance(given, File) else table_sheet(given, name, kind, self.options)
                digest = content_digest(source, kind, self.options) if self.past else str(position)
            if (
                self.past
                and not self._reads_all
                and (import_id := self.past.import_holding(name, digest, flags))
            ):
                self.summary.already_imported[name] = import_id
                self._note(*self.past.notes_on(name, import_id, kind))
            elif new.setdefault(digest, source) is not source:
                self._note(f"{name} is the same as {new[digest].name}, and was read once.")
        return new

    def _sheets(
        self, kind: Kind
    ) -> Iterator[tuple[Sheet, ImportOptions, str, Callable[[float], None], bool]]:
        """Each sheet, its options and digest, a function to tell the share read, and whether it is big."""
        sizes = [s.path.stat().st_size if isinstance(s, File) else 1 for s in self.new[kind].values()]
        total, before = sum(sizes), 0

        def report(start: int, size: int, share: float) -> None:
            self.progress(f"Reading {kind}", start + size * share, total)

        for (digest, source), size in zip(self.new[kind].items(), sizes, strict=True):
            report(before, size, 0)
            with naming_faults(source.name):
                sheets = open_sheets(source, kind, self.options, self.scratch)
            for sheet in sheets:
                if sheet.names:
                    options = self._options_for(sheet, kind)
                    with naming_faults(sheet.name):
                        sheet = as_known_export(
                            as_matrix(sheet, options) if kind == "events" else sheet, kind
                        )
                    is_large = size > _THREADS_FROM_BYTES or isinstance(source, Query)
                    yield sheet, options, digest, partial(report, before, size), is_large
            before += size

    def _options_for(self, sheet: Sheet, kind: Kind) -> ImportOptions:
        if self.past is None:
            return self.options
        given = self.options.model_dump(exclude_defaults=True)
        remembered = self.past.remembered_flags(sheet, kind)
        # A column that is given a new role must not keep its old one.
        taken = {value for option, value in given.items() if option.endswith("_column")} - {"none"}
        flags = {
            option: value
            for option, value in remembered.items()
            if option not in given and value not in taken
        }
        if flags:
            shown = (flag(option) + f" {value}" * (value is not True) for option, value in flags.items())
            self._note(f"Remembered from an earlier import with these columns: {' '.join(shown)}")
        return self.options.model_copy(update=flags)

    def _reading(
        self, kind: Kind, sheet: Sheet, mapping: dict[str, int], options: ImportOptions, digest: str
    ) -> Reading:
        columns = {role: sheet.names[position] for role, position in mapping.items()}
        readings = self.summary.readings
        if not readings or (kind, sheet.form, sheet.names, columns) != (
            (last := readings[-1]).kind,
            last.form,
            last.header,
            last.columns,
        ):
            readings.append(
                Reading(kind, sheet.form, sheet.names, columns, stated_flags(kind, options, self.settings))
            )
        readings[-1].sources.append(sheet.name)
        readings[-1].digests.append(digest)
        if "cp1252" in sheet.form and not options.encoding:
            self._note("Text was read as Western European. For another alphabet, give --encoding.")
        return readings[-1]

    def _note(self, *notes: str) -> None:
        self.summary.notes += [note for note in notes if note not in self.summary.notes]


def _in_turn[T](values: Iterator[T]) -> Generator[T]:
    yield from values


def _ahead[T](values: Iterator[T]) -> Generator[T]:
    """The same values, the next few being made in another thread meanwhile."""
    with ThreadPoolExecutor(1) as pool:
        coming = deque(pool.submit(next, values, None) for _ in range(2))
        while (value := coming.popleft().result()) is not None:
            coming.append(pool.submit(next, values, None))
            yield value
