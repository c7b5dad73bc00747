"""The routes that extensions' scripts call. They are behind the page's login, and need no API."""

from fastapi import FastAPI
from starlette.exceptions import HTTPException
from starlette.responses import PlainTextResponse, Response
from starlette.types import Message, Receive, Scope, Send

from plimsoll.core.errors import PlimsollError
from plimsoll.core.text import whole_characters
from plimsoll.core.units import MIB, format_bytes
from plimsoll.plugins.extensions import Extensions
from plimsoll.plugins.routes import EXTENSIONS_ROUTE, ExtensionOff, ExtensionRoutes, RouteFailed

_LARGEST_BODY_BYTES = 32 * MIB
_STATUSES: dict[type, int] = {ExtensionOff: 404, RouteFailed: 500}


def add_page_routes(site: FastAPI, extensions: Extensions) -> None:
    routes = ExtensionRoutes(extensions, "page_routes", "a route of the page", _refuse)

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        await routes(scope, _bounded(receive), send)

    site.mount(EXTENSIONS_ROUTE, serve)


def _bounded(receive: Receive) -> Receive:
    received = 0

    async def receive_and_count() -> Message:
        nonlocal received
        message = await receive()
        if (received := received + len(message.get("body", b""))) > _LARGEST_BODY_BYTES:
            raise HTTPException(413, f"That is over {format_bytes(_LARGEST_BODY_BYTES)}. Send less at once.")
        return message

    return receive_and_count


def _refuse(scope: Scope, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return PlainTextResponse(str(error.detail), error.status_code)
    if isinstance(error, PlimsollError):
        return PlainTextResponse(whole_characters(str(error)), _STATUSES.get(type(error), 400))
    return PlainTextResponse("The extension did not understand its own script. Reload the page.", 400)
