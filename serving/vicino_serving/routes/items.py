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
from vicino_core.events.timestamps import iso_time
from vicino_core.inputs import Id, Ids
from vicino_core.redis_store.stream_entries import CatalogueUpdate
from vicino_engine.browsing import BROWSED_COLUMNS, ItemFilter, in_order_of_id
from vicino_engine.placements import check_names, columns_named
from vicino_engine.requests import Length
from vicino_serving.http.endpoints import ForReaders, ForWriters, Reply, new_router
from vicino_serving.routes.replies import STALE_CATALOGUE, WRITE_ROUTE, WriteQuery, written
from vicino_serving.state.server_state import ServerState

router = new_router("Catalogue")

Write = Annotated[WriteQuery, Query()]


class ItemsQuery(ItemFilter):
    """Which items to look up, search for or page through."""

    item_id: Ids = Field(default_factory=list, description="Look these up. Unknown ones are left out.")
    q: str | None = Field(default=None, max_length=limits.ID_LENGTH, description="Words of a title.")
    n: Length = 10
    offset: int = Field(default=0, ge=0, le=2**31, description="How many to skip first.")


class RemoveQuery(WriteQuery):
    """Which item to remove."""

    item_id: Id


class StoredItem(TypedDict):
    """An item as the catalogue has it."""

    item_id: str
    title: str | None
    tags: list[str]
    available: bool
    blocked: NotRequired[bool]
    published_at: NotRequired[str]
    fields: dict[str, Any]
    description: NotRequired[str]
    vector: NotRequired[list[float]]


class StoredItems(TypedDict):
    """The items found. `degraded` says why they may be out of date, where they may."""

    items: list[StoredItem]
    total: NotRequired[int]  # of the items that pass, when paging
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
    """Look items up by id, or search the available ones by title, or with neither page through them all."""
    if query.item_id and query.q is not None:
        raise FieldError("item_id", "give either item_id or q")
    loaded, packed = await server.reader.read(None)
    item_index, is_paging, passing = loaded.scorer.item_index, not query.item_id and query.q is None, None
    if is_paging or not query.model_fields_set.isdisjoint(ItemFilter.model_fields):
        await loaded.index_columns([*BROWSED_COLUMNS, *columns_named(query)])
        check_names(query, loaded.scorer, has_seeds=False)
        passing = query.passing(loaded.scorer)
    if is_paging and passing is not None:
        indices = in_order_of_id(loaded.scorer, passing)
        item_ids = [item_index.item_ids[i] for i in indices[query.offset : query.offset + query.n].tolist()]
    elif query.q is None:
        known = zip(query.item_id, item_index.indices(query.item_id), strict=True)
        item_ids = [
            name
            for name, index in known
            if (name in item_index.catalogue.items or 0 <= index < item_index.modelled)
            and (passing is None or passing[index])
        ]
    else:
        item_ids = await loaded.titles.search(query.q, query.offset + query.n, passing)
        del item_ids[: query.offset]
    items = [(item_id, item_index.catalogue.get(item_id)) for item_id in item_ids]
    found = StoredItems(items=[_stored(item_id, item) for item_id, item in items if not item.removed])
    if is_paging:
        found["total"] = len(indices)
    if packed is None:
        found["degraded"] = STALE_CATALOGUE
    return found


def _stored(item_id: str, item: Item) -> StoredItem:
    stored = StoredItem(
        item_id=item_id,
        title=item.title,
        tags=list(item.tags),
        available=item.available,
        fields=item.field_values(),
    )
    if item.blocked:
        stored["blocked"] = True
    if item.published_at is not None:
        stored["published_at"] = iso_time(item.published_at)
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
