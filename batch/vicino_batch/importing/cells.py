"""Columns of ids, numbers and words, cleaned and checked a whole column at a time.

Ids and words repeat, so each distinct value is looked at once.
"""

import re
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vicino_batch.importing.sheets import BadRow, Chunk, Sheet, can_be_id, text_of
from vicino_batch.user_files.writing import unguard_formulas
from vicino_core import limits
from vicino_core.events.columns import coded_as

# How databases, pandas, R and spreadsheets write a missing value.
MISSING_WORDS = ("", "NULL", "null", "\\N", "nan", "NaN", "NA", "N/A", "n/a", "#N/A", "None", "<NA>", "NaT")
# Fewer for other cells, since there are films called `None` and `NaN`.
NO_VALUE = {"", "NULL", "\\N", "#N/A", "nan"}
_SMALL_DICTIONARY = 2**15
_FLOAT_ID = r"^\d+\.0+$"
_DAMAGED_ID = r"^\d([.,]\d+)?[eE]\+\d+$"
DECIMAL_COMMA = re.compile(r"[+-]?\d+,\d\d?")


class Faults:
    """The bad rows of one chunk. A row's first fault is the one that is told."""

    def __init__(self, chunk: Chunk, sheet: Sheet) -> None:
        self.chunk, self.sheet = chunk, sheet
        self.skipped: dict[str, int] = {}
        self.good = np.ones(len(chunk), bool)
        self._found: list[tuple[np.ndarray, int | None, str | Callable[[str], str]]] = []
        for reason, rows in chunk.passed_over.items():
            self.skip(rows, reason)

    def add(self, rows: np.ndarray, position: int | None, cause: str | Callable[[str], str]) -> None:
        """Mark rows as bad. `cause` follows the column's name and the cell, or is made from the cell."""
        if rows.any():
            self._found.append((np.flatnonzero(rows & self.good), position, cause))
            self.good &= ~rows

    def skip(self, rows: np.ndarray, reason: str) -> None:
        """Leave out rows that are not wrong, but are no events either."""
        if count := int(np.count_nonzero(rows & self.good)):
            self.skipped[reason] = self.skipped.get(reason, 0) + count
            self.good &= ~rows

    def skip_fillers(self, ids: pa.DictionaryArray, position: int) -> None:
        """Leave out empty rows, and the headers that joining files leaves behind."""
        suspects = mask(ids.is_null()) | by_row(ids, pc.equal(ids.dictionary.cast(pa.string()), "-"))
        if suspects.any():
            for other in range(len(self.sheet.names)):
                cells = self.chunk.array(other).cast(pa.string())
                suspects &= mask(pc.is_in(pc.utf8_trim_whitespace(cells), pa.array(["", None, "nan", "-"])))
            self.skip(suspects, "empty")
        if self.sheet.has_header and not self.sheet.exact:
            header = np.zeros(len(ids), bool)
            named = by_row(ids, pc.equal(ids.dictionary, self.sheet.names[position]))
            for row in np.flatnonzero(named).tolist():
                header[row] = [c.strip(' \ufeff"') for c in self.chunk.cells(row)] == self.sheet.names
            self.skip(header, "repeated header")

    def add_missing_ids(self, rows: np.ndarray, position: int, cause: str) -> None:
        """Mark rows that lack an id. Where a word such as `null` stood for that, it may have been meant."""
        advice = "; if it is one, give --exact-ids"
        self.add(
            rows,
            position,
            lambda cell: f"{_shown(cell)} {cause}{advice * bool(cell and not self.sheet.exact)}",
        )

    def bad_count(self) -> int:
        return len(self.chunk.malformed) + sum(len(rows) for rows, _, _ in self._found)

    def bad_rows(self) -> Iterator[BadRow]:
        """The bad rows with their causes, in the order of the file."""
        places = [(row, position, cause) for rows, position, cause in self._found for row in rows.tolist()]
        malformed = self.chunk.malformed[::-1]
        for row, position, cause in sorted(places, key=lambda place: place[0]):
            line, cells = int(self.chunk.lines[row]), self.chunk.cells(row)
            while malformed and malformed[-1].line < line:
                yield malformed.pop()
            if position is not None:
                name = self.sheet.names[position] if self.sheet.has_header else f"column {position + 1}"
                cell = cells[position].strip()
                cause = f"{name}: {cause(cell)}" if callable(cause) else f"{name}: {_shown(cell)} {cause}"
            yield BadRow(line, str(cause), ",".join(map(_quoted, cells)))
        yield from reversed(malformed)


class IdColumn:
    """Reads one column of ids, with what must be decided once for the whole column."""

    def __init__(self, sheet: Sheet, position: int, exact: bool, compact: bool = True) -> None:
        """Unless `compact`, a dictionary may list an id more than once."""
        self.sheet, self.position, self.exact = sheet, position, exact or sheet.exact
        self._compact, self._worth_encoding = compact, True
        self.had_fractions = False  # whether 501.0 was read as 501
        self.kept_fractions = False

    def read(self, chunk: Chunk) -> tuple[pa.DictionaryArray, list[tuple[np.ndarray, str]]]:
        """The ids, null where missing, and the rows where they are bad, with the causes."""
        array, raw = chunk.array(self.position), chunk.columns[self.position]
        coded = self._encode(array)
        values, faults = coded.dictionary, []
        not_an_id = "is neither text nor a whole number that is stored exactly"
        if pa.types.is_floating(values.type):
            numbers = values.to_numpy()
            exact_below = 2.0 ** (np.finfo(numbers.dtype).nmant + 1) if self.exact else 1e15
            whole = (numbers == np.trunc(numbers)) & (np.abs(numbers) < exact_below)
            faults.append((by_row(coded, ~whole & ~np.isnan(numbers)), not_an_id))
            self.had_fractions |= self.sheet.form != "workbook" and bool(whole.any())
            ids = pa.array(np.where(whole, numbers, 0).astype(np.int64), mask=np.isnan(numbers))
            return recode(ids.cast(pa.string()), coded.indices), faults
        if pa.types.is_integer(values.type):
            return pa.DictionaryArray.from_arrays(coded.indices, values.cast(pa.string()), safe=False), []

        if values.type != pa.string() or (not isinstance(raw, list) and pa.types.is_nested(raw.type)):
            faults.append((mask(array.is_valid()), not_an_id))
        elif isinstance(raw, list) and not set(map(type, raw)) <= {str, type(None)}:
            faults.append((~np.fromiter(map(can_be_id, raw), bool), not_an_id))
        values = values.cast(pa.string())
        if _are_short_digits(values):
            return coded, faults
        ids = self._clean(values)
        too_long = pc.greater(pc.utf8_length(ids), limits.ID_LENGTH)
        faults.append((by_row(coded, too_long), f"is longer than {limits.ID_LENGTH} characters"))
        if not self.exact and pc.any(pc.match_substring(ids, "+")).as_py():
            cause = "was damaged by a spreadsheet; export the column as text, or give --exact-ids"
            faults.append((by_row(coded, pc.match_substring_regex(ids, _DAMAGED_ID)), cause))
        if not self.exact and pc.any(pc.match_substring(ids, "\0")).as_py():
            faults.append(
                (by_row(coded, pc.match_substring(ids, "\0")), "holds a NUL, so the file is damaged")
            )
        return coded if ids.equals(values) else recode(ids, coded.indices), faults

    def _encode(self, array: pa.Array) -> pa.DictionaryArray:
        if not self._worth_encoding and not array.null_count:
            return pa.DictionaryArray.from_arrays(np.arange(len(array), dtype=np.int32), array, safe=False)
        coded = pc.dictionary_encode(array)
        self._worth_encoding = self._compact or not rarely_repeats(coded)
        return coded

    def _clean(self, values: pa.Array) -> pa.Array:
        if self.sheet.guarded:
            values = unguard_formulas(values)
        if self.exact:
            return without(values, [""])
        values = clean_words(values)
        if pc.any(pc.ends_with(values, ".0")).as_py() or pc.any(pc.ends_with(values, ".00")).as_py():
            if self._all_floats:
                self.had_fractions = True
                return pc.replace_substring_regex(values, r"\.0+$", "")
            self.kept_fractions |= bool(pc.any(pc.match_substring_regex(values, _FLOAT_ID)).as_py())
        return values

    @cached_property
    def _all_floats(self) -> bool:
        """Whether every id ends in .0: pandas writes 501 as 501.0 throughout a column that has a gap."""
        for chunk in self.sheet.chunks():
            values = clean_words(pc.unique(chunk.array(self.position)).cast(pa.string()))
            values = without(values, [self.sheet.names[self.position]])
            if not pc.all(pc.match_substring_regex(values, _FLOAT_ID), min_count=0).as_py():
                return False
        return True


def read_numbers(array: pa.Array, labels: dict[str, float]) -> tuple[np.ndarray, np.ndarray]:
    """A column as floats, NaN where missing, and the rows that hold something else."""
    if pa.types.is_integer(array.type) or array.type == pa.float64():
        return array.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False), np.zeros(len(array), bool)
    # Through text, a 32-bit 0.1 stays 0.1.
    coded = pc.dictionary_encode(array)
    words = clean_words(coded.dictionary.cast(pa.string()))
    numbers = np.array([number_of(word, labels) for word in words.to_pylist()], float)
    return spread(coded, numbers, np.nan), by_row(coded, np.isnan(numbers) & mask(words.is_valid()))


def number_of(word: str | None, labels: dict[str, float]) -> float | None:
    """The number that a word or a label stands for, or None."""
    if word is None or "_" in word or word.casefold() in labels:
        return labels.get((word or "").casefold())
    try:
        return float(word.replace(",", ".") if DECIMAL_COMMA.fullmatch(word) else word.replace("−", "-"))
    except ValueError:
        return None


def coded_words(chunk: Chunk, position: int) -> tuple[pa.DictionaryArray, list[str | None]]:
    """A column as codes, and the word that each stands for, or None."""
    coded = pc.dictionary_encode(chunk.array(position))
    return coded, clean_words(coded.dictionary.cast(pa.string())).to_pylist()


def cell_word(value: Any) -> str | None:
    """A catalogue's cell as text, or None."""
    word = (value if isinstance(value, str) else text_of(value) or "").strip()
    return None if word in NO_VALUE else word


def clean_words(values: pa.Array) -> pa.Array:
    return without(pc.utf8_trim_whitespace(values), MISSING_WORDS)


def without(values: pa.Array, words: tuple[str, ...] | list[str]) -> pa.Array:
    """The values, with null in place of these words."""
    found = pc.is_in(values, pa.array(words, pa.string()))
    return pc.if_else(found, None, values) if found.true_count else values


def mask(flags: pa.Array | np.ndarray) -> np.ndarray:
    """Flags as a NumPy array, with False for null."""
    return flags if isinstance(flags, np.ndarray) else flags.fill_null(False).to_numpy(zero_copy_only=False)


def spread(coded: pa.DictionaryArray, per_value: np.ndarray, for_null: object) -> np.ndarray:
    """From one entry per distinct value to one per row."""
    if not coded.null_count:
        return per_value.take(coded.indices.to_numpy())
    return np.append(per_value, np.array([for_null], per_value.dtype)).take(
        coded.indices.fill_null(-1).to_numpy()
    )


def by_row(coded: pa.DictionaryArray, flags: pa.Array | np.ndarray) -> np.ndarray:
    """A flag per row, from a flag per distinct value."""
    flags = mask(flags)
    return spread(coded, flags, False) if flags.any() else np.zeros(len(coded), bool)


def recode(values: pa.Array, indices: pa.Array | np.ndarray) -> pa.DictionaryArray:
    """`values[indices]`, with no null and no repeat left in the dictionary."""
    distinct = pc.dictionary_encode(values)
    return pa.DictionaryArray.from_arrays(distinct.indices.take(indices), distinct.dictionary, safe=False)


def rarely_repeats(coded: pa.DictionaryArray) -> bool:
    """Whether a column has so many distinct values that a dictionary saves little, and outgrows the cache."""
    return len(coded.dictionary) > max(len(coded) // 4, _SMALL_DICTIONARY)


def keep_rows(coded: pa.DictionaryArray, rows: np.ndarray) -> pa.DictionaryArray:
    """These rows, and no trace of the others."""
    return coded_as(coded.indices.filter(rows), coded.dictionary)


def _are_short_digits(values: pa.Array) -> bool:
    longest = pc.max(pc.binary_length(values)).as_py() or 0
    return pc.ascii_is_decimal(values).false_count == 0 and longest <= limits.ID_LENGTH


def _shown(cell: str) -> str:
    return repr(cell if len(cell) <= 60 else cell[:57] + "...") if cell else "an empty cell"


def _quoted(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"' if re.search('[",\r\n]', cell) else cell
