"""Placements: stored defaults for lists."""

import asyncio
from typing import Annotated, Any, NotRequired

import orjson
from fastapi import Query
from typing_extensions import TypedDict

from vicino_core.catalogue.placements import PlacementChange
from vicino_core.errors import FieldError, VicinoError
from vicino_core.inputs import Input
from vicino_core.redis_store.stream_entries import CatalogueUpdate
from vicino_core.settings.experiment import Name
from vicino_engine.placements import Placement
from vicino_ops.experiments.register import register_placement
from vicino_serving.http.endpoints import ForReaders, ForWriters, new_router
from vicino_serving.routes.replies import STALE_CATALOGUE, WRITE_ROUTE, WriteQuery, written

router = new_router("Placements")


class PlacementsQuery(Input):
    """Which placement to read."""

    name: Name | None = None


class RemovePlacementQuery(WriteQuery):
    """Which placement to remove."""

    name: Name


class StoredPlacements(TypedDict):
    """Placements as they were put, by name."""

    placements: list[dict[str, Any]]
    degraded: NotRequired[str]


@router.put("/v1/placements", **WRITE_ROUTE)
async def put_placement(server: ForWriters, query: Annotated[WriteQuery, Query()], body: Placement) -> Any:
    """Add or replace a placement. Every server process uses it from the next request on."""
    loaded, _ = await server.reader.read(None)
    await loaded.index_columns(body.columns)
    change = body.checked_change(loaded.scorer)
    if body.experiment:
        try:
            await asyncio.to_thread(register_placement, server.home, server.settings, body, loaded.scorer)
        except VicinoError as error:
            raise FieldError("experiment", str(error)) from None
    await server.writer.add_catalogue_update(CatalogueUpdate(placements=[change]))
    return written(1, query.wait)


@router.get("/v1/placements", response_model=StoredPlacements)
async def list_placements(server: ForReaders, query: Annotated[PlacementsQuery, Query()]) -> Any:
    """All placements, or the one with this name."""
    loaded, packed = await server.reader.read(None)
    placements = loaded.scorer.item_index.catalogue.placements
    stored = filter(None, map(placements.get, [query.name] if query.name else placements.names()))
    found = StoredPlacements(placements=[orjson.loads(one.content or "{}") for one in stored])
    if packed is None:
        found["degraded"] = STALE_CATALOGUE
    return found


@router.delete("/v1/placements", **WRITE_ROUTE)
async def remove_placement(server: ForWriters, query: Annotated[RemovePlacementQuery, Query()]) -> Any:
    """Remove a placement. A list that names it is then refused."""
    await server.writer.add_catalogue_update(CatalogueUpdate(placements=[PlacementChange(query.name, None)]))
    return written(1, query.wait)
