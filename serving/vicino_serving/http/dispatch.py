"""Calls the routes.

FastAPI declares them and serves their documentation. Its general routing and per-parameter dependency
solving cost more than ranking does, so a request goes from one dictionary lookup to its route.
"""

import logging
from collections.abc import Iterable
from time import perf_counter
from typing import Any

import orjson
from fastapi import APIRouter, FastAPI
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from vicino_core.errors import FieldError
from vicino_serving.errors import HttpError
from vicino_serving.http.access import Access, Guard
from vicino_serving.http.binding import Binding
from vicino_serving.http.bodies import Uploads
from vicino_serving.http.endpoints import Reply
from vicino_serving.http.route_checks import checked_routes
from vicino_serving.state.server_state import ServerState

_JSON_HEADERS = [(b"content-type", b"application/json"), (b"x-content-type-options", b"nosniff")]
_HEADERS_BY_STATUS = {
    401: [(b"www-authenticate", b"Bearer")],
    408: [(b"connection", b"close")],
    503: [(b"retry-after", b"1")],
}
_OTHER = "other other"  # a path that callers choose must not become a metric's label

logger = logging.getLogger("vicino.api")


class Dispatcher:
    """The ASGI application: it checks the key, binds the arguments, and calls the route."""

    def __init__(self, routers: Iterable[APIRouter], server: ServerState, pages: FastAPI) -> None:
        self._server, self._pages, self._guard = server, pages, Guard(server.settings)
        self._routes: dict[str, dict[str, Binding]] = {}
        uploads = Uploads()
        for (method, path), route in checked_routes(routers, pages).items():
            self._routes.setdefault(path, {})[method] = Binding(route, f"{method} {path}", uploads)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._pages(scope, receive, send)
        headers, started = _JSON_HEADERS, perf_counter()
        answer: Any
        try:
            methods = self._routes.get(scope["path"])
            binding = methods and methods.get("GET" if scope["method"] == "HEAD" else scope["method"])
            needed = (binding.access, binding.takes_tokens) if binding else (Access.OPEN, False)
            caller = self._guard.check(scope["headers"], *needed)
            if not methods:
                return await self._pages(scope, receive, send)
            if not binding:
                headers = [*headers, (b"allow", ", ".join(methods).encode())]
                raise HttpError(405, f"this route takes {', '.join(methods)}", "method")
            answer = await binding.endpoint(
                self._server, **await binding.arguments(scope["query_string"], receive, caller)
            )
            if binding.status != 200 and not isinstance(answer, Reply | Response):
                answer = Reply(binding.status, answer)
        except FieldError as error:
            answer = Reply(422, HttpError(422, error.cause, error.field or "body").body)
        except HttpError as refusal:
            answer = Reply(refusal.status, refusal.body)
        except Exception:
            logger.exception("%s %s failed.", scope["method"], scope["path"])
            answer = Reply(500, HttpError(500, "An internal error; the server's log has it.").body)

        status = answer.status if type(answer) is Reply else getattr(answer, "status_code", 200)
        self._server.metrics.count_request(
            binding.name if binding else _OTHER, status, perf_counter() - started
        )
        if isinstance(answer, Response):
            return await answer(scope, receive, send)
        if type(answer) is Reply:
            answer, headers = answer.body, headers + _HEADERS_BY_STATUS.get(status, [])
        await send({"type": "http.response.start", "status": status, "headers": headers})
        return await send({"type": "http.response.body", "body": orjson.dumps(answer)})
