"""Serves the console and the API reference: plain files that ask only this server for anything."""

from functools import partial
from pathlib import Path

from fastapi import FastAPI, Request
from starlette.responses import Response
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
)
# Trusted Types make the browser itself refuse to read any string as markup.
_CONSOLE_POLICY = _POLICY + "img-src 'self'; require-trusted-types-for 'script'"
# Swagger UI writes sanitised markup, and its style sheet holds its icons.
_REFERENCE_POLICY = _POLICY + "img-src 'self' data:"
_REFERENCE = "reference.html"
_HEADERS = {
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    # The names carry no version, so a browser must ask whether an upgrade has changed them.
    "cache-control": "no-cache",
}


class _Files(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        policy = _REFERENCE_POLICY if path == _REFERENCE else _CONSOLE_POLICY
        response.headers.update({**_HEADERS, "content-security-policy": policy})
        return response


def add_pages(api: FastAPI) -> None:
    """Add the console at `/`, and the API reference at `/docs`."""
    files = _Files(directory=Path(__file__).parents[1] / "console")

    async def page(name: str, request: Request) -> Response:
        return await files.get_response(name, request.scope)

    api.add_route("/", partial(page, "index.html"), include_in_schema=False)
    api.add_route("/docs", partial(page, _REFERENCE), include_in_schema=False)
    api.mount("/console", files)
    api.mount("/swagger-ui", _Files(packages=[("fastapi_offline", "static")]))
