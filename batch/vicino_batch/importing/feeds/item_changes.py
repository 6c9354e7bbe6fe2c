"""What has changed in a source's catalogue. Only those values are stored, so other changes stay."""

from collections.abc import Iterable

import numpy as np
import orjson
import pyarrow as pa

from vicino_core.arrow_rows import table_of
from vicino_core.catalogue.changes import DROP, ENTER, ITEM_SCHEMA, UPDATE, Action, ItemChange
from vicino_core.catalogue.items import UNLISTED, Catalogue, Item
from vicino_core.events.event import stamp_arrivals
from vicino_core.events.links import is_among


class ItemChanges:
    """Compares a source's rows with what its earlier imports made of its items."""

    def __init__(self, held: pa.Table, rows: pa.Table, replace: bool) -> None:
        self._held = {name: item for name, item in Catalogue(held).items.items() if not item.removed}
        is_known = is_among(rows["item_id"], [*self._held])
        self._entering = rows.filter(~is_known)
        self._wanted = Catalogue(
            rows.filter(is_known) if replace else pa.concat_tables([held, rows.filter(is_known)])
        ).items
        self.gone = [name for name in self._held if name not in self._wanted]

    def sizes(self) -> tuple[int, int]:
        """The source's number of items before, and now."""
        return len(self._held), len(self._held) - len(self.gone) + len(self._entering["item_id"].unique())

    def entering(self, action: Action = ENTER) -> pa.Table:
        """The rows of the items that are new to the source, or back in it."""
        position, rows = ITEM_SCHEMA.get_field_index("action"), self._entering
        return rows.set_column(position, ITEM_SCHEMA.field(position), pa.repeat(action, len(rows)))

    def updates(self) -> pa.Table:
        pairs = ((name, old, self._wanted.get(name)) for name, old in self._held.items())
        differing = (_update(name, old, new) for name, old, new in pairs if new and old[:-1] != new[:-1])
        return _stamped(change for change in differing if change != ItemChange(change.item_id, UPDATE))


def drops(item_ids: Iterable[str]) -> pa.Table:
    return _stamped(ItemChange(name, DROP) for name in item_ids)


def _update(item_id: str, old: Item, new: Item) -> ItemChange:
    """The values that differ. An empty one stands for none."""
    before, after = old.field_values(), new.field_values()
    fields = {name: after.get(name) for name in before | after if before.get(name) != after.get(name)}
    empty = UNLISTED._replace(title="", description="", vector=b"", published_at=0)
    values = {
        name: getattr(empty, name) if value is None else value
        for name in ("title", "tags", "available", "description", "vector", "published_at")
        if (value := getattr(new, name)) != getattr(old, name)
    }
    return ItemChange(item_id, UPDATE, fields=orjson.dumps(fields).decode() if fields else None, **values)


def _stamped(changes: Iterable[ItemChange]) -> pa.Table:
    rows = table_of(list(changes), ITEM_SCHEMA)
    position, first = ITEM_SCHEMA.get_field_index("arrival"), stamp_arrivals(len(rows))
    return rows.set_column(
        position, ITEM_SCHEMA.field(position), pa.array(np.arange(first, first + len(rows)))
    )
