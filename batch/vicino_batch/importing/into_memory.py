"""Sources read into memory, for the library and for evaluation."""

import warnings
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Any

import pyarrow as pa

from vicino_batch.importing.event_rows import NOT_RATED
from vicino_batch.importing.reading import SourceReader
from vicino_batch.importing.sources import is_path
from vicino_batch.importing.tally import Distinct, hash_ids
from vicino_batch.user_files.scratch import temporary_folder
from vicino_core.events.columns import COMPACT_EVENT_SCHEMA
from vicino_core.settings import Settings
from vicino_core.settings.import_options import ImportOptions


def read_tables(
    events: Any, items: Any, options: ImportOptions, settings: Settings
) -> tuple[pa.Table, pa.Table]:
    """The events and the catalogue changes that an import of these sources would store."""
    several = isinstance(events, list | tuple) and all(is_path(s) or hasattr(s, "columns") for s in events)
    with ExitStack() as stack:

        @cache
        def scratch() -> Path:
            return stack.enter_context(temporary_folder())

        @cache
        def event_items() -> Distinct:
            distinct = Distinct()
            for batch in batches:
                distinct.add(hash_ids(batch["item_id"].dictionary))
            return distinct

        sources = events if several else [] if events is None else [events]
        reader = SourceReader(sources, items, options, settings, scratch)
        batches = list(reader.events())
        changes = [reader.names.changes(), *reader.items(event_items)]

    if unrated := reader.rejects.skipped[NOT_RATED]:
        warnings.warn(f"Skipped {unrated:,} rows: {NOT_RATED}.", stacklevel=2)
    if reader.rejects.count:
        first = reader.rejects.examples[0]
        warnings.warn(f"Skipped {reader.rejects.count:,} bad rows. The first: {first}", stacklevel=2)
    return pa.Table.from_batches(
        batches or [pa.RecordBatch.from_pylist([], COMPACT_EVENT_SCHEMA)]
    ), pa.concat_tables(changes)
