"""How a route is declared: an async function of `server`, and of any of `query`, `body` and `granted`.

The dispatcher fills in these four and nothing else, and route_checks.py refuses a route that asks for more.
"""

import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar, get_args, get_type_hints

from fastapi import APIRouter, Depends
from fastapi.security import HTTPBearer
from pydantic import BaseModel

from vicino_serving.errors import ErrorBody
from vicino_serving.http.access import Access
from vicino_serving.state.server_state import ServerState

Endpoint = TypeVar("Endpoint", bound=Callable[..., Awaitable[Any]])

_READ_KEY = HTTPBearer(
    scheme_name="ReadKey",
    description="Where keys are set, it needs one. A read key may name nobody, and not use `user_knn`.",
)
_PROFILE_KEY = HTTPBearer(
    scheme_name="ProfileKey",
    description="Where keys are set, it needs a profile key, a write key or a user token.",
)
_WRITE_KEY = HTTPBearer(scheme_name="WriteKey", description="Where keys are set, it needs a write key.")
_OWNERS_KEY = HTTPBearer(
    scheme_name="OwnersKey", description="Where keys are set, it needs a write key or a user token."
)

# The type of a route's `server` says who may call it: to the dispatcher, and to OpenAPI.
ForAnyone = Annotated[ServerState, Access.OPEN, Depends(lambda: None)]
ForReaders = Annotated[ServerState, Access.READ, Depends(_READ_KEY)]
ForProfiles = Annotated[ServerState, Access.PROFILE, Depends(_PROFILE_KEY)]
ForWriters = Annotated[ServerState, Access.WRITE, Depends(_WRITE_KEY)]
ForOwners = Annotated[ServerState, Access.WRITE, Depends(_OWNERS_KEY)]
# The type of `granted`: what this caller may do, for a route where that decides more than the above.
Granted = Annotated[Access, Depends(lambda: None)]

_REFUSALS = {
    401: "The API key or the token is missing, wrong or expired.",
    403: "The key, the host or the origin is not allowed.",
    408: "The body did not arrive in time.",
    409: "The write contradicts an earlier one.",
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
    """A router for one subject's routes, with the errors that all may give."""
    refusals: dict[int | str, dict[str, Any]] = {
        status: {"model": ErrorBody, "description": text} for status, text in _REFUSALS.items()
    }
    # The HTTP server gives these two by itself.
    refusals[414] = {"description": "The URL is longer than 64 KiB. This answer has no body."}
    refusals[431] = {"description": "The URL and the headers are too large. This answer has no body."}
    return APIRouter(tags=[subject], responses=refusals, generate_unique_id_function=lambda route: route.name)


def get_or_post(
    router: APIRouter,
    path: str,
    response_model: Any,
    *,
    body: type[BaseModel] | None = None,
    post_name: str | None = None,
) -> Callable[[Endpoint], Endpoint]:
    """Declare a GET, and a POST that takes the same `query` as a JSON body, since a URL holds only 64 KiB.

    `body` is the POST's model, where that has more fields than the GET's.
    """

    def declare(endpoint: Endpoint) -> Endpoint:
        hints = get_type_hints(endpoint, include_extras=True)
        query = get_args(hints.pop("query"))[0]
        hints["body"] = model = body or query
        if hints["server"] == ForProfiles and "history" in model.model_fields:
            hints["server"] = ForReaders

        async def by_post(server: ServerState, body: BaseModel, **others: Any) -> Any:
            return await endpoint(server, query=body, **others)

        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        parameters = [
            inspect.Parameter(n, kind, annotation=hint) for n, hint in hints.items() if n != "return"
        ]
        by_post.__annotations__ = hints
        vars(by_post)["__signature__"] = inspect.Signature(parameters)
        router.get(path, response_model=response_model)(endpoint)
        router.post(
            path,
            response_model=response_model,
            name=post_name or f"{endpoint.__name__}_by_post",
            description=(body and body.__doc__) or "The same, with the fields in a JSON body.",
        )(by_post)
        return endpoint

    return declare
