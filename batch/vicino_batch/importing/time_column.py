"""A column of times, however it is written, as Unix microseconds.

Arrow reads ISO 8601 and Unix time. The other spellings are read here, because the libraries misread without
a word: DuckDB takes 31/02/2021 for 3 March, and dateutil swaps day and month from one row to the next.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime
from functools import cached_property, lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vicino_batch.importing.cells import clean_words, mask, read_numbers, spread, without
from vicino_batch.importing.column_names import positions_named
from vicino_batch.importing.sheets import Chunk, Sheet
from vicino_core.errors import VicinoError
from vicino_core.events.event import MICROSECONDS, now
from vicino_core.events.timestamps import (
    FIRST_COMPACT_DAY,
    LAST_COMPACT_DAY,
    SPREADSHEET_EPOCH_DAYS,
    SPREADSHEET_YEAR_2000,
    UNIX_TIME_UNITS,
    unix_microseconds,
)

UNREADABLE = np.iinfo(np.int64).min
_LATEST = 2**62
_DAY = 86_400 * MICROSECONDS

# Whole times rarely repeat, but their parts do, so each distinct part is parsed once.
_PARTS = (
    r"(?is)^(?P<day>.*?)(?:(?:[ T,_]+| at )(?P<clock>\d\d?:\d\d(?::\d\d)?)"
    r"(?:[.,](?P<fraction>\d+))?[\s\x{202f}]*(?P<half>[ap]\.?m\.?)?\s*"
    r"(?P<zone>(?:Z|UTC|GMT)?(?:[+-]\d\d?(?::?\d\d)?)?)(?: UTC)?)?$"
)
_YEAR_FIRST = re.compile(r"(\d{4})[-/. ]+(\d\d?)[-/. ]+(\d\d?)\.?")
_YEAR_LAST = re.compile(r"(\d\d?)[-/. ]+(\d\d?)([-/., ]+)(\d{4}|\d\d)\.?")
_MONTH_NAMED = ("%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y")


class TimeColumn:
    """Reads one column of times, with what must be decided once for the whole column."""

    def __init__(self, sheet: Sheet, position: int, form: str | None) -> None:
        self.sheet, self.position, self.form = sheet, position, form
        self.read_as: str | None = None  # a choice that the summary should show
        parts = [positions_named(sheet.names, name)[:1] for name in ("year", "month", "day")]
        self._date_parts = [p for [p] in parts] if all(parts) and parts[2] == [position] and not form else []

    def read(self, chunk: Chunk) -> np.ndarray:
        """A chunk's times: 0 where a row is undated, and UNREADABLE where its cell is no time."""
        array = chunk.array(self.position)
        if self._date_parts and (read_numbers(array, {})[0] <= 31).any():
            self.read_as = "a year, a month and a day"
            parts = (chunk.array(position).cast(pa.string()) for position in self._date_parts)
            return self._by_distinct(pc.binary_join_element_wise(*parts, " "), self._of_words)
        if pa.types.is_timestamp(array.type):
            return _of_timestamps(array)
        if self.form and "%" in self.form:
            return self._by_distinct(array, self._of_pattern)
        if pa.types.is_integer(array.type) or pa.types.is_floating(array.type):
            return self._of_numbers(array)
        array = array.cast(pa.string())
        if pc.ascii_is_decimal(array).false_count == 0:
            with suppress(pa.ArrowInvalid):
                return self._of_numbers(array.cast(pa.int64()))
        for zone in (None, "UTC"):
            # A cast that fails is slow, so a few rows try it first.
            with suppress(pa.ArrowInvalid):
                without(array[:100], [""]).cast(pa.timestamp("us", zone))
                return _of_timestamps(without(array, [""]).cast(pa.timestamp("us", zone)))
        return self._by_distinct(array, self._of_words)

    def _by_distinct(self, array: pa.Array, parse: Callable[[pa.Array], np.ndarray]) -> np.ndarray:
        coded = pc.dictionary_encode(array)
        words = without(
            clean_words(coded.dictionary.cast(pa.string())), ["0000-00-00", "0000-00-00 00:00:00"]
        )
        times = np.zeros(len(words), np.int64)
        times[mask(words.is_valid())] = parse(words.drop_null())
        return spread(coded, times, 0)

    def _of_numbers(self, array: pa.Array) -> np.ndarray:
        numbers = np.nan_to_num(array.fill_null(0).to_numpy())
        dated = numbers if numbers.all() else numbers[numbers != 0]
        if not len(dated):
            return np.zeros(len(numbers), np.int64)
        low, high = dated.min(), dated.max()
        if self.form == "excel":
            seconds = np.round((numbers.astype(float) - SPREADSHEET_EPOCH_DAYS) * 86_400)
            return np.where(numbers == 0, 0, _scaled(seconds, MICROSECONDS))
        if self.form != "unix" and low >= FIRST_COMPACT_DAY and high <= LAST_COMPACT_DAY:
            days = _each(pa.array(numbers.astype(np.int64)).cast(pa.string()), _compact_day)
            # As Unix time, these would all fall in one fortnight of 1970.
            if np.mean(days != UNREADABLE) > 0.9:
                self.read_as = "YYYYMMDD"
                return days
        today = SPREADSHEET_EPOCH_DAYS + now() / _DAY + 1
        for first, last, what, form in (
            (SPREADSHEET_YEAR_2000, today, "a spreadsheet's day number", "excel"),
            (1970, 2100, "a year", "%Y"),
        ):
            if self.form != "unix" and not self.sheet.exact and first <= low and high <= last:
                raise VicinoError(
                    f"{self._place}: {dated[0]:g} looks like {what}. "
                    f"Give --date-format {form}, or --date-format unix if it counts seconds."
                )
        times, floor = np.zeros(len(numbers), np.int64), -np.inf
        for bound, factor in UNIX_TIME_UNITS:
            if floor <= low and high < bound:
                return _scaled(numbers, factor)
            if floor <= high and low < bound:
                rows = (numbers >= floor) & (numbers < bound)
                times[rows] = _scaled(numbers[rows], factor)
            floor = bound
        return times

    def _of_pattern(self, words: pa.Array) -> np.ndarray:
        times = _each(words, lambda word: unix_microseconds(datetime.strptime(word, self.form or "")))
        # A pattern given for one file leaves ISO 8601 in another as readable as it was.
        iso = (times == UNREADABLE) & mask(pc.match_substring_regex(words, r"^\d{4}-\d\d-\d\d|^\d{9,}$"))
        if iso.any() and not re.match(r"%Y.?%d", self.form or ""):
            times[iso] = self._of_words(words.filter(iso))
        return times

    def _of_words(self, words: pa.Array) -> np.ndarray:
        times = np.zeros(len(words), np.int64)
        numeric = mask(pc.match_substring_regex(words, r"^-?\d+([.,]\d+)?$"))
        numbers = pc.replace_substring(words.filter(numeric), ",", ".").cast(pa.float64())
        times[numeric] = self._of_numbers(numbers)

        day, clock, fraction, half, zone = pc.extract_regex(words.filter(~numeric), _PARTS).flatten()
        parts = np.array(
            [
                _each(day, self._day),
                _each(pc.binary_join_element_wise(clock, half, " "), _clock),
                pc.utf8_slice_codeunits(pc.utf8_rpad(fraction, 6, "0"), 0, 6).cast(pa.int64()).to_numpy(),
                _each(zone, _zone_correction),
            ]
        )
        times[~numeric] = np.where((parts == UNREADABLE).any(axis=0), UNREADABLE, parts.sum(axis=0))
        return times

    def _day(self, word: str) -> int:
        if found := _YEAR_FIRST.fullmatch(word):
            return _midnight(date(*map(int, found.groups())))
        if not (found := _YEAR_LAST.fullmatch(word)):
            return _named_day(word)
        first, second, year = int(found[1]), int(found[2]), int(found[4])
        if len(found[4]) == 2:
            if found[3] == "-" and self.form is None:
                raise VicinoError(
                    f"{self._place}: the year of {word!r} is unclear. Give --date-format, like %d-%m-%y."
                )
            year += 1900 if year >= 69 else 2000
        day, month = (first, second) if first == second or self._order == "day-first" else (second, first)
        return _midnight(date(year, month, day))

    @cached_property
    def _order(self) -> str:
        """Day or month first: the first date in the column that can be read only one way tells."""
        if self.form in ("day-first", "month-first"):
            return self.form
        example = ""
        for chunk in self.sheet.chunks():
            words = pc.utf8_trim_whitespace(chunk.array(self.position).cast(pa.string()))
            days = pc.struct_field(pc.extract_regex(pc.unique(words), _PARTS), "day")
            for found in filter(None, map(_YEAR_LAST.fullmatch, pc.unique(days).drop_null().to_pylist())):
                first, second = int(found[1]), int(found[2])
                if min(first, second) <= 12 < max(first, second) <= 31:
                    self.read_as = "day-first" if first > 12 else "month-first"
                    return self.read_as
                if not example and first != second and max(first, second) <= 12:
                    row = pc.index(pc.starts_with(words, found[0]), True).as_py()
                    example = f"{found[0]!r} ({self.sheet.unit} {chunk.lines[row]})"
        if not example:
            return "day-first"  # impossible dates, which are bad rows either way
        raise VicinoError(
            f"{self._place}: dates like {example} can be read two ways. "
            "Give --date-format day-first or --date-format month-first."
        )

    @property
    def _place(self) -> str:
        return f"{self.sheet.name}, column {self.sheet.names[self.position]}"


def _of_timestamps(array: pa.Array) -> np.ndarray:
    factor = {"s": 1e6, "ms": 1e3, "us": 1.0, "ns": 1e-3}[array.type.unit]
    return _scaled(array.cast(pa.int64()).fill_null(0).to_numpy(), factor)


def _scaled(numbers: np.ndarray, factor: float) -> np.ndarray:
    """The numbers times a factor, as integers.

    Whole ones stay exact, and an overflow stays far in the future or past.
    """
    if numbers.dtype.kind != "i":
        bound = _LATEST / factor
        return np.round(np.clip(numbers.astype(float), -bound, bound) * factor).astype(np.int64)
    numbers = numbers.astype(np.int64, copy=False)
    if factor < 1:
        return numbers // round(1 / factor)
    return np.clip(numbers, -_LATEST // int(factor), _LATEST // int(factor)) * int(factor)


def _each(words: pa.Array, parse: Callable[[str], int]) -> np.ndarray:
    def attempt(word: str) -> int:
        try:
            return parse(word)
        except VicinoError:
            raise
        except ValueError, re.error:
            return UNREADABLE

    coded = pc.dictionary_encode(words)
    return spread(coded, np.array([*map(attempt, coded.dictionary.to_pylist())], np.int64), 0)


def _midnight(day: date) -> int:
    return (day - date(1970, 1, 1)).days * _DAY


def _compact_day(word: str) -> int:
    return 0 if word == "0" else _midnight(date.fromisoformat(word))


@lru_cache(2**15)
def _named_day(word: str) -> int:
    """The midnight of a day like `Fri, 29 Jan 2021`, `January 29th, 2021` or `29-Jan-21`."""
    plain = re.sub(r"(?i)\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b|[-/.,]", " ", word)
    plain = " ".join(part[:3] if part.isalpha() else part for part in plain.split())
    for form in _MONTH_NAMED:
        with suppress(ValueError):
            return _midnight(datetime.strptime(plain, form).date())
    raise ValueError(word)


@lru_cache(2**18)
def _clock(word: str) -> int:
    clock, _, half = word.partition(" ")
    hour, minute, second = [*map(int, (clock or "0").split(":")), 0, 0][:3]
    if hour > (12 if half else 23) or minute > 59 or second > 60:
        raise ValueError(word)
    if half:
        hour = hour % 12 + 12 * (half[0] in "pP")
    return (hour * 3_600 + minute * 60 + second) * MICROSECONDS


def _zone_correction(word: str) -> int:
    found = re.search(r"([+-])(\d\d?):?(\d\d)?$", word)
    if not found:
        return 0
    return (int(found[2]) * 60 + int(found[3] or 0)) * 60 * MICROSECONDS * (-1 if found[1] == "+" else 1)
