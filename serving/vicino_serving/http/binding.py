"""From a request's query string and body to the checked arguments of its route."""

from collections.abc import Iterator
from itertools import islice
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin, get_type_hints
from urllib.parse import unquote_plus

from fastapi.routing import APIRoute
from pydantic import BaseModel, FailFast, TypeAdapter, ValidationError
from starlette.types import Receive

from vicino_core import limits
from vicino_core.errors import FieldError, first_fault
from vicino_serving.http.access import Access, Caller
from vicino_serving.http.bodies import Uploads
from vicino_serving.http.endpoints import ForOwners, ForProfiles

_NAME_SHOWN = 100


class Binding:
    """A route's declaration, read once."""

    def __init__(self, route: APIRoute, name: str, uploads: Uploads) -> None:
        hints = get_type_hints(route.endpoint, include_extras=True)
        self.endpoint, self.name, self.status = route.endpoint, name, route.status_code or 200
        self.access: Access = get_args(hints["server"])[1]
        self.takes_tokens = hints["server"] in (ForProfiles, ForOwners)
        self._uploads, self._takes_access = uploads, "granted" in hints
        self._query: type[BaseModel] | None = get_args(hints["query"])[0] if "query" in hints else None
        fields = self._query.model_fields if self._query else {}
        self._is_list = {name: _takes_list(field.annotation) for name, field in fields.items()}
        self._bodies = _body_adapters(hints["body"]) if "body" in hints else {}
        self._shape = _Shape(hints.get("body"))

    async def arguments(self, query_string: bytes, receive: Receive, caller: Caller) -> dict[str, Any]:
        """The route's checked `query`, `body` and `granted`, of those that it takes."""
        arguments: dict[str, Any] = {}
        try:
            if self._query:
                arguments["query"] = self._query.model_validate(self._parameters(query_string))
            if self._bodies:
                if not self._query:
                    self._parameters(query_string)
                arguments["body"] = self._checked_body(await self._uploads.read_json(receive))
        except ValidationError as error:
            fault = first_fault(error)
            raise FieldError(fault.field[:_NAME_SHOWN], fault.cause) from None
        # Checked here and not by each route, so that a route which gains a `user_id` cannot forget it.
        for given in arguments.values() if caller.access < Access.PROFILE else ():
            for one in given if isinstance(given, list) else (given,):
                caller.check_ids(one)
        if self._takes_access:
            arguments["granted"] = caller.access
        return arguments

    def _parameters(self, query_string: bytes) -> dict[str, Any]:
        found: dict[str, Any] = {}
        try:
            for pair in filter(None, query_string.decode().split("&")):
                name, _, value = pair.partition("=")
                if "%" in pair or "+" in pair:
                    name, value = unquote_plus(name, errors="strict"), unquote_plus(value, errors="strict")
                if (is_list := self._is_list.get(name)) is None:
                    cause = "unknown name" if self._query else "this route takes its fields in the body"
                    raise FieldError(name[:_NAME_SHOWN] or "query", cause)
                if is_list:
                    found.setdefault(name, []).append(value)
                elif name in found:
                    raise FieldError(name, "is given more than once")
                else:
                    found[name] = value
        except UnicodeDecodeError:
            raise FieldError("query", "is not valid UTF-8") from None
        return found

    def _checked_body(self, body: Any) -> Any:
        if type(body) not in self._bodies:
            raise FieldError("body", "must be a JSON object" + " or list" * (list in self._bodies))
        if type(body) is list and len(body) > limits.WRITES_PER_REQUEST:
            raise FieldError("body", f"may hold at most {limits.WRITES_PER_REQUEST} entries")
        self._shape.trim(body)
        return self._bodies[type(body)].validate_python(body)


class _Shape:
    """The names that the objects of a type may have, and the shapes of the objects inside them."""

    def __init__(self, hint: Any) -> None:
        fields = {name: field for model in _models_in(hint) for name, field in model.model_fields.items()}
        self._names = list(fields)
        self._inner = {
            name: _Shape(field.annotation)
            for name, field in fields.items()
            if any(_models_in(field.annotation))
        }

    def trim(self, value: Any) -> None:
        """Cut a run of unknown names short, as Pydantic makes an error of every one."""
        # It refuses a longer list by its length, and never looks at the rest.
        for one in islice(value, limits.IDS_PER_REQUEST + 1) if type(value) is list else (value,):
            if type(one) is dict:
                if len(one) > len(self._names) + 1:
                    # More names than the type has, so the first unknown one is among them.
                    first = islice(one, len(self._names) + 1)
                    kept = {name: one[name] for name in (*first, *self._names) if name in one}
                    one.clear()
                    one.update(kept)
                for name in self._inner.keys() & one.keys():
                    self._inner[name].trim(one[name])


def _models_in(hint: Any) -> Iterator[type[BaseModel]]:
    if get_origin(hint):
        for inner in get_args(hint):
            yield from _models_in(inner)
    elif isinstance(hint, type) and issubclass(hint, BaseModel):
        yield hint


def _body_adapters(hint: Any) -> dict[type, TypeAdapter[Any]]:
    """A body's validators, by the JSON type that each reads, so an error speaks only of the form sent."""
    adapters: dict[type, TypeAdapter[Any]] = {}
    for form in get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,):
        kind = get_origin(get_args(form)[0] if get_origin(form) is Annotated else form) or dict
        adapters[kind] = TypeAdapter(Annotated[form, FailFast()] if kind is list else form)
    return adapters


def _takes_list(hint: Any) -> bool:
    """Whether a list is one of the type's forms, so that its parameter may repeat."""
    if get_origin(hint) in (Union, UnionType, Annotated):
        return any(map(_takes_list, get_args(hint)))
    return get_origin(hint) is list
