"""The application."""

from importlib.metadata import version

from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp

from vicino_core.home import Home
from vicino_core.settings import Settings
from vicino_serving.errors import ErrorBody
from vicino_serving.http.dispatch import Dispatcher
from vicino_serving.http.pages import add_pages
from vicino_serving.routes import events, health, items, lists, overview, pages, placements, users
from vicino_serving.state.server_state import ServerState

ROUTERS = [module.router for module in (lists, pages, users, events, items, placements, overview, health)]


def create_app(home: Home, settings: Settings) -> ASGIApp:
    """The ASGI application of one server process."""
    server = ServerState(home, settings)
    api = FastAPI(
        title="Vicino",
        version=version("vicino"),
        lifespan=lambda _: server.running(),
        docs_url=None,
        redoc_url=None,
        exception_handlers={HTTPException: _refuse},
    )
    for router in ROUTERS:
        api.include_router(router)
    add_pages(api)
    app = Dispatcher(ROUTERS, server, api)
    if not settings.cors_origins:
        return app
    return CORSMiddleware(app, settings.cors_origins, allow_methods=["*"], allow_headers=["Authorization"])


async def _refuse(_: Request, error: HTTPException) -> JSONResponse:
    return JSONResponse(ErrorBody(error=error.detail, field=None), error.status_code, error.headers)
