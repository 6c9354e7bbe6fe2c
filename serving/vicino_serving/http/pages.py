"""Serves the console and the API reference: plain files that ask only this server for anything."""

from pathlib import Path

from fastapi import FastAPI, Request
from starlette.responses import Response
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

_HEADERS = {
    # Trusted Types make the browser itself refuse to read any string as markup.
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    # The names carry no version, so a browser must ask whether an upgrade has changed them.
    "cache-control": "no-cache",
}


class _Files(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers.update(_HEADERS)
        return response


def add_pages(api: FastAPI) -> None:
    files = _Files(directory=Path(__file__).parents[1] / "console")

    async def page(request: Request) -> Response:
        return await files.get_response("index.html", request.scope)

    api.add_route("/", page, include_in_schema=False)
    api.add_route("/docs", page, include_in_schema=False)
    api.mount("/console", files)
