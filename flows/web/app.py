"""Puts the console together: its routes, and the limits and headers that hold for all of them."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from importlib.metadata import version

from cachetools import LRUCache
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from evalcore.errors import ChurnwatchError
from evalcore.reports.pages.rendering import stylesheet_hash

from . import api, forms, pages, refusals, sign_in
from .access import Access
from .programmes import Served

LARGEST_BODY = 64 * 1024
_LOOPBACK = ("127.0.0.1", "localhost", "[::1]")
_PAGES_WITH_CHARTS_KEPT = 128


def make_app(
    programmes: Sequence[Served],
    *,
    hosts: Sequence[str] = (),
    clock: Callable[[], datetime] = lambda: datetime.now(UTC),
) -> FastAPI:
    """The console of these programmes. It answers to loopback's names, to `hosts` and to each `reports.url`'s host."""

    @asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[None]:
        yield
        for served in programmes:
            served.close()

    app = FastAPI(
        title="churnwatch",
        version=version("churnwatch"),
        summary="Whether contact may go ahead, and to whom.",
        openapi_url=None,  # it is served behind a token, and FastAPI's own pages would load scripts from elsewhere
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        lifespan=lifespan,
        redirect_slashes=False,  # `curl --fail` takes a redirect for success, so /api/gate/ would pass a closed gate
    )
    app.state.access = Access(programmes, clock)
    app.state.turns = asyncio.Lock()
    app.state.charts = LRUCache(_PAGES_WITH_CHARTS_KEPT)  # used only during a turn

    app.get("/healthz", summary="Whether the console is running")(_health)
    app.head("/healthz", include_in_schema=False)(_health)  # as uptime monitors ask
    app.include_router(api.router)
    app.include_router(sign_in.router, include_in_schema=False)
    prefixes = ["/{programme}"]
    if len(programmes) == 1:
        prefixes.insert(0, "")
    else:
        app.get("/", include_in_schema=False)(pages.overview)
    for prefix in prefixes:
        app.include_router(forms.router, prefix=prefix, include_in_schema=False)
        app.include_router(pages.router, prefix=prefix, include_in_schema=False)
    app.get("/{programme}", include_in_schema=False)(pages.to_index)  # last, since it matches any one name

    for kind in (HTTPException, RequestValidationError, ChurnwatchError):
        app.add_exception_handler(kind, refusals.answer)
    public = [served.public_host for served in programmes if served.public_host]
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=LARGEST_BODY)
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=[*_LOOPBACK, *hosts, *public], www_redirect=False)
    app.add_middleware(_Guard)  # the last one added is the outermost
    return app


async def _health() -> dict[str, bool]:
    """It needs no token, and says nothing about any programme."""
    return {"ok": True}


class _Guard:
    """Gives every answer its security headers, and keeps an unexpected error's text out of the server's log."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        policy = [
            "default-src 'none'",
            f"style-src {stylesheet_hash()}",
            "style-src-attr 'unsafe-inline'",  # the strokes of the charts
            "img-src data:",
            "form-action 'self'",
            "base-uri 'none'",
            "frame-ancestors 'none'",
        ]
        self._headers = {
            "Content-Security-Policy": "; ".join(policy),
            "Cache-Control": "no-store",
            "Referrer-Policy": "same-origin",
            "X-Content-Type-Options": "nosniff",
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(self._headers)
            await send(message)

        try:
            await self._app(scope, receive, send_with_headers)
        except Exception as error:  # no route streams, so nothing has been sent yet
            response = await run_in_threadpool(refusals.answer, Request(scope), error)
            await response(scope, receive, send_with_headers)
