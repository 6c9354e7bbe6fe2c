"""From a request's query string and body to the checked arguments of its route."""

from collections.abc import Callable
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin, get_type_hints
from urllib.parse import unquote_plus

import orjson
from pydantic import BaseModel, TypeAdapter, ValidationError
from starlette.types import Receive

from vicino_core import limits
from vicino_core.errors import FieldError, first_fault
from vicino_serving.access import Access
from vicino_serving.errors import Refusal


class Binding:
    """A route's declaration, read once."""

    def __init__(self, endpoint: Callable[..., Any], name: str) -> None:
        hints = get_type_hints(endpoint, include_extras=True)
        self.endpoint, self.name = endpoint, name
        self.access: Access = get_args(hints["live"])[1]
        self._query: type[BaseModel] | None = get_args(hints["query"])[0] if "query" in hints else None
        fields = self._query.model_fields if self._query else {}
        self._repeatable = {name for name, field in fields.items() if get_origin(field.annotation) is list}
        self._bodies = _body_adapters(hints["body"]) if "body" in hints else {}

    async def arguments(self, query_string: bytes, receive: Receive) -> dict[str, Any]:
        arguments: dict[str, Any] = {}
        try:
            if self._query:
                arguments["query"] = self._query.model_validate(self._parameters(query_string))
            if self._bodies:
                body = await _read_json(receive)
                if type(body) not in self._bodies:
                    raise FieldError("body", "must be a JSON object" + " or list" * (list in self._bodies))
                if type(body) is list and len(body) > limits.WRITES_PER_REQUEST:
                    raise FieldError("body", f"may hold at most {limits.WRITES_PER_REQUEST} entries")
                arguments["body"] = self._bodies[type(body)].validate_python(body)
        except ValidationError as error:
            raise first_fault(error) from None
        return arguments

    def _parameters(self, query_string: bytes) -> dict[str, Any]:
        found: dict[str, Any] = {}
        try:
            for pair in filter(None, query_string.decode().split("&")):
                name, _, value = pair.partition("=")
                if "%" in pair or "+" in pair:
                    name, value = unquote_plus(name, errors="strict"), unquote_plus(value, errors="strict")
                if name in self._repeatable:
                    found.setdefault(name, []).append(value)
                elif name in found:
                    raise FieldError(name, "is given more than once")
                else:
                    found[name] = value
        except UnicodeDecodeError:
            raise FieldError("query", "is not valid UTF-8") from None
        return found


def _body_adapters(hint: Any) -> dict[type, TypeAdapter[Any]]:
    """By the JSON type that each reads, so that an error speaks only of the form that was sent."""
    forms = get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
    bare = [get_args(form)[0] if get_origin(form) is Annotated else form for form in forms]
    return {get_origin(kind) or dict: TypeAdapter(form) for kind, form in zip(bare, forms, strict=True)}


async def _read_json(receive: Receive) -> Any:
    body, more = bytearray(), True
    while more:
        message = await receive()
        body += message.get("body", b"")
        more = message.get("more_body", False)
        if len(body) > limits.BODY_BYTES:
            raise Refusal(413, f"is larger than {limits.BODY_BYTES // 2**20} MiB", "body")
    try:
        return orjson.loads(body)
    except orjson.JSONDecodeError as error:
        raise FieldError("body", f"is not valid JSON: {error}") from None
