"""Liveness, readiness and metrics."""

from typing import Any

from fastapi.responses import PlainTextResponse
from typing_extensions import TypedDict

from vicino_serving.errors import HttpError
from vicino_serving.http.endpoints import ForAnyone, ForReaders, new_router

router = new_router("Health")


class Alive(TypedDict):
    """The process runs."""

    status: str


class Ready(Alive):
    """The server is ready: with this model, and with or without Redis."""

    model: str
    redis: bool


@router.get("/healthz", response_model=Alive)
async def healthz(server: ForAnyone) -> Any:
    """200 while the process runs."""
    return Alive(status="ok")


@router.get("/readyz", response_model=Ready)
async def readyz(server: ForAnyone) -> Any:
    """200 once a model is loaded and Redis has the profiles. It stays so if Redis goes: lists still work."""
    version = server.models.current().scorer.version
    if not server.redis.has_profiles:
        raise HttpError(503, "Redis does not have all the profiles yet. The worker merges them from the log.")
    return Ready(status="ok", model=version, redis=server.reader.is_up)


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(server: ForReaders) -> PlainTextResponse:
    """Prometheus metrics of all this server's processes."""
    return PlainTextResponse(await server.metrics.exposition(), media_type="text/plain; version=0.0.4")
