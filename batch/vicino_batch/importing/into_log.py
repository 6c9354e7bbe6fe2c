"""An import into the log: whole or absent, and once."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing, nullcontext
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

import pyarrow as pa

from vicino_batch.importing.event_file import EventsWriter, row_groups
from vicino_batch.importing.options import ImportOptions
from vicino_batch.importing.past_imports import NAMES_FILE, PastImports
from vicino_batch.importing.reading import SourceReader
from vicino_batch.importing.rejects import REJECTS_FILE
from vicino_batch.importing.summary import ImportSummary
from vicino_batch.importing.tally import Distinct, Tally, hash_ids
from vicino_batch.user_files.scratch import temporary_folder
from vicino_core.eventlog.log import Import, Log
from vicino_core.eventlog.parquet import open_writer
from vicino_core.home import Home
from vicino_core.home.atomic import staging_folder, sweep_staging
from vicino_core.home.locks import Lock
from vicino_core.progress import Progress, silent
from vicino_core.settings import Settings
from vicino_core.settings.recipe import current_settings, keep, stated_by

# The stored labels and types mean nothing without these settings, so the home keeps them.
_KEPT = ("scale", "liked", "weights")


def import_files(
    home: Home | None,
    sources: Sequence[Any],
    items: Any,
    options: ImportOptions,
    settings: Settings,
    *,
    dry_run: bool = False,
    restart: bool = False,
    progress: Progress = silent,
) -> ImportSummary:
    """Add what the log lacks of these sources as one import. A dry run needs no home.

    With `restart`, a file that the home has read before is skipped even if it was undone or replaced since.
    """
    log, settings = (Log(home), current_settings(home, settings)) if home else (None, settings)
    with ExitStack() as stack:
        if log and not dry_run:
            # One at a time, or two imports of one file would each find it new.
            stack.enter_context(log.home.lock(Lock.IMPORT))
            sweep_staging(log.imports_folder)
            scratch = stack.enter_context(staging_folder(log.imports_folder))
        else:
            scratch = stack.enter_context(temporary_folder())
        past = PastImports(log, restart)
        reader = SourceReader(sources, items, options, settings, lambda: scratch, past, progress)
        summary = reader.summary
        summary.dry_run = dry_run
        if not any(reader.new.values()):
            return summary
        if log is None or dry_run:
            _Importing(reader, past, Import(""), None).run()
            return summary
        try:
            with log.new_import() as (manifest, folder):
                _Importing(reader, past, manifest, folder).run()
                stated = stated_by(settings)
                keep(log.home, {key: stated[key] for key in stated if key.startswith(_KEPT)})
        except _NothingNewError:
            return summary
    summary.stored, summary.import_id = True, manifest.id
    if summary.bad_rows:
        summary.rejects_file = str(log.imports_folder / manifest.id / REJECTS_FILE)
    return summary


class _NothingNewError(Exception):
    """Drops an import that turned out to hold no rows."""


class _Importing:
    """Reads everything, fills in the summary and the manifest, and writes the rows if there is a folder."""

    def __init__(
        self, reader: SourceReader, past: PastImports, manifest: Import, folder: Path | None
    ) -> None:
        self.reader, self.past, self.manifest, self.folder = reader, past, manifest, folder
        self.summary, self.tally = reader.summary, Tally()
        self.listed = Distinct()
        reader.rejects.path = folder and folder / REJECTS_FILE

    def run(self) -> None:
        reader, summary, manifest, rejects = self.reader, self.summary, self.manifest, self.reader.rejects
        self._store_events()
        event_items = cache(
            lambda: self.tally.items if self.tally.events else self.past.item_ids("events", Distinct())
        )
        self._store_items(NAMES_FILE, [self.past.without_titled(reader.names.changes())])
        self._store_items("items.parquet", reader.items(event_items))
        if self.folder and not manifest.events and not manifest.items:
            raise _NothingNewError

        summary.count(self.tally)
        summary.catalogue_rows = self.listed.count()
        summary.skipped = dict(rejects.skipped)
        summary.bad_rows, summary.bad_row_examples = rejects.count, rejects.examples
        self._measure_coverage(event_items())
        manifest.sources = [name for reading in summary.readings for name in reading.sources]
        manifest.digests = [digest for reading in summary.readings for digest in reading.digests]
        manifest.details = {"readings": [asdict(reading) for reading in summary.readings]}

    def _store_events(self) -> None:
        writer = EventsWriter(self.folder / "events.parquet") if self.folder else None
        with closing(self.reader.events(compact=False)) as batches, writer or nullcontext():
            for events in row_groups(batches):
                if writer:
                    writer.write(events)
                self.tally.add(events)
                self.manifest.events += len(events)
                self._note_arrivals(events)

    def _store_items(self, name: str, tables: Iterable[pa.Table]) -> None:
        with ExitStack() as stack:
            writer = None
            for changes in filter(len, tables):
                self.listed.add(hash_ids(changes["item_id"].combine_chunks()))
                self.summary.sample_titles = changes["title"].drop_null()[:2].to_pylist()
                self.manifest.items += len(changes)
                self._note_arrivals(changes)
                if self.folder:
                    writer = writer or stack.enter_context(open_writer(self.folder / name, "items"))
                    writer.write_table(changes)

    def _note_arrivals(self, rows: pa.Table | pa.RecordBatch) -> None:
        self.manifest.first_arrival = self.manifest.first_arrival or rows["arrival"][0].as_py()
        self.manifest.last_arrival = rows["arrival"][-1].as_py()

    def _measure_coverage(self, event_items: Distinct) -> None:
        listed = self.past.item_ids("items", self.listed)
        if listed.count() and event_items.count():
            self.summary.coverage = event_items.shared_with(listed) / event_items.count()
            if self.summary.coverage < 0.5:
                self.summary.notes.append(
                    "Most items with events are not in the catalogue. Check its id column "
                    "(--items-id-column), and that neither file lost leading zeros."
                )
