"""Rows into events, under the rules that `accept_events` has for one event at a time."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vicino_batch.importing.cells import (
    Faults,
    IdColumn,
    by_row,
    clean_words,
    coded_words,
    keep_rows,
    mask,
    read_numbers,
)
from vicino_batch.importing.column_names import are_order_lines, positions_named
from vicino_batch.importing.event_types import TypeReader
from vicino_batch.importing.mapping import map_events
from vicino_batch.importing.matrices import is_stacked_matrix
from vicino_batch.importing.samples import Samples
from vicino_batch.importing.sheets import Chunk, Sheet
from vicino_batch.importing.strengths import read_counts, read_shares
from vicino_batch.importing.time_column import UNREADABLE, TimeColumn
from vicino_batch.importing.unnamed_columns import EVENT_VALUE
from vicino_batch.importing.words import CANCELLED, TRUTH, plain_word
from vicino_core import limits
from vicino_core.arrow_rows import TIMESTAMP, table_by_name
from vicino_core.errors import VicinoError
from vicino_core.events.columns import COMPACT_EVENT_SCHEMA
from vicino_core.events.event import MICROSECONDS, PROMPT_MICROSECONDS, now, stamp_arrivals
from vicino_core.settings import Settings
from vicino_core.settings.import_options import ImportOptions

_ID_ROLES = ("user_column", "session_column", "item_column")
_RETURN = r"^[-−(].*\d|\d-$|^0+([.,]0*)?$"
NOT_RATED = "no rating, in a table that pairs every user with every item"


@dataclass
class Converted:
    """A chunk's events, and its bad rows."""

    events: pa.RecordBatch
    faults: Faults


def _wait_until_none_is_prompt(timestamps: np.ndarray) -> None:
    """Wait up to two seconds, until no row would count as prompt.

    Such a row outlives a deletion in its second.
    """
    fresh = timestamps[timestamps > now() - PROMPT_MICROSECONDS]
    newest = int(fresh[fresh % MICROSECONDS == 0].max(initial=0))
    time.sleep(max(0, newest + PROMPT_MICROSECONDS - now()) / MICROSECONDS)


def _says_yes(word: str) -> bool:
    """Whether a cell is true or a date. MySQL writes a missing date as zeros."""
    return TRUTH.get(word, bool(word.strip("0-: ")))


class EventReader:
    """Converts the chunks of one sheet into events."""

    def __init__(self, sheet: Sheet, options: ImportOptions, settings: Settings, compact: bool) -> None:
        self.sheet, self.options, self.settings = sheet, options, settings
        samples = Samples(sheet)
        self.mapping = mapping = map_events(samples, options, settings)
        self.types = TypeReader(sheet, mapping, options, settings)
        self.is_stacked = not options.event_type and is_stacked_matrix(samples, mapping)
        self.is_for_the_log = not compact
        compact |= "title_column" in mapping  # names are counted by item
        self.ids = {
            r: IdColumn(sheet, mapping[r], options.exact_ids, compact) for r in _ID_ROLES if r in mapping
        }
        position = mapping.get("timestamp_column")
        self.times = None if position is None else TimeColumn(sheet, position, options.date_format)

    def convert(self, chunk: Chunk) -> Converted:
        faults = Faults(chunk, self.sheet)
        users, sessions, items = self._read_ids(chunk, faults)
        stated = self.types.stated(chunk, faults)
        ratings, unrated = self._read_ratings(chunk, faults, stated)
        types = self.types.read(chunk, faults, stated, ratings, unrated)
        timestamps = self._read_times(chunk, faults)
        strengths = self._read_strengths(chunk, faults)

        coded = {"user_id": users, "session_id": sessions, "item_id": items, "type": types}
        if not faults.good.all():
            coded = {name: keep_rows(column, faults.good) for name, column in coded.items()}
            ratings, timestamps = ratings[faults.good], timestamps[faults.good]
        if self.is_for_the_log:
            _wait_until_none_is_prompt(timestamps)
        first = stamp_arrivals(len(ratings))
        missing = np.isnan(ratings)
        columns = coded | {
            "rating": pa.array(ratings, mask=missing if missing.any() else None),
            "timestamp": pa.array(timestamps).view(TIMESTAMP),
            "arrival": pa.array(np.arange(first, first + len(ratings))),
        }
        if strengths is not None:
            columns["strength"] = pa.array(strengths[faults.good], from_pandas=True)
        return Converted(table_by_name(columns, COMPACT_EVENT_SCHEMA, pa.record_batch), faults)

    def notes(self) -> Iterator[str]:
        """The choices made in reading, which the user should see."""
        for column in self.ids.values():
            name = self.sheet.names[column.position]
            if column.had_fractions:
                yield f"The ids in {name} are floats, and were read as whole numbers: 501.0 as 501."
            if column.kept_fractions:
                yield f"Only some ids in {name} end in .0, so they were kept as written: 501.0 is not 501."
        if renamed := self.types.renamed:
            yield f"Types were read as: {', '.join(f'{word} = {name}' for word, name in renamed.items())}."
        if self.times and self.times.read_as:
            yield f"Dates were read as {self.times.read_as}."

    def _read_ids(self, chunk: Chunk, faults: Faults) -> list[pa.DictionaryArray]:
        read = {role: column.read(chunk) for role, column in self.ids.items()}
        absent = pa.nulls(len(chunk), COMPACT_EVENT_SCHEMA.field("user_id").type)
        users, sessions, items = (read[role][0] if role in read else absent for role in _ID_ROLES)
        faults.skip_fillers(items, self.mapping["item_column"])
        self._skip_cancelled(chunk, faults)
        if (position := self.mapping.get("quantity_column")) is not None:
            # Only the sign matters, so it is never asked whether 5,000 is five or five thousand.
            coded = pc.dictionary_encode(chunk.array(position))
            quantities = clean_words(coded.dictionary.cast(pa.string()))
            faults.skip(
                by_row(coded, pc.match_substring_regex(quantities, _RETURN)), "returns, or quantity 0"
            )
            no_digit = pc.invert(pc.match_substring_regex(quantities, r"\d"))
            faults.add(by_row(coded, no_digit), position, "is not a quantity")

        for role, (_, found) in read.items():
            for rows, cause in found:
                faults.add(rows, self.mapping[role], cause)
        if items.null_count:
            faults.add_missing_ids(mask(items.is_null()), self.mapping["item_column"], "is no item id")
        if users.null_count and sessions.null_count:
            position = self.mapping.get("user_column", self.mapping.get("session_column", 0))
            cause = "is no id, and a row needs a user, a session or an order number"
            faults.add_missing_ids(mask(users.is_null()) & mask(sessions.is_null()), position, cause)
        return [users, sessions, items]

    def _skip_cancelled(self, chunk: Chunk, faults: Faults) -> None:
        def is_cancelled(word: str) -> bool:
            return word in CANCELLED and (CANCELLED[word] or are_order_lines(self.sheet.names, self.mapping))

        for role, test in ("status_column", is_cancelled), ("cancelled_column", _says_yes):
            if role in self.mapping:
                coded, words = coded_words(chunk, self.mapping[role])
                flags = np.array([word is not None and test(plain_word(word)) for word in words], bool)
                faults.skip(by_row(coded, flags), "cancelled or refunded")

    def _read_ratings(
        self, chunk: Chunk, faults: Faults, types: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The ratings, NaN where there is none, and the rows whose rating meant none."""
        unrated = np.zeros(len(chunk), bool)
        if (position := self.mapping.get("rating_column")) is None:
            return np.full(len(chunk), np.nan), unrated
        labels = self.settings.labels
        ratings, unreadable = read_numbers(chunk.array(position), labels)
        if types is not None and position in positions_named(self.sheet.names, EVENT_VALUE):
            is_rating = types == self.types.rating
            if self.options.rating_column is None:
                ratings, unreadable = np.where(is_rating, ratings, np.nan), unreadable & is_rating
        expected = f"one of {', '.join(labels)}" if labels else "a number; --scale declares labels"
        faults.add(unreadable, position, f"is not {expected}")
        if self.options.unrated is not None:
            unrated = ratings == self.options.unrated
            ratings = np.where(unrated, np.nan, ratings)
        if self.is_stacked:
            faults.skip(np.isnan(ratings), NOT_RATED)
        if bounds := self.settings.bounds:
            outside = (ratings < bounds[0]) | (ratings > bounds[1])
            faults.add(outside, position, f"is outside the scale {bounds[0]:g} to {bounds[1]:g}")
        elif not self.sheet.has_header and self.options.rating_column is None:
            self._refuse_unusual_ratings(chunk, ratings, position)
        limit = limits.RATING_MAGNITUDE
        faults.add(np.abs(ratings) > limit, position, f"is not a finite number within ±{limit:g}")
        return ratings, unrated

    def _read_strengths(self, chunk: Chunk, faults: Faults) -> np.ndarray | None:
        for role, read in ("strength_column", read_shares), ("count_column", read_counts):
            if role in self.mapping:
                return read(chunk, self.mapping[role], faults)
        return None

    def _refuse_unusual_ratings(self, chunk: Chunk, ratings: np.ndarray, position: int) -> None:
        """Refuse a rating such as -1 or 5,000 in a file without a header. It is more likely a quantity."""
        for row in np.flatnonzero((ratings < 0) | (ratings > 100))[:1]:
            raise VicinoError(
                f"{self.sheet.name}, {self.sheet.unit} {chunk.lines[row]}: "
                f"{ratings[row]:g} may be no rating. Give --rating-column {position + 1}, "
                f"--quantity-column {position + 1}, or --rating-column none."
            )

    def _read_times(self, chunk: Chunk, faults: Faults) -> np.ndarray:
        if self.times is None:
            return np.zeros(len(chunk), np.int64)
        timestamps, position, entered = self.times.read(chunk), self.times.position, now()
        faults.add(
            timestamps == UNREADABLE, position, "is not a time; --date-format says how yours are written"
        )
        faults.add(timestamps < 0, position, "is before 1970")
        lead = limits.CLOCK_LEAD_SECONDS
        faults.add(
            timestamps > entered + lead * MICROSECONDS,
            position,
            f"is more than {lead // 60} minutes in the future",
        )
        return np.minimum(timestamps, entered)
