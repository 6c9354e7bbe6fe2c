"""The catalogue by field, for conditions and caps. A field is indexed when a request first names it."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import compress
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from vicino_core.catalogue.items import Item
from vicino_core.garbage_collection import without_collections
from vicino_core.numeric.bitsets import bits_of, flags_of, no_bits
from vicino_engine.conditions.tree import AGE, BUILT_IN_NAMES, ITEM_ID, TAGS, TITLE, Operator, Value, as_value
from vicino_engine.items.postings import Postings

if TYPE_CHECKING:
    from vicino_engine.items.item_index import ItemIndex

# One value, several, or none as an empty tuple. Most cells have one, and a tuple would triple their memory.
Cell = Value | tuple[Value, ...]
# Columns of Vicino's own. No name in a condition can hold that quote.
TITLE_WORDS, STATE = "title`words", "`state"
PARTS = "`parts"  # after a field's name: its values, and the parts of a text such as `FR|DE`
_KINDS: tuple[type, ...] = float, str
_MOST_CHANGED, _MOST_UNCHECKED = 1_024, 8
_NO_POSTINGS: Mapping[type, Postings] = {}
_split, _is_number = re.compile("[|;,]").split, re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?").fullmatch
_words_in = re.compile(r"\w+").findall


def values_in(cell: Cell) -> tuple[Value, ...]:
    return cell if isinstance(cell, tuple) else (cell,)


def words_of(text: str) -> list[str]:
    return _words_in(text.casefold())


class Column(NamedTuple):
    """One field of every item. Its postings never change, so any thread may read them.

    The items that have changed since the main postings were made have small ones of their own.
    """

    cells: list[Cell]
    has_lists: bool
    main: Mapping[type, Postings]
    changed: frozenset[int] = frozenset()
    newer: Mapping[type, Postings] = _NO_POSTINGS
    unchanged: np.ndarray = no_bits(0)

    def matching(self, operator: Operator, others: Iterable[Value], count: int) -> np.ndarray:
        """Which of the first `count` items have a value in this relation to any of the `others`, as bits."""
        if operator == "!=":
            return self._gathered(count, self._add_all) & ~self.matching("==", others, count)

        def add(postings: Mapping[type, Postings], bits: np.ndarray) -> None:
            for other in others:
                postings[type(other)].add_matches(operator, other, bits, self.has_lists)

        return self._gathered(count, add)

    def holders_of(self, text: str) -> int:
        """About how many items have this value: recent changes do not count."""
        values = self.main[str].values
        return bisect_right(values, text) - bisect_left(values, text)

    def _add_all(self, postings: Mapping[type, Postings], bits: np.ndarray) -> None:
        for own in postings.values():
            own.add_run(0, len(own.items), bits, self.has_lists)

    def _gathered(self, count: int, add: Callable[[Mapping[type, Postings], np.ndarray], None]) -> np.ndarray:
        bits = no_bits(count)
        add(self.main, bits)
        if self.changed:
            bits[: len(self.unchanged)] &= self.unchanged
            add(self.newer, bits)
        return bits

    def with_changes(self, cells: dict[int, Cell]) -> Column:
        for index, cell in cells.items():
            self.cells[index] = cell
        changed, has_lists = self.changed.union(cells), self.has_lists or _has_lists(cells.values())
        newer, is_changed = _postings_of((i, self.cells[i]) for i in changed), np.zeros(len(self.cells), bool)
        is_changed[list(changed)] = True
        column = Column(self.cells, has_lists, self.main, changed, newer, ~bits_of(is_changed))
        return column if len(changed) <= _MOST_CHANGED else column.folded()

    def folded(self) -> Column:
        """The column with all its items in the main postings."""
        if not self.changed:
            return self
        is_changed = flags_of(~self.unchanged, 64 * len(self.unchanged))
        main = {kind: self.main[kind].replacing(is_changed, self.newer[kind]) for kind in _KINDS}
        return Column(self.cells, self.has_lists, main)


def _has_lists(cells: Iterable[Cell]) -> bool:
    """Whether any item has two numbers, or two texts."""
    return any(len(cell) > len({*map(type, cell)}) for cell in cells if isinstance(cell, tuple))


def _postings_of(cells: Iterable[tuple[int, Cell]]) -> dict[type, Postings]:
    found: dict[type, tuple[list[Value], list[int]]] = {kind: ([], []) for kind in _KINDS}
    for index, cell in cells:
        for value in cell if isinstance(cell, tuple) else (cell,):
            values, items = found[type(value)]
            values.append(value)
            items.append(index)
    return {kind: Postings.of(*found[kind], kind) for kind in _KINDS}


class Columns:
    """The columns that requests have needed, kept level with the catalogue."""

    def __init__(self, item_index: ItemIndex) -> None:
        self._item_index = item_index
        self._columns: dict[str, Column] = {}
        self._stale: dict[str, set[int]] = {}  # per column, the items that may have changed
        self._names = set(BUILT_IN_NAMES)
        self._knows_all_names = False

    @property
    def item_count(self) -> int:
        return len(self._item_index)

    @property
    def indexed(self) -> list[str]:
        return list(self._columns)

    def is_name(self, name: str) -> bool:
        """Whether any item has this field, or had it since the catalogue was loaded."""
        if name not in self._names and not self._knows_all_names:
            self.indexing([name])()
        return name in self._names

    def note_changes(self, indices: Sequence[int]) -> None:
        for stale in self._stale.values():
            stale.update(indices)
        for index in indices if self._stale else ():
            self._names.update(fields_of(self._item_index.items[index]))

    def __getitem__(self, name: str) -> Column:
        if name not in self._columns:
            if self._may_exist(name):
                self.indexing([name])()
            if name not in self._columns:
                self._columns[name] = Column([()] * self.item_count, False, _postings_of(()))
                self._stale[name] = set()
        column, stale = self._columns[name], self._stale[name]
        if stale:
            column.cells.extend([()] * (len(self._item_index) - len(column.cells)))
            cells = {
                index: self._cell(name, index, fields_of(self._item_index.items[index])) for index in stale
            }
            if changes := {index: cell for index, cell in cells.items() if cell != column.cells[index]}:
                column = self._columns[name] = column.with_changes(changes)
            stale.clear()
        return column

    def lacking(self, names: Iterable[str]) -> list[str]:
        """Those of these fields that would take a pass over the catalogue."""
        return [name for name in dict.fromkeys(names) if name not in self._columns and self._may_exist(name)]

    def _may_exist(self, name: str) -> bool:
        return not self._knows_all_names or name.removesuffix(PARTS) in self._names or name in _BUILT_IN

    def indexing(self, names: Collection[str]) -> Callable[[], None]:
        """The work of indexing these fields, which another thread may do while the catalogue changes."""
        count, reads_fields = len(self._item_index), not _BUILT_IN.keys() >= {*names}
        for name in names:
            self._stale.setdefault(name, set())

        @without_collections()
        def index() -> None:
            # Names that no item has must not cost a column each, so many are checked first.
            for item in range(count) if len(names) > _MOST_UNCHECKED and not self._knows_all_names else ():
                self._names.update(fields_of(self._item_index.items[item]))
            self._knows_all_names |= len(names) > _MOST_UNCHECKED
            found: dict[str, list[Cell]] = {name: [] for name in names if self._may_exist(name)}
            shared: dict[Cell, Cell] = {}
            for item in range(count):
                fields = fields_of(self._item_index.items[item]) if reads_fields else {}
                self._names.update(fields)
                for name, cells in found.items():
                    cell = self._cell(name, item, fields)
                    cells.append(shared.setdefault(cell, cell))
            self._knows_all_names |= reads_fields
            for name in filter(self._may_exist, found):
                column = Column(found[name], _has_lists(found[name]), _postings_of(enumerate(found[name])))
                self._columns.setdefault(name, column)

        return index

    def _cell(self, name: str, index: int, fields: dict[str, Any]) -> Cell:
        given = _parts_of(fields.get(name.removesuffix(PARTS))) if name.endswith(PARTS) else fields.get(name)
        if name in _BUILT_IN:
            given = _BUILT_IN[name](self._item_index, index)
        # Feeds write prices as text, and so does an import of a column in which one cell is no number.
        if type(given) is str and name not in _BUILT_IN and _is_number(given):
            return given, float(given)
        if not isinstance(given, list):
            return () if (value := as_value(given)) is None else value
        values = tuple({value: None for value in map(as_value, given) if value is not None})
        return values[0] if len(values) == 1 else values


def fields_of(item: Item) -> dict[str, Any]:
    """An item's fields. Those of an inner object are called `outer.inner`."""
    fields = item.field_values()
    return dict(_flattened(fields, "")) if item.fields and item.fields.count("{") > 1 else fields


def _parts_of(given: Any) -> Any:
    """A cell of a CSV file holds a list as text."""
    if not isinstance(given, str):
        return given
    parts = [part.strip(" \"'[]{}") for part in _split(given)]
    return [given, *parts, *(float(part) for part in parts if _is_number(part))]


def _flattened(fields: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for name, value in fields.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _state_of(item_index: ItemIndex, index: int) -> list[str]:
    item = item_index.items[index]
    is_known = not item.removed and (item.arrival >= 0 or index < item_index.modelled)
    return [*compress(("known", "available", "blocked"), (is_known, item.available, item.blocked))]


# The column of ages has the times from which they count, so that it does not change as time passes.
_BUILT_IN: dict[str, Callable[[ItemIndex, int], Any]] = {
    ITEM_ID: lambda item_index, index: item_index.item_ids[index],
    TITLE: lambda item_index, index: item_index.items[index].title,
    TITLE_WORDS: lambda item_index, index: words_of(item_index.items[index].title or ""),
    TAGS: lambda item_index, index: [tag.casefold() for tag in item_index.items[index].tags],
    STATE: _state_of,
    AGE: lambda item_index, index: item_index.start_of(index),
}
