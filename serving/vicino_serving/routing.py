"""How a route is declared: an async function of `live`, and of a `query` model or a `body`."""

from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Depends
from fastapi.security import HTTPBearer

from vicino_serving.access import Access
from vicino_serving.errors import ErrorBody
from vicino_serving.live import Live

_READ_KEY = HTTPBearer(scheme_name="ReadKey", description="A read key or a write key, where keys are set.")
_WRITE_KEY = HTTPBearer(scheme_name="WriteKey", description="A write key, where keys are set.")

# The type of a route's `live` says who may call it: to the dispatcher, and to OpenAPI.
ForAnyone = Annotated[Live, Access.OPEN, Depends(lambda: None)]
ForReaders = Annotated[Live, Access.READ, Depends(_READ_KEY)]
ForWriters = Annotated[Live, Access.WRITE, Depends(_WRITE_KEY)]

_REFUSALS = {
    401: "The API key is missing or wrong.",
    403: "The key, the host or the origin is not allowed.",
    413: "The body is too large.",
    422: "The request is invalid, and nothing was stored.",
    503: "Try again after the time in Retry-After.",
}


@dataclass
class Reply:
    """What a route returns where its status is not 200."""

    status: int
    body: Any


def new_router(subject: str) -> APIRouter:
    refusals: dict[int | str, dict[str, Any]] = {
        status: {"model": ErrorBody, "description": text} for status, text in _REFUSALS.items()
    }
    # The HTTP server gives these two by itself.
    refusals[414] = {"description": "The URL is longer than 64 KiB. This answer has no body."}
    refusals[431] = {"description": "The URL and the headers are too large. This answer has no body."}
    return APIRouter(tags=[subject], responses=refusals, generate_unique_id_function=lambda route: route.name)
