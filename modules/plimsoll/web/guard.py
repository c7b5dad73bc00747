"""Keeps other web sites away from the server, and the page away from other web sites."""

import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

_LOOPBACK_HOST = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d{1,5})?")
# Given an address in place of a file name, these routes of Gradio's make the server fetch it.
_FETCHING_ROUTE = re.compile(r"/gradio_api/(proxy=|file[=/]\s*https?:)", re.IGNORECASE)
# Gradio needs inline scripts, and evaluates the templates of gr.HTML.
_CONTENT_POLICY = (
    "default-src 'self' data: blob:; script-src 'self' 'unsafe-inline' 'unsafe-eval'; "
    "style-src 'self' 'unsafe-inline'; form-action 'self'; frame-ancestors 'none'"
)


class LocalOnly:
    """ASGI middleware, so that it covers WebSockets and everything that is mounted."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.append("Content-Security-Policy", _CONTENT_POLICY)
                headers["X-Content-Type-Options"] = "nosniff"
            await send(message)

        refusal = None if scope["type"] == "lifespan" else _refusal(scope)
        if refusal is None:
            await self._app(scope, receive, send_with_policy)
        elif scope["type"] == "websocket":
            await WebSocketClose(1008)(scope, receive, send)
        else:
            await PlainTextResponse(refusal, 403)(scope, receive, send)


def _refusal(scope: Scope) -> str | None:
    headers = Headers(scope=scope)
    host = headers.get("host", "").lower()
    if not _LOOPBACK_HOST.fullmatch(host):
        return "Plimsoll answers only as localhost or 127.0.0.1. Open the address that it printed."
    foreign_origin = headers.get("origin", f"http://{host}").lower() != f"http://{host}"
    # Another site's images and scripts carry no Origin. Its links may still be followed.
    embedded = (
        headers.get("sec-fetch-site") in ("cross-site", "same-site")
        and headers.get("sec-fetch-mode") != "navigate"
    )
    if foreign_origin or embedded:
        return "Plimsoll takes no requests from other web sites. Open the address that it printed."
    if _FETCHING_ROUTE.match(scope["path"]):
        return "Plimsoll does not fetch other addresses for the page."
    return None
