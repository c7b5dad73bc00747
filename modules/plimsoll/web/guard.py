"""Keeps the page away from other web sites, and our own routes behind Gradio's login."""

import re
from collections.abc import Sequence
from typing import Any

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.routing import BaseRoute, Match
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from plimsoll.access.gate import route_path, turn_away

# Given an address in place of a file name, these routes of Gradio's make the server fetch it.
_FETCHING_ROUTE = re.compile(r"/gradio_api/(proxy=|file[=/]\s*https?:)", re.IGNORECASE)
# Gradio needs inline scripts, and evaluates the templates of gr.HTML.
_CONTENT_POLICY = (
    "default-src 'self' data: blob:; script-src 'self' 'unsafe-inline' 'unsafe-eval'; "
    "style-src 'self' 'unsafe-inline'; form-action 'self'; frame-ancestors 'none'"
)


class NothingFromOutside:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.append("Content-Security-Policy", _CONTENT_POLICY)
                headers["X-Content-Type-Options"] = "nosniff"
            await send(message)

        if scope["type"] != "lifespan" and _FETCHING_ROUTE.match(route_path(scope)):
            refusal = PlainTextResponse("Plimsoll does not fetch other addresses for the page.", 403)
            await turn_away(refusal, scope, receive, send)
        else:
            await self._app(scope, receive, send_with_policy)


class LoginRequired:
    """Gradio guards only its own routes."""

    def __init__(self, app: ASGIApp, routes: Sequence[BaseRoute], gradio: Any) -> None:
        self._app = app
        self._routes = routes
        self._gradio = gradio

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_ours = scope["type"] != "lifespan" and any(
            route.matches(dict(scope))[0] != Match.NONE for route in self._routes
        )
        if is_ours and not await self._gradio.is_authenticated(HTTPConnection(scope)):
            await turn_away(PlainTextResponse("Log in on the page first.", 401), scope, receive, send)
        else:
            await self._app(scope, receive, send)
