"""Each row's event type: from its own column, a label, a rating, or the kind of file."""

import re
import shlex
from collections import Counter

import numpy as np
import pyarrow as pa

from vicino_batch.importing.cells import Faults, by_row, coded_words, keep_rows, spread
from vicino_batch.importing.column_names import (
    ColumnRoles,
    are_order_lines,
    plain_name,
)
from vicino_batch.importing.sheets import Chunk, Sheet
from vicino_batch.importing.words import EVENT_TYPES, TRUTH, plain_word
from vicino_core.errors import VicinoError, some_of
from vicino_core.events.event import IMPRESSION, RATING, VIEW
from vicino_core.settings import Settings
from vicino_core.settings.declarations import TYPE_NAME
from vicino_core.settings.import_options import ImportOptions

UNSTATED, _UNKNOWN = -1, -2
_MOST_LISTED = 30
_UNDOING = re.compile("remov|delet|refund|return|cancel|abandon|hid[ed]|skip|report|^un")
# What a true label is, by its column's name.
_LABELS = {"like|recommend|vote|thumb": "like", "click": "click", "purchas|buy|bought|conver": "purchase"}


class TypeReader:
    """Reads the types of one sheet, as positions in `names`."""

    def __init__(
        self, sheet: Sheet, mapping: ColumnRoles, options: ImportOptions, settings: Settings
    ) -> None:
        self.sheet, self.mapping, self.names = sheet, mapping, settings.event_types
        self.rating = self.names.index(RATING)
        self.renamed: dict[str, str] = {}  # the words that were read as another
        self._skips_unknown = options.skip_bad_rows
        plain = "purchase" if are_order_lines(sheet.names, mapping) else VIEW
        if "label_column" in mapping:
            label = plain_name(sheet.names[mapping["label_column"]])
            plain = next((name for pattern, name in _LABELS.items() if re.search(pattern, label)), plain)
        plain = (options.event_type or plain).lower()
        if plain not in self.names[1:]:
            raise VicinoError(f"--event-type: {self._unknown(plain)}")
        self._plain = self.names.index(plain)

    def stated(self, chunk: Chunk, faults: Faults) -> np.ndarray | None:
        """The type that each row names, or `UNSTATED`. None without such a column."""
        if (position := self.mapping.get("type_column")) is None:
            return None
        coded, words = coded_words(chunk, position)
        codes = np.array([*map(self._code, words)], np.int32)
        is_unknown = by_row(coded, codes == _UNKNOWN)
        if (is_unknown & faults.good).any() and not self._skips_unknown:
            self._refuse_unknown_types(position)
        faults.add(is_unknown, position, self._unknown)
        return spread(coded, codes, UNSTATED)

    def read(
        self,
        chunk: Chunk,
        faults: Faults,
        stated: np.ndarray | None,
        ratings: np.ndarray,
        unrated: np.ndarray,
    ) -> pa.DictionaryArray:
        no_rating = np.isnan(ratings)
        codes = np.where(no_rating, np.int32(self._plain), np.int32(self.rating))
        if stated is not None:
            codes = np.where((stated < 0) | (unrated & (stated == self.rating)), codes, stated)
            faults.add((codes == self.rating) & no_rating, None, "an event of type `rating` needs a rating")
        if (position := self.mapping.get("label_column")) is not None:
            coded, words = coded_words(chunk, position)
            negatives = spread(coded, np.array([*map(self._negative, words)], np.int32), UNSTATED)
            faults.add(negatives == _UNKNOWN, position, "is not a label: 1 or true, 0 or false, or -1")
            is_blank = spread(coded, np.array([word is None for word in words], bool), True)
            if stated is None:
                faults.skip(is_blank & no_rating, "no label")
            # An impression that was clicked is a click.
            is_true = ~is_blank & (negatives == UNSTATED)
            codes = np.where(is_true & (codes == self.names.index(IMPRESSION)), np.int32(self._plain), codes)
            codes = np.where((negatives >= 0) & no_rating, negatives, codes)
        types = pa.array(self.names)
        if len(codes) and codes.min() == codes.max():
            return pa.DictionaryArray.from_arrays(np.zeros(len(codes), np.int32), types.take(codes[:1]))
        return keep_rows(pa.DictionaryArray.from_arrays(codes, types), np.ones(len(codes), bool))

    def _code(self, word: str | None) -> int:
        if word is None:
            return UNSTATED
        if word.lower() in self.names:
            return self.names.index(word.lower())
        if name := EVENT_TYPES.get(plain_word(word)):
            self.renamed[word] = name
        return self.names.index(name) if name else _UNKNOWN

    def _negative(self, word: str | None) -> int:
        """The type of a row whose label is false. Not to click is no dislike, but not to like is."""
        word = plain_word(word or "1")
        if TRUTH.get(word) is not False:
            return UNSTATED if word in TRUTH else _UNKNOWN
        return self.names.index(
            "dislike" if word == "-1" or self.names[self._plain] == "like" else IMPRESSION
        )

    def _unknown(self, name: str) -> str:
        return f"{name!r:.60} is not one of {', '.join(self.names)}; the `weights` setting adds types"

    def _refuse_unknown_types(self, position: int) -> None:
        """Name all of the file's unknown types at once. A word that no type could be is a bad row."""
        unknown, column = Counter[str](), self.sheet.names[position]
        for chunk in self.sheet.chunks():
            coded, words = coded_words(chunk, position)
            counts = np.bincount(coded.indices.drop_null().to_numpy(), minlength=len(words))
            for word, count in zip(words, counts.tolist(), strict=True):
                if word and word != column and self._code(word) == _UNKNOWN:
                    unknown[word.lower()] += count
            if len(unknown) > _MOST_LISTED:
                raise VicinoError(
                    f"{self.sheet.name}: the column {column!r} holds no event types, but "
                    f"{some_of([*unknown])}. Give --type-column none, or name another."
                )
        if usable := [name for name, _ in unknown.most_common() if re.fullmatch(TYPE_NAME, name)]:
            listed = ", ".join(
                f"{name} ({unknown[name]:,} row{'s' * (unknown[name] > 1)})" for name in usable
            )
            weights = shlex.quote(
                ",".join(f"{name}={0 if _UNDOING.search(name) else 0.3}" for name in usable)
            )
            raise VicinoError(
                f"{self.sheet.name}: the column {column!r} has types of no known weight: {listed}. Give each "
                f"one, where a view is 0.3, a purchase 1, and 0 is no evidence: --weights {weights}. "
                "If it holds no event types, give --type-column none."
            )
