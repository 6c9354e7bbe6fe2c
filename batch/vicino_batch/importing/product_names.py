"""The titles among events. An item's commonest wins, since shops also write remarks in that column."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vicino_batch.importing.cells import NO_VALUE, without
from vicino_batch.importing.column_names import positions_named
from vicino_batch.importing.event_rows import Converted, EventReader
from vicino_batch.importing.item_rows import patches, read_tags, too_many_tags
from vicino_core import limits
from vicino_core.catalogue.changes import ITEM_SCHEMA


class ProductNames:
    """Counts the names that events give their items."""

    def __init__(self) -> None:
        self._parts: list[pa.RecordBatch] = []  # of item_id, title, genres and count

    def add(self, reader: EventReader, converted: Converted) -> None:
        position, chunk = reader.mapping.get("title_column"), converted.faults.chunk
        if position is None or not len(converted.events):
            return
        good = converted.faults.good

        def column(position: int) -> pa.Array:
            cells = chunk.array(position).cast(pa.string())
            return cells if good.all() else cells.filter(good)

        titles, genres = column(position), positions_named(reader.sheet.names, "genres?")
        rows = {
            "item_id": converted.events["item_id"],
            "title": titles,
            "genres": column(genres[0]) if genres else pa.nulls(len(titles), pa.string()),
            "count": np.ones(len(titles)),
        }
        self._parts.append(_counted(pa.record_batch(rows)))
        if len(self._parts) > 16:
            self._parts = [_counted(pa.concat_batches(self._parts))]

    def changes(self) -> pa.Table:
        """A patch per item, with its commonest name and that row's genres."""
        if not self._parts:
            return ITEM_SCHEMA.empty_table()
        names = _counted(pa.concat_batches(self._parts)) if len(self._parts) > 1 else self._parts[0]
        titles = without(pc.utf8_trim_whitespace(names["title"]), list(NO_VALUE))
        names = (
            names.set_column(1, "title", titles).filter(titles.is_valid()).sort_by([("count", "descending")])
        )
        names = names.take(_first_rows(pc.dictionary_encode(names["item_id"])))

        genres = pc.dictionary_encode(names["genres"])
        tags = [
            None if t and too_many_tags(t) else t for t in read_tags(genres.dictionary.to_pylist(), "genres")
        ]
        return patches(
            names["item_id"],
            title=pc.utf8_slice_codeunits(names["title"], 0, limits.TITLE_LENGTH),
            tags=pa.array(tags, ITEM_SCHEMA.field("tags").type).take(genres.indices),
        )


def _counted(rows: pa.RecordBatch) -> pa.RecordBatch:
    """One row per item and title, with the counts added up."""
    items, titles = (pc.dictionary_encode(rows[name]).indices.fill_null(-1) for name in ("item_id", "title"))
    pairs = pc.dictionary_encode((items.to_numpy().astype(np.int64) << 32) + titles.to_numpy())
    counts = np.bincount(pairs.indices.to_numpy(), rows["count"].to_numpy())
    distinct = rows.take(_first_rows(pairs))
    return distinct.set_column(0, "item_id", distinct["item_id"].cast(pa.string())).set_column(
        3, "count", pa.array(counts)
    )


def _first_rows(coded: pa.DictionaryArray) -> np.ndarray:
    """The first row of each distinct value.

    Values are numbered as they appear, so it raises the highest number.
    """
    return np.flatnonzero(np.diff(np.maximum.accumulate(coded.indices.to_numpy()), prepend=-1))
