"""Refuses, at start-up, whatever FastAPI lets a route declare and the dispatcher would not carry out."""

import inspect
from collections.abc import Iterable, Iterator
from typing import Any, get_args, get_origin, get_type_hints

from fastapi import APIRouter, FastAPI, params
from fastapi.datastructures import DefaultPlaceholder
from fastapi.routing import APIRoute
from pydantic import BaseModel
from starlette.responses import Response

from vicino_serving.http.endpoints import ForAnyone, ForOwners, ForProfiles, ForReaders, ForWriters, Granted

_RESPONSE_FILTERS = ("include", "exclude", "exclude_unset", "exclude_defaults", "exclude_none")


def checked_routes(routers: Iterable[APIRouter], api: FastAPI) -> dict[tuple[str, str], APIRoute]:
    """The routers' routes, by method and path."""
    if api.router.dependencies or api.user_middleware:
        raise TypeError("The dispatcher would ignore the application's dependencies and middleware.")
    routes: dict[tuple[str, str], APIRoute] = {}
    for route in (route for router in routers for route in router.routes):
        if type(route) is not APIRoute:
            raise TypeError(f"The dispatcher would ignore {route!r}: a router may hold only plain routes.")
        for ignored in _ignored_in(route):
            raise TypeError(f"The dispatcher would ignore {ignored} of {route.path}. See endpoints.py.")
        for method in route.methods or ():
            if routes.setdefault((method, route.path), route) is not route:
                raise TypeError(f"The dispatcher would ignore the second {method} {route.path}.")
    return routes


def _ignored_in(route: APIRoute) -> Iterator[str]:
    hints = get_type_hints(route.endpoint, include_extras=True)
    if route.dependencies:
        yield "the dependencies"
    if route.param_convertors:
        yield "the path parameters"
    if not inspect.iscoroutinefunction(route.endpoint):
        yield "the function, which is not async,"
    if any(getattr(route, f"response_model_{option}") for option in _RESPONSE_FILTERS):
        yield "the response filters"
    returned = hints.get("return")
    makes_its_response = isinstance(returned, type) and issubclass(returned, Response)
    if not isinstance(route.response_class, DefaultPlaceholder) and not makes_its_response:
        yield "the response class"
    parameters = inspect.signature(route.endpoint).parameters
    if next(iter(parameters), None) != "server":
        yield "the access, as `server` does not come first,"
    for name, parameter in parameters.items():
        if parameter.default is not parameter.empty or not _is_bound(name, hints.get(name), route):
            yield f"the parameter `{name}`"


def _is_bound(name: str, hint: Any, route: APIRoute) -> bool:
    match name, get_args(hint):
        case "server", _:
            return hint in (ForAnyone, ForReaders, ForProfiles, ForOwners, ForWriters)
        case "granted", _:
            return bool(hint == Granted)
        case "query", (model, params.Query()) if not get_origin(model) and issubclass(model, BaseModel):
            return not any(field.validation_alias for field in model.model_fields.values())
        case "body", parts:
            # A marker such as `Depends`, `Form` or `Body(embed=True)` asks for more than plain JSON.
            is_marked = any(isinstance(part, params.Depends | params.Param | params.Body) for part in parts)
            return route.body_field is not None and not is_marked
    return False
