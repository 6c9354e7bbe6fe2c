"""The rows of an items file as catalogue changes."""

import re
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vicino_batch.importing.availability import Availability
from vicino_batch.importing.cells import (
    NO_VALUE,
    Faults,
    IdColumn,
    by_row,
    cell_word,
    mask,
)
from vicino_batch.importing.column_names import plain_name, positions_named
from vicino_batch.importing.item_fields import parsed_json, read_fields
from vicino_batch.importing.mapping import map_items
from vicino_batch.importing.samples import Samples
from vicino_batch.importing.sheets import Chunk, Sheet, is_missing, text_of
from vicino_batch.importing.tally import Distinct, hash_ids
from vicino_batch.importing.time_column import UNREADABLE, TimeColumn
from vicino_batch.importing.vector_column import VectorColumn
from vicino_core import limits
from vicino_core.arrow_rows import table_by_name
from vicino_core.catalogue.changes import ITEM_SCHEMA, PATCH
from vicino_core.events.event import stamp_arrivals
from vicino_core.events.timestamps import unix_microseconds
from vicino_core.settings.import_options import ImportOptions

_NO_TAG = NO_VALUE | {"(no genres listed)"}
_ONE_TAG = ".*category|producttype"
_NOT_A_FIELD = r"(unnamed|indexlevel)\d*|"


class ItemReader:
    """Converts the chunks of one sheet into catalogue changes."""

    def __init__(self, sheet: Sheet, options: ImportOptions, event_items: Callable[[], Distinct]) -> None:
        def matches(position: int) -> int:
            column, held = IdColumn(sheet, position, options.exact_ids), Distinct()
            for chunk in sheet.chunks():
                held.add(hash_ids(column.read(chunk)[0].dictionary))
            return event_items().shared_with(held)

        self.sheet, samples = sheet, Samples(sheet)
        self.mapping = map_items(samples, options, matches)
        self.availability = Availability(samples, self.mapping, options)
        self.ids = IdColumn(sheet, self.mapping["items_id_column"], options.exact_ids)
        taken = {*self.mapping.values(), *positions_named(sheet.names, _NOT_A_FIELD)}
        # These mean something to Vicino, and also pass through like any other column.
        taken -= {
            self.mapping.get(role, -1) for role in ("items_description_column", "items_published_column")
        }
        also = {self.mapping.get(role, -1) for role in ("items_tags_column", "items_available_column")}
        taken -= also & {*positions_named(sheet.names, f"{_ONE_TAG}|availability|stockstatus")}
        position = self.mapping.get("items_published_column")
        self.published = None if position is None else TimeColumn(sheet, position, options.date_format)
        position = self.mapping.get("items_vector_column")
        self.vectors = None if position is None else VectorColumn(position)
        self.fields = [p for p in range(len(sheet.names)) if sheet.has_header and p not in taken]

    def convert(self, chunk: Chunk) -> tuple[pa.Table, Faults]:
        faults = Faults(chunk, self.sheet)
        ids, found = self.ids.read(chunk)
        faults.skip_fillers(ids, self.ids.position)
        for rows, cause in found:
            faults.add(rows, self.ids.position, cause)
        faults.add_missing_ids(mask(ids.is_null()), self.ids.position, "is no item id")

        nothing: list[Any] = [None] * len(chunk)
        titles = tags = descriptions = nothing
        if (position := self.mapping.get("items_title_column")) is not None:
            titles = [cell_word(value) for value in chunk.values(position)]
            too_long = _rows(titles, lambda title: len(title) > limits.TITLE_LENGTH)
            faults.add(too_long, position, f"is longer than {limits.TITLE_LENGTH:,} characters")
            total = by_row(ids, pc.match_substring_regex(ids.dictionary, "(?i)^(grand )?total:?$"))
            faults.skip(total & ~_rows(titles, bool), "a total")
        if (position := self.mapping.get("items_tags_column")) is not None:
            tags = read_tags(chunk.values(position), self.sheet.names[position])
            cause = f"has more than {limits.TAGS_PER_ITEM} tags, or one of over {limits.ID_LENGTH} characters"
            faults.add(_rows(tags, too_many_tags), position, cause)
        if (position := self.mapping.get("items_description_column")) is not None:
            words = [cell_word(value) for value in chunk.values(position)]
            descriptions = [word and word[: limits.DESCRIPTION_LENGTH] for word in words]

        changes = patches(
            ids.dictionary_decode(),
            title=titles,
            tags=tags,
            available=self.availability.read(chunk, faults),
            fields=read_fields(self.sheet, chunk, self.fields),
            description=descriptions,
            published_at=self._read_published(chunk, faults) if self.published else nothing,
            vector=self.vectors.read(chunk, faults) if self.vectors else nothing,
        )
        return changes.filter(faults.good), faults

    def notes(self) -> Iterator[str]:
        if self.ids.had_fractions:
            yield "The catalogue's ids are floats, and were read as whole numbers: 501.0 as 501."
        if hiding := sorted(self.availability.hiding):
            names = " and ".join(repr(self.sheet.names[position]) for position in hiding)
            yield f"Some items are unavailable, by {names}. --items-available-column chooses one, or none."

    def _read_published(self, chunk: Chunk, faults: Faults) -> pa.Array:
        assert self.published is not None
        times = self.published.read(chunk)
        faults.add(
            (times == UNREADABLE) | (times > unix_microseconds(datetime.max)),
            self.published.position,
            "is no time",
        )
        return pa.array(times, mask=(times == 0) | (times == UNREADABLE))


def patches(item_ids: Sequence[Any], **values: Sequence[Any]) -> pa.Table:
    """Changes that leave alone what they do not state, such as that an item was hidden over HTTP."""
    first, count = stamp_arrivals(len(item_ids)), len(item_ids)
    columns = {
        "item_id": item_ids,
        "action": pa.repeat(PATCH, count),
        "arrival": np.arange(first, first + count),
    }
    return table_by_name(columns | values, ITEM_SCHEMA)


def read_tags(values: list[Any], name: str) -> list[list[str] | None]:
    """Each cell's tags.

    They come as lists, as JSON or Python lists in text, or with one separator throughout. Each step of a path
    like `Home > Light` is a tag.
    """
    texts = {value for value in values if isinstance(value, str)}
    # `Home, Garden` is one category, where `Drama, War` is two genres.
    separators = "|" if re.fullmatch(_ONE_TAG, plain_name(name)) else " " if name.endswith("_seq") else "|;,"
    separator = next((s for s in separators if any(s in text for text in texts)), "|")

    def flatten(value: Any) -> Iterator[str]:
        if isinstance(value, list | tuple | np.ndarray):
            for part in value:
                yield from flatten(part)
        else:
            path = text_of(value.get("name") if isinstance(value, dict) else value) or ""
            yield from map(str.strip, path.split(" > "))

    def tags_of(value: Any) -> list[str] | None:
        if isinstance(value, str):
            if value.strip() in NO_VALUE:
                return None
            if isinstance(parsed := parsed_json(value), list):
                value = parsed
            elif value[0] + value[-1] in ("[]", "{}"):
                value = [part.strip(" '\"") for part in value[1:-1].split(",")]
            else:
                value = value.split(separator)
        return None if is_missing(value) else [t for t in dict.fromkeys(flatten(value)) if t not in _NO_TAG]

    by_text = {text: tags_of(text) for text in texts}
    return [by_text[value] if isinstance(value, str) else tags_of(value) for value in values]


def _rows(values: list[Any], test: Callable[[Any], bool]) -> np.ndarray:
    return np.array([value is not None and test(value) for value in values], bool)


def too_many_tags(tags: list[str]) -> bool:
    return len(tags) > limits.TAGS_PER_ITEM or any(len(tag) > limits.ID_LENGTH for tag in tags)
