"""The catalogue."""

from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Any, NotRequired

import numpy as np
import orjson
from fastapi import Query
from pydantic import Field
from typing_extensions import TypedDict

from vicino_core import limits
from vicino_core.catalogue.changes import PATCH, PUT, REMOVE, VECTOR_TYPE, Action, ItemChange, ItemInput
from vicino_core.catalogue.items import Item
from vicino_core.errors import FieldError
from vicino_core.inputs import Id, Ids, Input
from vicino_core.redis_store.stream_entries import CatalogueUpdate
from vicino_engine.requests import Length
from vicino_serving.http.endpoints import ForReaders, ForWriters, Reply, new_router
from vicino_serving.routes.replies import WRITE_ROUTE, WriteQuery, written
from vicino_serving.state.server_state import ServerState

router = new_router("Catalogue")

Write = Annotated[WriteQuery, Query()]


class ItemsQuery(Input):
    """Which items to look up or search for."""

    item_id: Ids = Field(default_factory=list, description="Look these up. Unknown ones are left out.")
    q: str | None = Field(default=None, max_length=limits.ID_LENGTH, description="Words of a title.")
    n: Length = 10


class RemoveQuery(WriteQuery):
    """Which item to remove."""

    item_id: Id


class StoredItem(TypedDict):
    """An item as the catalogue has it."""

    item_id: str
    title: str | None
    tags: list[str]
    available: bool
    fields: dict[str, Any]
    description: NotRequired[str]
    vector: NotRequired[list[float]]


class StoredItems(TypedDict):
    """The items found. `degraded` says why they may be out of date, where they may."""

    items: list[StoredItem]
    degraded: NotRequired[str]


@router.put("/v1/items", **WRITE_ROUTE)
async def put_items(server: ForWriters, query: Write, body: ItemInput | list[ItemInput]) -> Any:
    """Add or replace one item or a list."""
    return await _store(server, _changes(body, PUT), query.wait)


@router.patch("/v1/items", **WRITE_ROUTE)
async def patch_items(server: ForWriters, query: Write, body: ItemInput | list[ItemInput]) -> Any:
    """Change only what is given. `fields` are merged, and a null removes one."""
    return await _store(server, _changes(body, PATCH), query.wait)


@router.delete("/v1/items", **WRITE_ROUTE)
async def remove_item(server: ForWriters, query: Annotated[RemoveQuery, Query()]) -> Any:
    """Remove an item from the catalogue and from every list, until it is put again."""
    return await _store(server, [ItemChange(query.item_id, REMOVE)], query.wait)


@router.get("/v1/items", response_model=StoredItems)
async def find_items(server: ForReaders, query: Annotated[ItemsQuery, Query()]) -> Any:
    """Look items up by id, hidden ones too, or search the available ones by title, most popular first."""
    if bool(query.item_id) == (query.q is not None):
        raise FieldError("item_id", "give either item_id or q")
    loaded, packed = await server.reader.read(None)
    item_index = loaded.scorer.item_index
    if query.q is None:
        known = zip(query.item_id, item_index.indices(query.item_id), strict=True)
        item_ids = [
            name
            for name, index in known
            if name in item_index.catalogue.items or 0 <= index < item_index.modelled
        ]
    else:
        item_ids = await loaded.titles.search(query.q, query.n)
    items = [(item_id, item_index.catalogue.get(item_id)) for item_id in item_ids]
    found = StoredItems(items=[_stored(item_id, item) for item_id, item in items if not item.removed])
    if packed is None:
        found["degraded"] = "Redis is unavailable, so the newest changes may be missing."
    return found


def _stored(item_id: str, item: Item) -> StoredItem:
    stored = StoredItem(
        item_id=item_id,
        title=item.title,
        tags=list(item.tags),
        available=item.available,
        fields=item.field_values(),
    )
    if item.description:
        stored["description"] = item.description
    if item.vector:
        # orjson writes a float32 as people do: 0.1, where a plain widening gives 0.10000000149.
        stored["vector"] = orjson.loads(
            orjson.dumps(np.frombuffer(item.vector, VECTOR_TYPE), option=orjson.OPT_SERIALIZE_NUMPY)
        )
    return stored


def _changes(body: ItemInput | list[ItemInput], action: Action) -> list[ItemChange]:
    items = body if isinstance(body, list) else [body]
    for item_id, count in Counter(item.item_id for item in items).most_common(1):
        if count > 1:
            raise FieldError("item_id", f"{item_id!r} stands more than once in the request")
    return [ItemChange.of(item, action) for item in items]


async def _store(server: ServerState, changes: Sequence[ItemChange], wait: bool) -> Reply:
    """Store catalogue changes.

    Every read catches up with their stream first, so a stored change is an applied one.
    """
    await server.writer.add_catalogue_update(CatalogueUpdate(items=changes))
    return written(len(changes), wait)
