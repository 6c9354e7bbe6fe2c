"""The catalogue as it stands after its changes."""

from collections.abc import Iterable, Iterator
from operator import itemgetter
from sys import intern
from typing import Any, NamedTuple

import numpy as np
import orjson
import pyarrow as pa

from vicino_core.catalogue.changes import DROP, ENTER, PATCH, PUT, REMOVE, UPDATE, ItemChange
from vicino_core.catalogue.placements import Placements
from vicino_core.garbage_collection import without_collections

# A server loads in a thread, and answers no request while this many are converted.
_ROWS_AT_ONCE = 10_000


class Item(NamedTuple):
    """What the catalogue says of one item now."""

    title: str | None = None
    tags: tuple[str, ...] = ()
    available: bool = True
    fields: str | None = None
    description: str | None = None
    vector: bytes | None = None
    published_at: int | None = None
    blocked: bool = False
    removed: bool = False  # kept as a tombstone, since an item that is not in the catalogue is available
    dropped: bool = False  # removed only in that its feed lacks it
    arrival: int = -1

    @property
    def shown(self) -> bool:
        return self.available and not self.removed and not self.blocked

    def field_values(self) -> dict[str, Any]:
        return orjson.loads(self.fields) if self.fields else {}


UNLISTED = Item()


class Catalogue:
    """Items by id, after their changes in order of arrival, and the placements that list them."""

    @without_collections()
    def __init__(self, changes: pa.Table | None = None) -> None:
        self.items: dict[str, Item] = {}
        self.placements = Placements()
        if changes is not None:
            for rows in _by_arrival(changes):
                self.apply(rows)

    def get(self, item_id: str) -> Item:
        return self.items.get(item_id, UNLISTED)

    def apply(self, changes: Iterable[tuple[Any, ...]]) -> None:
        """Apply changes in order. One that the catalogue has already does nothing."""
        for change in changes:
            item_id, action, title, tags, available, fields, description, vector, dated, blocked, arrival = (
                change
            )
            before = self.items.get(item_id, UNLISTED)
            if arrival <= before.arrival:
                continue
            blocked = before.blocked if blocked is None else blocked
            if action in (REMOVE, DROP):
                is_dropped = action == DROP and (before.dropped or not before.removed)
                self.items[item_id] = Item(blocked=blocked, removed=True, dropped=is_dropped, arrival=arrival)
                continue
            base = UNLISTED if action == PUT else before
            if fields and action != PUT and (base.fields or "null" in fields):
                fields = _patched(base, fields)
            # A price update must not bring a removed item back.
            stays_removed = base.removed and not (
                available if action == PATCH else action == ENTER and base.dropped
            )
            item = Item(
                base.title if title is None else title,
                base.tags if tags is None else tuple(map(intern, tags)),
                base.available if available is None else available,
                fields or base.fields,
                base.description if description is None else description or None,
                base.vector if vector is None else vector or None,
                base.published_at if dated is None else dated,
                blocked,
                stays_removed,
                stays_removed and base.dropped,
                arrival,
            )
            self.items[item_id] = _updated(before, item) if action == UPDATE else item

    def changes(self) -> list[ItemChange]:
        """One change per item, which together make this catalogue."""
        return [
            ItemChange(
                item_id,
                DROP if item.dropped else REMOVE if item.removed else PUT,
                title=item.title,
                tags=list(item.tags),
                available=item.available,
                fields=item.fields,
                description=item.description,
                vector=item.vector,
                published_at=item.published_at,
                blocked=item.blocked,
                arrival=item.arrival,
            )
            for item_id, item in self.items.items()
        ]


def _by_arrival(changes: pa.Table) -> Iterator[list[tuple[Any, ...]]]:
    """The rows in order, some at a time. Arrow cannot sort a table with over 2 GiB in one column."""
    batches = changes.select(ItemChange._fields).to_batches()
    starts = np.cumsum([0, *map(len, batches)])
    order = np.argsort(changes["arrival"].to_numpy(), kind="stable")
    for first in range(0, len(order), _ROWS_AT_ONCE):
        positions = np.sort(order[first : first + _ROWS_AT_ONCE])
        numbers = np.searchsorted(starts, positions, "right") - 1
        rows: list[tuple[Any, ...]] = []
        for number in np.unique(numbers):
            some = batches[number].take(positions[numbers == number] - starts[number])
            rows += zip(*some.to_pydict().values(), strict=True)
        yield sorted(rows, key=itemgetter(ItemChange._fields.index("arrival")))


def _updated(before: Item, item: Item) -> Item:
    """An unsold item's age counts from its arrival, and a new price must not make it new."""
    return item._replace(
        title=item.title or None,
        fields=None if item.fields == "{}" else item.fields,
        published_at=item.published_at or None,
        arrival=item.arrival if before.arrival < 0 else before.arrival,
    )


def _patched(item: Item, fields: str) -> str:
    merged = item.field_values() | orjson.loads(fields)
    return orjson.dumps({name: value for name, value in merged.items() if value is not None}).decode()
