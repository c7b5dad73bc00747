"""The checks that every request passes, as ASGI middleware, so that they cover WebSockets and mounts."""

from collections.abc import Callable

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from plimsoll.access.rules import Access

Refuse = Callable[[Scope, str], Response]


def _as_text(scope: Scope, reason: str) -> Response:
    return PlainTextResponse(reason, 403, {"X-Content-Type-Options": "nosniff"})


class Gate:
    """Checks Host and Origin. A path may come with the subpath or without, as proxies differ."""

    def __init__(self, app: ASGIApp, access: Access, refuse: Refuse = _as_text) -> None:
        self._app = app
        self._access = access
        self._refuse = refuse

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        if subpath := self._access.subpath:
            path = scope["path"]
            inner = path.removeprefix(subpath) if f"{path}/".startswith(f"{subpath}/") else path
            scope = {**scope, "root_path": subpath, "path": subpath + (inner or "/")}
        if reason := self._access.refusal(Headers(scope=scope)):
            return await turn_away(self._refuse(scope, reason), scope, receive, send)
        await self._app(scope, receive, send)


def route_path(scope: Scope) -> str:
    """The path without the subpath."""
    return str(scope["path"]).removeprefix(scope.get("root_path", ""))


async def turn_away(response: Response, scope: Scope, receive: Receive, send: Send) -> None:
    await (WebSocketClose(1008) if scope["type"] == "websocket" else response)(scope, receive, send)
