"""An import into the log: whole or absent, and once."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path
from typing import Any

import pyarrow as pa

from vicino_batch.importing.event_file import EventsWriter, row_groups
from vicino_batch.importing.feeds.changes import Changes
from vicino_batch.importing.feeds.feed import Feed
from vicino_batch.importing.past_imports import NAMES_FILE, PastImports
from vicino_batch.importing.reading import SourceReader
from vicino_batch.importing.rejects import REJECTS_FILE
from vicino_batch.importing.summary import ImportSummary
from vicino_batch.importing.tally import Distinct, Tally, hash_ids
from vicino_batch.user_files.scratch import temporary_folder
from vicino_core.errors import VicinoError
from vicino_core.eventlog.log import Import, Log
from vicino_core.eventlog.parquet import open_writer, write_file
from vicino_core.eventlog.withdrawals import WITHDRAWALS_FILE
from vicino_core.events.event import stamp_arrivals
from vicino_core.home import Home
from vicino_core.home.atomic import staging_folder, sweep_staging
from vicino_core.home.locks import Lock
from vicino_core.home.sync_records import SyncRecord, note_sync, sync_records
from vicino_core.progress import Progress, silent
from vicino_core.settings import Settings
from vicino_core.settings.import_options import ImportOptions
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
    feed: Feed | None = None,
    dry_run: bool = False,
    restart: bool = False,
    progress: Progress = silent,
) -> ImportSummary:
    """Add what the log lacks of these sources as one import. A dry run needs no home.

    With `restart`, a file that the home has read before is skipped even if it was undone or replaced since.
    With a `feed`, and from a database, only what differs from the source's earlier imports is stored.
    """
    log, settings = (Log(home), current_settings(home, settings)) if home else (None, settings)
    kinds = " and ".join(["events"] * bool(sources) + ["items"] * (items is not None))
    noted_as = feed and (feed.name or f"of {kinds} without a name")
    with ExitStack() as stack:
        if log and not dry_run:
            # One at a time, or two imports of one file would each find it new.
            stack.enter_context(log.home.lock(Lock.IMPORT))
            if noted_as:
                stack.enter_context(noting_failure(log.home, noted_as))
            sweep_staging(log.imports_folder)
            scratch = stack.enter_context(staging_folder(log.imports_folder))
        else:
            scratch = stack.enter_context(temporary_folder())
        past, replaces = PastImports(log, restart), bool(feed and feed.replace)
        reader = SourceReader(sources, items, options, settings, lambda: scratch, past, progress, replaces)
        reader.summary.dry_run = dry_run
        inputs = reader.digest()
        feed = feed or (None if inputs else Feed())
        if log is None or dry_run:
            if any(reader.new.values()):
                _Importing(reader, past, Import(""), None, feed).run()
            return reader.summary
        last = sync_records(log.home).get(noted_as) if noted_as else None
        if any(reader.new.values()) and not (restart and inputs and last and inputs == last.inputs):
            _store(log, reader, past, feed)
        if noted_as:
            note_sync(log.home, SyncRecord(noted_as, time.time(), time.time(), inputs))
    return reader.summary


@contextmanager
def noting_failure(home: Home, source: str) -> Iterator[None]:
    """Keep the cause for `vicino status`: its first line alone, since the others quote users' rows."""
    try:
        yield
    except (VicinoError, OSError) as error:
        last = sync_records(home).get(source, SyncRecord(source))
        with suppress(OSError):
            note_sync(home, replace(last, tried_at=time.time(), error=str(error).partition("\n")[0]))
        raise


def _store(log: Log, reader: SourceReader, past: PastImports, feed: Feed | None) -> None:
    with suppress(_NothingNewError):
        with log.new_import() as (manifest, folder):
            _Importing(reader, past, manifest, folder, feed).run()
            stated = stated_by(reader.settings)
            keep(log.home, {key: stated[key] for key in stated if key.startswith(_KEPT)})
        reader.summary.stored, reader.summary.import_id = True, manifest.id
        if reader.summary.bad_rows:
            reader.summary.rejects_file = str(log.imports_folder / manifest.id / REJECTS_FILE)


class _NothingNewError(Exception):
    """Drops an import that turned out to hold no rows."""


class _Importing:
    """Reads everything, fills in the summary and the manifest, and writes the rows if there is a folder."""

    def __init__(
        self,
        reader: SourceReader,
        past: PastImports,
        manifest: Import,
        folder: Path | None,
        feed: Feed | None,
    ) -> None:
        self.reader, self.past, self.manifest, self.folder = reader, past, manifest, folder
        self.summary, self.tally = reader.summary, Tally()
        self.listed = Distinct()
        self.changes = None
        if feed and past.log:
            self.changes = Changes(past.log, feed, reader.summary, manifest, bool(reader.new["items"]))
        reader.rejects.path = folder and folder / REJECTS_FILE

    def run(self) -> None:
        reader, summary, manifest, rejects = self.reader, self.summary, self.manifest, self.reader.rejects
        self._store_events()
        event_items = cache(
            lambda: self.tally.items if self.tally.events else self.past.item_ids("events", Distinct())
        )
        names = self.past.without_titled(reader.names.changes())
        self._list(names)
        self._store_items(NAMES_FILE, self.changes.names(names) if self.changes else [names])
        items = map(self._list, reader.items(event_items))
        self._store_items("items.parquet", self.changes.items(items) if self.changes else items)
        if self.changes and len(withdrawals := self.changes.withdrawals):
            manifest.withdrawn, manifest.last_arrival = len(withdrawals), stamp_arrivals(1)
            manifest.first_arrival = manifest.first_arrival or manifest.last_arrival
            if self.folder:
                write_file(self.folder / WITHDRAWALS_FILE, withdrawals, "withdrawals")

        summary.count(self.tally)
        summary.catalogue_rows = self.listed.count()
        summary.skipped = dict(rejects.skipped)
        summary.bad_rows, summary.bad_row_examples = rejects.count, rejects.examples
        self._measure_coverage(event_items())
        manifest.sources = [name for reading in summary.readings for name in reading.sources]
        manifest.digests = [digest for reading in summary.readings for digest in reading.digests]
        manifest.details = {"readings": [asdict(reading) for reading in summary.readings]}
        if self.folder and not (manifest.events or manifest.items or manifest.withdrawn):
            raise _NothingNewError

    def _store_events(self) -> None:
        writer = EventsWriter(self.folder / "events.parquet") if self.folder else None
        with closing(self.reader.events(compact=False)) as batches, writer or nullcontext():
            read = map(self._count, row_groups(batches))
            for events in row_groups(self.changes.events(read)) if self.changes else read:
                if writer:
                    writer.write(events)
                self.manifest.events += len(events)
                self._note_arrivals(events)

    def _count(self, events: pa.RecordBatch) -> pa.RecordBatch:
        self.tally.add(events)
        return events

    def _list(self, changes: pa.Table) -> pa.Table:
        if len(changes):
            self.listed.add(hash_ids(changes["item_id"].combine_chunks()))
            self.summary.sample_titles = changes["title"].drop_null()[:2].to_pylist()
        return changes

    def _store_items(self, name: str, tables: Iterable[pa.Table]) -> None:
        with ExitStack() as stack:
            writer = None
            for changes in filter(len, tables):
                self.manifest.items += len(changes)
                self._note_arrivals(changes)
                if self.folder:
                    writer = writer or stack.enter_context(open_writer(self.folder / name, "items"))
                    writer.write_table(changes)

    def _note_arrivals(self, rows: pa.Table | pa.RecordBatch) -> None:
        self.manifest.first_arrival = self.manifest.first_arrival or rows["arrival"][0].as_py()
        self.manifest.last_arrival = max(self.manifest.last_arrival, rows["arrival"][-1].as_py())

    def _measure_coverage(self, event_items: Distinct) -> None:
        listed = self.past.item_ids("items", self.listed)
        if listed.count() and event_items.count():
            self.summary.coverage = event_items.shared_with(listed) / event_items.count()
            if self.summary.coverage < 0.5:
                self.summary.notes.append(
                    "Most items with events are not in the catalogue. Check its id column "
                    "(--items-id-column), and that neither file lost leading zeros."
                )
