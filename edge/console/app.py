"""Puts the page, the API and the guard together."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from pathlib import Path
from typing import Annotated

import jinja2
from fastapi import FastAPI, Form, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, HTMLResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from edge.console import (
    fruit_api,
    line_api,
    lots_api,
    recipes_api,
    setup_api,
    size_api,
    teaching_api,
)
from edge.console.context import ConsoleContext
from edge.console.guard import COOKIE, Guard, cookie_for, refusal, same_secret
from edge.errors import EdgeError, StoreError
from edge.status.station import Station

STATIC = Path(__file__).with_name("static")
MAX_UPLOAD_BYTES = 200_000_000
MAX_JSON_BYTES = 100_000
SIGNED_IN_S = 400 * 24 * 3600


def new_app(station: Station, token: str | None) -> FastAPI:
    context = ConsoleContext(station)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with closing(context):
            yield

    app = FastAPI(
        title="edge-grade",
        description='The console\'s API. A refusal is {"detail": "its cause and remedy"}.',
        lifespan=lifespan,
        # FastAPI's own pages load their scripts from the internet.
        docs_url=None,
        redoc_url=None,
        telemetry={"auto_configure": False, "tracing": False, "metrics": False, "logs": False},
    )
    app.state.context = context
    for api in (line_api, lots_api, fruit_api, teaching_api, recipes_api, size_api, setup_api):
        app.include_router(api.router)
    _add_pages(app, token)
    app.add_exception_handler(EdgeError, _refuse)
    app.add_exception_handler(OSError, _refuse)
    app.add_exception_handler(RequestValidationError, _refuse)
    app.add_middleware(_BodyLimits)
    app.add_middleware(Guard, names=station.config.console.names, token=token)
    return app


class _BodyLimits:
    """An upload goes to disk as it comes. Any other body is held in memory."""

    def __init__(self, app: ASGIApp) -> None:
        self._uploads = RequestBodyLimitMiddleware(app, MAX_UPLOAD_BYTES)
        self._others = RequestBodyLimitMiddleware(app, MAX_JSON_BYTES)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_upload = scope.get("path") in teaching_api.UPLOAD_PATHS
        await (self._uploads if is_upload else self._others)(scope, receive, send)


def _refuse(_: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        faults = (f"{fault['loc'][-1]!a}: {fault['msg']}" for fault in error.errors())
        return refusal(422, "; ".join(faults))
    return refusal(503 if isinstance(error, StoreError | OSError) else 400, str(error))


def _add_pages(app: FastAPI, token: str | None) -> None:
    app.mount("/static", StaticFiles(directory=STATIC))

    @app.get("/", include_in_schema=False)
    def page() -> Response:
        return FileResponse(STATIC / "console.html")

    @app.get("/docs", include_in_schema=False)
    def api_page() -> Response:
        pages = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
        return HTMLResponse(pages.get_template("api.html").render(app.openapi()))

    @app.post("/sign-in", include_in_schema=False)
    def sign_in(given: Annotated[str, Form(alias="token")]) -> Response:
        if not token or not same_secret(given.strip(), token):
            return RedirectResponse("/static/sign-in.html#wrong", 303)
        response = RedirectResponse("/", 303)
        response.set_cookie(
            COOKIE, cookie_for(token), SIGNED_IN_S, httponly=True, samesite="strict"
        )
        return response

    @app.post("/sign-out", include_in_schema=False)
    def sign_out(response: Response) -> None:
        response.delete_cookie(COOKIE)

    @app.get("/page-settings", include_in_schema=False)
    def page_settings() -> dict[str, object]:
        languages = sorted(path.stem for path in (STATIC / "words").glob("*.json"))
        return {"languages": languages, "signs_in": bool(token)}
