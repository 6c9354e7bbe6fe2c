"""Reduces one import of a source to what differs from its earlier ones."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from vicino_batch.importing.feeds.event_changes import EventChanges
from vicino_batch.importing.feeds.feed import Feed, newest_of
from vicino_batch.importing.feeds.item_changes import ItemChanges, drops
from vicino_batch.importing.past_imports import NAMES_FILE
from vicino_batch.importing.summary import ImportSummary
from vicino_core.catalogue.changes import UPDATE
from vicino_core.eventlog.log import Import, Log
from vicino_core.eventlog.parquet import read_batches, read_file
from vicino_core.eventlog.schemas import SCHEMAS, Kind, join_tables
from vicino_core.eventlog.withdrawals import standing_batches
from vicino_core.events.links import is_among

# A catalogue that has this share of the imported events' items is taken to be all that is on offer.
_COMPLETE = 0.5


class Changes:
    """Takes rows as they are read, and gives those to store. It notes the counts in `summary`."""

    def __init__(
        self, log: Log, feed: Feed, summary: ImportSummary, manifest: Import, has_catalogue: bool
    ) -> None:
        self._has_catalogue = has_catalogue
        self._log, self._feed, self._summary, self._manifest = log, feed, summary, manifest
        self._imports = [*log.imports(), *log.undone_imports()]
        self._earlier: dict[Kind, list[Import]] = {}
        self._event_items: list[pa.Array] = []
        self.withdrawals = SCHEMAS["withdrawals"].empty_table()
        manifest.source = summary.source = feed.name

    def events(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        changes, added = None, 0
        for events in batches:
            if changes is None:
                with self._log.reading():
                    changes = EventChanges(self._files("events", "events"), self._log.tombstones())
            yield (events := changes.new_among(events))
            added += len(events)
            if len(events) and self._has_catalogue:
                self._event_items.append(pc.unique(events["item_id"].dictionary))
        if changes and self._feed.replace:
            self._feed.check_size("events", *changes.sizes())
            self.withdrawals = changes.withdrawals()
        if changes:
            self._summary.changes |= {"events_added": added, "events_removed": len(self.withdrawals)}

    def names(self, rows: pa.Table) -> Iterator[pa.Table]:
        """Of the titles among the events, those that are new. They list no item, and drop none."""
        if len(rows):
            changes = ItemChanges(self._held("events", names=True), rows, replace=False)
            yield from (changes.entering(UPDATE), changes.updates())

    def items(self, tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
        if not len(rows := join_tables(list(tables), "items")):
            return
        changes = ItemChanges(self._held("items", names=False), rows, self._feed.replace)
        self._feed.check_size("items", *changes.sizes())
        unlisted = self._never_listed(rows["item_id"].unique()) if self._feed.replace else []
        entering, updates = changes.entering(), changes.updates()
        counts = {
            "items_added": len(entering),
            "items_changed": len(updates),
            "items_removed": len(changes.gone),
        }
        self._summary.changes |= counts
        if unlisted:
            self._summary.changes["items_with_events_hidden"] = len(unlisted)
            self._summary.notes.append(
                f"The catalogue lacks {len(unlisted):,} of the items with events, such as {unlisted[0]!r}. "
                "They stay out of the lists until it has them."
            )
        yield from (entering, updates, drops([*changes.gone, *unlisted]))

    def _never_listed(self, listed: pa.Array) -> list[str]:
        """The items of imported events that no catalogue has had, such as products sold out long ago."""
        with self._log.reading():
            paths = self._log.import_files("events")
            held = (
                rows["item_id"] for path in paths for rows in standing_batches(path, 2**20, None, ["item_id"])
            )
            distinct = [*self._event_items, *(pc.unique(ids).cast(pa.string()) for ids in held)]
            item_ids = pa.chunked_array(distinct, pa.string()).unique()
            lacking = item_ids.filter(~is_among(item_ids, listed))
            if len(lacking) > (1 - _COMPLETE) * len(item_ids):
                return []
            for path in self._log.files("items"):
                for rows in read_batches(path, columns=["item_id"]) if path.name != NAMES_FILE else ():
                    lacking = lacking.filter(~is_among(lacking, rows["item_id"].unique().cast(pa.string())))
        return sorted(lacking.to_pylist())

    def _held(self, given_as: Kind, names: bool) -> pa.Table:
        with self._log.reading():
            paths = [path for path in self._files(given_as, "items") if (path.name == NAMES_FILE) == names]
            return join_tables([read_file(path, "items") for path in paths], "items")

    def _files(self, given_as: Kind, kind: Kind) -> list[Path]:
        """The files of one `kind`, in the imports that gave the source's events or its catalogue."""
        if given_as not in self._earlier:
            readings = [reading for reading in self._summary.readings if reading.kind == given_as]
            earlier = self._earlier[given_as] = self._feed.earlier(self._imports, given_as, readings)
            self._manifest.follows[given_as] = newest_of(earlier, given_as)
            if self._feed.replace and not earlier and self._imports:
                self._summary.notes.append(
                    f"No earlier import has {given_as} of this source, so none were replaced."
                )
        return [path for found in self._earlier[given_as] for path in self._log.import_files(kind, found.id)]
