"""Whether a catalogue's items may be shown. Several columns may speak of that, and any one can say no."""

import re
from collections.abc import Callable

import numpy as np

from vicino_batch.importing.cells import Faults, cell_word
from vicino_batch.importing.column_names import ColumnRoles, plain_name
from vicino_batch.importing.samples import Samples
from vicino_batch.importing.sheets import Chunk
from vicino_batch.importing.words import LISTING, STOCK, TRUTH, plain_word
from vicino_core.errors import VicinoError
from vicino_core.settings.import_options import ImportOptions

# From a plain word to what it says, or None.
Reader = Callable[[str], bool | None]

_IN_STOCK = "(is)?(available|instock)|availability|stockstatus"
_SHOWN = "(is)?(published|active|enabled|visible|listed|forsale)(ononlinestore)?"
_GONE = "(is)?(discontinued|outofstock|soldout|hidden|deleted|archived|disabled|draft|inactive)"
_STATUS = "(item|product|post|listing)?status|(catalog)?visibility(incatalog)?"
_COUNT = (
    "(variant|units|total)?(stock|inventory|instock|onhand)(quantity|qty|level|count)?"
    "|(qty|quantity)(available|instock|onhand)?|available(qty|quantity|stock)"
    "|(units|qty|items)(left|remaining)|(lager)?bestand|voorraad|existencias|giacenza|estoque"
)
_UNKNOWN = "is not true or false, a count or a word like `in stock`; see --items-available-column"
_WORDS = LISTING | STOCK | TRUTH


def _any_word(word: str) -> bool | None:
    return float(word) > 0 if re.fullmatch(r"-?\d+(\.\d+)?", word) else _WORDS.get(word)


def _gone(word: str) -> bool | None:
    return not TRUTH[word] if word in TRUTH else None


class Availability:
    """Reads the columns of one sheet that say whether an item is in stock, and published."""

    def __init__(self, samples: Samples, mapping: ColumnRoles, options: ImportOptions) -> None:
        self._samples, self._named = samples, mapping.get("items_available_column")
        self._readers: dict[int, Reader] = {}
        self._lenient: set[int] = set()  # the counts, where a word that is not known is no fault
        self.hiding: set[int] = set()  # the columns that have made an item unavailable
        names = [*map(plain_name, samples.sheet.names)]
        if options.items_available_column is None and samples.sheet.has_header:
            # A shop that says what is in stock may sell past its count.
            counts = not any(
                re.fullmatch(_IN_STOCK, name) and samples.filled(p) for p, name in enumerate(names)
            )
            for position, name in enumerate(names):
                if position not in mapping.values() and (read := self._reader(position, name, counts)):
                    self._readers[position] = read
        if self._named is not None:
            self._readers[self._named] = _gone if re.fullmatch(_GONE, names[self._named]) else _any_word

    def _reader(self, position: int, name: str, counts: bool) -> Reader | None:
        samples = self._samples

        def share(words: dict[str, bool]) -> float:
            return samples.share(position, lambda cell: plain_word(cell) in words)

        if re.fullmatch(_IN_STOCK, name) or share(STOCK) > 0.5:
            return _any_word
        if re.fullmatch(_COUNT, name) and (samples.numbers(position) or not samples.filled(position)):
            self._lenient.add(position)
            return _any_word if counts else None
        if (
            re.fullmatch(_SHOWN, name)
            and share(_WORDS) >= 0.5
            and max(samples.numbers(position), default=0) <= 1
        ):
            return _any_word
        if name == "productonline":  # Magento's, where 2 is off
            return lambda word: word == "1"
        if re.fullmatch(_GONE, name):
            return _gone
        if re.fullmatch(f"{_GONE}(at|on)", name):
            return lambda word: False if word.strip("0") else None
        if not re.fullmatch(_STATUS, name):
            said = {LISTING.get(plain_word(cell)) for cell in set(samples.filled(position))}
            return LISTING.get if said >= {True, False} and share(LISTING) > 0.5 else None
        if share(TRUTH) == 1 and len(set(samples.filled(position))) > 1:
            column = samples.sheet.names[position]
            raise VicinoError(
                f"{samples.sheet.name}: the column {column!r} may say which items are available. "
                f"Say so with --items-available-column {column!r}, or give --items-available-column none."
            )
        return (LISTING | STOCK).get

    def read(self, chunk: Chunk, faults: Faults) -> list[bool | None]:
        """Per row: False if any column says so, True if any other speaks, and None otherwise."""
        available: list[bool | None] = [None] * len(chunk)
        for position, read in self._readers.items():
            words = [*map(cell_word, chunk.values(position))]
            meanings = {word: read(plain_word(word)) for word in set(words) if word}
            if position == self._named or (read is _any_word and position not in self._lenient):
                is_unknown = np.array([bool(word) and meanings[word or ""] is None for word in words], bool)
                faults.add(is_unknown, position, _UNKNOWN)
            if False in meanings.values():
                self.hiding.add(position)
            said = map(meanings.get, words)  # type: ignore[arg-type]
            available = [
                old if new is None or old is False else new for old, new in zip(available, said, strict=True)
            ]
        return available
